"""Finding the scales of named scores under which N-best lists have the fewest word errors.

Everything here is NumPy: importing torch or numba would take longer than tuning does.
"""
