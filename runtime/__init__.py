"""The PyTorch runtime: trainer, search, kernels and file formats."""

__version__ = "0.2.0"
