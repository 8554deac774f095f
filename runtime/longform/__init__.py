"""Recordings of any length: cutting them into pieces, and joining what is recognised. Nothing here imports torch."""
