"""Contract tests that any part can be put through."""

from runtime.testing.tasks import check_task

__all__ = ["check_task"]
