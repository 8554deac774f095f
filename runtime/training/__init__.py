"""The trainer. All it knows of a model is `losses(batch)`."""
