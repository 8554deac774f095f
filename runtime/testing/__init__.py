"""Contract tests that any part can be put through."""

from runtime.testing.models import check_decoder, check_encoder, check_family, check_features, check_scorer
from runtime.testing.tasks import check_task
from runtime.testing.training import check_optimizer, check_schedule, check_transform

__all__ = [
    "check_decoder",
    "check_encoder",
    "check_family",
    "check_features",
    "check_optimizer",
    "check_schedule",
    "check_scorer",
    "check_task",
    "check_transform",
]
