"""Optimisers, schedules and transforms as a user writes them: sound ones, and some with the usual faults."""

import numpy as np
import torch

from runtime.data.transforms import Dataset, UtteranceTransform


class GroupCounting(torch.optim.SGD):
    """Keeps state in its groups, as Prodigy does, and draws."""

    def step(self):
        for group in self.param_groups:
            group["steps"] = group.get("steps", 0) + 1
            group["lr"] *= (1 + 1 / group["steps"]) * (1 + 0.1 * torch.rand(()).item())
        super().step()


class TwoInOne:
    """Has a state dict of its own form, as those that join Muon and AdamW."""

    def __init__(self, params):
        self.parts = [torch.optim.Adam(params[:1]), torch.optim.SGD([params[1] | {"lr_scale": 0.5}], momentum=0.9)]

    @property
    def param_groups(self):
        return [group for part in self.parts for group in part.param_groups]

    def step(self):
        for part in self.parts:
            part.step()

    def zero_grad(self):
        for part in self.parts:
            part.zero_grad()

    def state_dict(self):
        return {"parts": [part.state_dict() for part in self.parts]}

    def load_state_dict(self, state):
        for part, own in zip(self.parts, state["parts"], strict=True):
            part.load_state_dict(own)


class Forgetful(torch.optim.SGD):
    steps = 0

    def step(self):
        self.steps += 1
        for group in self.param_groups:
            group["lr"] /= self.steps
        super().step()


class Deaf(torch.optim.SGD):
    def step(self):
        for group in self.param_groups:
            group["lr"] = 0.1
        super().step()


class Unreadable(torch.optim.SGD):
    def state_dict(self):
        return super().state_dict() | {"norms": np.zeros(2)}


def matrices_only(params):
    return torch.optim.SGD(params[:1])


def falling(start):
    return lambda at: start - at.progress


class Counting:
    calls = 0

    def __call__(self, at):
        self.calls += 1
        return 1 / self.calls


class Pairs:
    """Joins each utterance to another."""

    def __init__(self, tokenizer):
        self.tokenizer = tokenizer

    def __call__(self, source, draws):
        return _Paired(source, draws.for_plan().permutation(len(source)).reshape(-1, 2), self.tokenizer)


class _Paired(Dataset):
    def __init__(self, source, pairs, tokenizer):
        self.source, self.pairs, self.tokenizer = source, pairs, tokenizer
        self.lengths = source.lengths[pairs].sum(1)

    def text(self, index):
        return " ".join(self.source.text(int(each)) for each in self.pairs[index])

    def load(self, index):
        tags, streams = zip(*(self.source.load(int(each)) for each in self.pairs[index]), strict=True)
        audio = np.concatenate([each["data"] for each in streams])
        return "+".join(tags), {"data": audio, "classes": np.array(self.tokenizer.encode(self.text(index)))}


class Gain(UtteranceTransform):
    def apply(self, example, rng):
        return {"data": example.streams["data"] * rng.uniform(0.5, 2, size=1)}


class GlobalChance(UtteranceTransform):
    def apply(self, example, rng):
        return {"data": example.streams["data"] * torch.rand(()).item()}


class Unplanned(UtteranceTransform):
    def apply(self, example, rng):
        return {"data": example.streams["data"][::2]}
