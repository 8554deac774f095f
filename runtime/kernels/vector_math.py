"""Arithmetic for the numba kernels that LLVM can vectorise. A call to the C library's exp or log would prevent that.

Scores are natural logs of probabilities. They are summed along a path in float64, which stays exact to 1e-9 over
thousands of frames; only their differences go through the float32 polynomials.
"""

import numpy as np
from numpy import float32, float64, int32, int64

from runtime.jit import jit
from runtime.kernels.log_domain import LOG_NEGLIGIBLE

_NEGLIGIBLE = float32(np.exp(LOG_NEGLIGIBLE))
_ROUNDER = float32(1.5 * 2**23)  # adding it rounds a float32 to an integer, and leaves that in the low bits
_LOG_2 = float32(np.log(2))

inline = jit(forceinline=True, fastmath={"contract"})


@inline
def exp(x: float32) -> float32:
    return exp_above(x, float32(LOG_NEGLIGIBLE))


@inline
def exp_above(x: float32, cutoff: float32) -> float32:
    """e^x for x below 88, to about 2e-7 of its value; 0 below `cutoff`, which is at least -87. NaN stays NaN."""
    rounded = float32(x * (float32(1) / _LOG_2) + _ROUNDER)
    rest = x - (rounded - _ROUNDER) * _LOG_2  # x = n log 2 + rest
    power_of_two = int32((rounded.view(int32) + 127) << 23).view(float32)
    series = float32(1 / 120) + rest * float32(1 / 720)
    series = float32(1 / 24) + rest * series
    series = float32(1 / 6) + rest * series
    series = float32(1 / 2) + rest * series
    series = float32(1) + rest * (float32(1) + rest * series)
    return float32(0) if x < cutoff else series * power_of_two


@inline
def log1p(x: float32) -> float32:
    """For x from 0 to 1, as 2 artanh(x / (2 + x))."""
    ratio = x / (float32(2) + x)
    square = ratio * ratio
    series = float32(2 / 9) + square * float32(2 / 10)  # 2/11, and a little for the terms left out
    series = float32(2 / 7) + square * series
    series = float32(2 / 5) + square * series
    series = float32(2 / 3) + square * series
    return ratio * (float32(2) + square * series)


@inline
def log(x: float64) -> float32:
    """For any x that is not negative or denormal, as a float32. NaN stays NaN."""
    bits = float64(x).view(int64)
    exponent, mantissa = int32((bits >> 52) - 1023), int32(bits >> 29 & 0x7FFFFF | 0x3F800000).view(float32)
    result = float32(exponent) * _LOG_2 + log1p(mantissa - float32(1))
    return result if x > 0 else float32(x - np.inf)


@inline
def log_add(first: float64, second: float64) -> tuple[float64, float32]:
    """log(e^first + e^second), and the share of that sum, from 0 to 1, that `second` brings."""
    larger = first if first > second else second
    gap = float32(first - second) if first != -np.inf else float32(-np.inf)  # two impossible scores make no NaN
    ratio = exp(-abs(gap))
    share = (ratio if gap > 0 else float32(1)) / (float32(1) + ratio)
    return larger + log1p(ratio), share


@inline
def flushed(probability: float32) -> float32:
    return float32(0) if probability < _NEGLIGIBLE else probability


@inline
def maximum(values: np.ndarray) -> float32:
    """Of float32 values. They are compared as integers, since LLVM vectorises no float maximum that may meet a NaN."""
    largest = int32(-(2**31))
    for i in range(len(values)):
        largest = max(largest, _flip_negative(float32(values[i]).view(int32)))
    return int32(_flip_negative(largest)).view(float32)


@inline
def _flip_negative(bits: int32) -> int32:
    """Makes the bits of floats sort as the floats do, and undoes that."""
    return int32(bits ^ ((bits >> 31) & 0x7FFFFFFF))
