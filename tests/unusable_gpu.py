"""Makes torch report what its CUDA build does on a machine that it does not fit."""

import glob
import warnings

import torch

OLD_DRIVER = "The NVIDIA driver on your system is too old (found version 12020). Please update your GPU driver."
NO_KERNEL = "CUDA error: no kernel image is available for execution on the device"
FAULTS = {
    "old driver": "driver is too old .* CUDA 13.0. Update the driver",
    "V100": r"no kernels for the Tesla V100 \(sm_70\), only for sm_75 sm_80. Install",
    "CPU build": "built for the CPU only. Install",
}


def imitate(fault, patch=setattr, error=NO_KERNEL):
    real_glob, real_ones = glob.glob, torch.ones

    def is_available():
        if fault == "old driver":
            warnings.warn(f"CUDA initialization: {OLD_DRIVER}", stacklevel=2)
        return fault == "V100"

    def init():
        if fault == "old driver":
            raise RuntimeError(OLD_DRIVER)
        warnings.warn("Found GPU0 Tesla V100 which is of compute capability (CC) 7.0.", stacklevel=2)

    def ones(*shape, device=None, **options):
        if str(device).startswith("cuda"):
            raise RuntimeError(error)
        return real_ones(*shape, device=device, **options)

    patch(
        glob,
        "glob",
        lambda name, **options: ["/dev/nvidia0"] if "/dev/nvidia" in str(name) else real_glob(name, **options),
    )
    patch(torch, "ones", ones)
    patch(torch.version, "cuda", None if fault == "CPU build" else "13.0")
    patch(torch.cuda, "is_available", is_available)
    patch(torch.cuda, "init", init)
    patch(torch.cuda, "device_count", lambda: int(fault != "CPU build"))  # NVML counts it under any driver
    patch(torch.cuda, "get_device_name", lambda index: "Tesla V100")
    patch(torch.cuda, "get_device_capability", lambda index: (7, 0))
    patch(torch.cuda, "get_arch_list", lambda: ["sm_75", "sm_80"])
