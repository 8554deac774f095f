"""Several utterances, one after another, as one."""

import numpy as np

from runtime import specs
from runtime.data.batch import INPUT, TARGET, WORDS, Attributes
from runtime.data.datasets import Dataset
from runtime.data.transforms.base import Draws
from runtime.errors import DataError
from runtime.text.tokenizer import Tokenizer


class JoinUtterances:
    def __init__(self, spec: specs.JoinUtterances, sample_rate: int, tokenizer: Tokenizer) -> None:
        self.spec, self.tokenizer = spec, tokenizer
        self.max_length, self.gap = round(spec.max_seconds * sample_rate), round(spec.gap_seconds * sample_rate)
        self.space = [index for index, spelling in enumerate(tokenizer.spellings) if spelling == " "][:1]

    def __call__(self, source: Dataset, draws: Draws) -> Dataset:
        rng = draws.for_plan()
        is_chosen = (rng.random(len(source)) < self.spec.probability) & (source.lengths < self.max_length)
        chosen, alone = rng.permutation(np.flatnonzero(is_chosen)), np.flatnonzero(~is_chosen)
        speakers = self._speakers(source, chosen)
        by_speaker = np.argsort(speakers, kind="stable")
        chosen = chosen[by_speaker]
        starts = self._group_starts(source.lengths[chosen].tolist(), speakers[by_speaker].tolist())
        members = np.concatenate([alone, chosen])
        bounds = np.concatenate([np.arange(len(alone)), len(alone) + np.array([*starts, len(chosen)])])
        return _Joined(source, members, bounds, self)

    def joined_labels(self, first: np.ndarray, second: np.ndarray) -> np.ndarray:
        """With the label for a space between them, where their words would otherwise run together."""
        if not (len(first) and len(second)):
            return np.concatenate([first, second])
        spellings = self.tokenizer.spellings
        are_apart = not self.space or spellings[first[-1]].endswith(" ") or spellings[second[0]].startswith(" ")
        return np.concatenate([first, np.array([] if are_apart else self.space, first.dtype), second])

    def _speakers(self, source: Dataset, indices: np.ndarray) -> np.ndarray:
        """A number for each utterance. Only those with the same are joined."""
        if not self.spec.same_speaker:
            return np.zeros(len(indices), int)
        numbers: dict[tuple[object, object], int] = {}
        speakers = []
        for attributes in map(source.attributes, indices.tolist()):
            if "speaker" not in attributes:
                raise DataError(
                    "JoinUtterances(same_speaker=True) needs a speaker for each utterance, but one has none."
                )
            speakers.append(numbers.setdefault((str(attributes.get("corpus")), attributes["speaker"]), len(numbers)))
        return np.array(speakers, int)

    def _group_starts(self, lengths: list[int], speakers: list[int]) -> list[int]:
        """A group takes the next utterance for as long as that fits."""
        starts: list[int] = []
        total = 0
        for position, length in enumerate(lengths):
            total += self.gap + length
            has_room = starts and position - starts[-1] < self.spec.max_utterances and total <= self.max_length
            if not has_room or speakers[position] != speakers[position - 1]:
                starts.append(position)
                total = length
        return starts


class _Joined(Dataset):
    """Sequence i is made of `members[bounds[i] : bounds[i + 1]]`."""

    def __init__(self, source: Dataset, members: np.ndarray, bounds: np.ndarray, transform: JoinUtterances) -> None:
        self.source, self.members, self.bounds, self.transform = source, members, bounds, transform
        self.num_classes = source.num_classes
        self.lengths = np.add.reduceat(source.lengths[members] + transform.gap, bounds[:-1]) - transform.gap

    def load(self, index: int) -> tuple[str, dict[str, np.ndarray]]:
        first, *others = self._members(index)
        tag, streams = self.source.load(first)
        if foreign := sorted(streams.keys() - {INPUT, TARGET, WORDS}):
            raise DataError(f"JoinUtterances joins audio and labels only, but {tag!r} also has {foreign[0]!r}.")
        for next_tag, following in map(self.source.load, others):
            audio = streams[INPUT]
            silence = np.zeros((self.transform.gap, *audio.shape[1:]), audio.dtype)
            joined = {INPUT: np.concatenate([audio, silence, following[INPUT]])}
            if TARGET in streams:
                joined[TARGET] = self.transform.joined_labels(streams[TARGET], following[TARGET])
            if WORDS in streams:
                joined[WORDS] = np.concatenate([streams[WORDS], following[WORDS]])
            tag, streams = f"{tag}+{next_tag}", joined
        return tag, streams

    def attributes(self, index: int) -> Attributes:
        """Those in which all its utterances agree."""
        first, *others = map(self.source.attributes, self._members(index))
        return {name: value for name, value in first.items() if all(other.get(name) == value for other in others)}

    def text(self, index: int) -> str | None:
        texts = [self.source.text(member) for member in self._members(index)]
        return None if None in texts else " ".join(filter(None, texts))

    def _members(self, index: int) -> list[int]:
        return self.members[self.bounds[index] : self.bounds[index + 1]].tolist()
