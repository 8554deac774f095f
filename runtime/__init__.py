"""The PyTorch runtime: trainer, search, kernels and file formats."""

__version__ = "0.1.0"
