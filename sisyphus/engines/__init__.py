"""What all engines share, and the base class for schedulers. docs/clusters.md shows how to add one."""

from sisyphus.engines.arrays import Array
from sisyphus.engines.batch import BatchEngine
from sisyphus.engines.gateway import CommandFailed, NoAnswer, QueueFull
from sisyphus.engines.queue import QueueEntry

__all__ = ["Array", "BatchEngine", "CommandFailed", "NoAnswer", "QueueEntry", "QueueFull"]
