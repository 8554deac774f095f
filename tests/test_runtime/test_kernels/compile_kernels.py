"""Compiles each Triton kernel for the very arguments of its self-check, and prints its name and the targets."""

import re

import torch
import triton
from triton.backends.compiler import GPUTarget

from runtime.kernels import backends, self_check


class AbsentGpu:
    """As much of a driver as Triton needs in order to compile."""

    capability = None

    def get_current_device(self):
        return self.capability  # Triton keeps its target for each device

    def get_current_stream(self, device):
        return 0

    def get_current_target(self):
        return GPUTarget("cuda", self.capability, 32)


def compile_instead_of_launching(kernel, grid):
    def compile_for(*arguments, **constants):
        for gpu.capability in 80, 90:
            compiled = kernel.warmup(*arguments, grid=grid, **constants)
            assert compiled.asm["cubin"]
            target = re.search(r"\.target (\w+)", compiled.asm["ptx"])[1]
            print(f"{kernel.fn.__module__.split('.')[-2]}.{kernel.fn.__name__} {target}")

    return compile_for


if __name__ == "__main__":
    gpu, cpu = AbsentGpu(), torch.device("cpu")
    triton.runtime.driver.set_active(gpu)
    triton.JITFunction.__getitem__ = compile_instead_of_launching
    for operation, case in self_check._CASES.items():
        for size in self_check.NARROW, self_check.WIDE:
            case(backends._module(operation, "triton"), self_check._Inputs(cpu, size))

    # Only the softmax meets half precision. It is compiled here in the shape that a transducer gives it.
    logits, one = torch.zeros(1, 1, 1, 5000, dtype=torch.bfloat16, requires_grad=True), torch.ones(1, dtype=int)
    backends._module("softmax", "triton").label_scores(logits, one.repeat(1, 1, 2), one, one).sum().backward()
