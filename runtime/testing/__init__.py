"""Contract tests that any part can be put through."""

from runtime.testing.tasks import check_task
from runtime.testing.training import check_optimizer, check_schedule, check_transform

__all__ = ["check_optimizer", "check_schedule", "check_task", "check_transform"]
