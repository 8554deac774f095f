"""The PyTorch runtime: trainer, search, kernels and file formats."""
