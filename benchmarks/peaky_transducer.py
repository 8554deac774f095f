"""A transducer and encoder frames on which it is about as sure as a trained one, made without any training."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from runtime.models.building import build_model
from runtime.specs import Blstm, Transducer
from runtime.text.tokenizer import Tokenizer

DIM = 512  # of the encoder and of the joint network


class Case(NamedTuple):
    model: nn.Module
    tokenizer: Tokenizer
    encoded: Tensor  # [B, T, DIM]
    targets: Tensor  # [B, U]


@torch.no_grad()
def peaky_case(batch: int, frames: int, labels: int, classes: int, **options: object) -> Case:
    """Each frame is noise plus the output weights of its class: a target at a random time, or else the blank.

    The class then has a probability from about 0.5 to 0.999. Half of the hidden units pass the ReLU.
    """
    tokenizer = Tokenizer.from_labels([f"w{label}" for label in range(classes - 1)])
    torch.manual_seed(0)
    model = build_model(Transducer(encoder=Blstm(layers=1, dim=DIM // 2), joint_dim=DIM, **options), tokenizer).eval()
    torch.manual_seed(1)
    directions = torch.randn(classes, DIM)
    model.joint_output.weight.copy_(directions / DIM**0.5)
    model.frame_projection.weight.copy_(torch.eye(DIM))

    targets = torch.randint(classes - 1, (batch, labels))
    times = torch.rand(batch, frames).argsort(1)[:, :labels].sort(1).values
    spoken = torch.full((batch, frames), classes - 1).scatter(1, times, targets)
    clarity = torch.empty(batch, frames, 1).uniform_(0.65, 1.3)
    return Case(model, tokenizer, torch.randn(batch, frames, DIM) + clarity * directions[spoken], targets)
