"""From audio to features."""

from runtime.models.features.log_mel import LogMel

__all__ = ["LogMel"]
