"""Whisper (Radford et al., 2022). The layers and their weights are those of transformers; the search is ours."""
