"""Runs workers as Slurm jobs. docs/clusters.md is the manual."""

from sisyphus.slurm.batch import MemoryAllocationType
from sisyphus.slurm.engine import SlurmEngine

__all__ = ["MemoryAllocationType", "SlurmEngine"]
