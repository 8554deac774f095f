"""Encoders: features in, fewer and wider frames out."""
