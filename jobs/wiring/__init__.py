"""Functions that wire jobs into experiments. A setup's `recipe/` passes them on, beside its presets."""
