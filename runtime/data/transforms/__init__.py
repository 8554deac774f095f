"""Augmentation of training data. docs/own-training.md has an example."""

from runtime.data.datasets import Dataset, DatasetWrapper
from runtime.data.transforms.base import Draws, Example, Transform, UtteranceTransform

__all__ = ["Dataset", "DatasetWrapper", "Draws", "Example", "Transform", "UtteranceTransform"]
