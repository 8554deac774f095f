"""Recognising with ONNX exports. Nothing here imports torch, and only a beam search imports numba."""
