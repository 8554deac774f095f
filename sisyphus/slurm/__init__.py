"""Runs workers as Slurm jobs. docs/clusters.md is the manual."""

from sisyphus.slurm.engine import SlurmEngine
from sisyphus.slurm.options import MemoryAllocationType

__all__ = ["MemoryAllocationType", "SlurmEngine"]
