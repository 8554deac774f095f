"""The Slurm engine under the names that settings files from RWTH's Sisyphus import."""

from sisyphus import slurm

__all__ = ["SimpleLinuxUtilityForResourceManagementEngine"]


class SimpleLinuxUtilityForResourceManagementEngine(slurm.SlurmEngine):
    """`SlurmEngine` under RWTH's name."""

    MemoryAllocationType = slurm.MemoryAllocationType
