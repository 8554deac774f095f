"""The search mode `auto`: the optimum of up to two free scales, and beyond that a point that no two can improve."""

import itertools

import numpy as np

from runtime.progress import with_progress
from runtime.tuning.line import line_profile
from runtime.tuning.lists import Lists
from runtime.tuning.plane import best_in_plane
from runtime.tuning.space import ScaleSpace, moved

_RESTARTS = 16
_CENTRING_ROUNDS = 3


def exact_search(lists: Lists, space: ScaleSpace) -> np.ndarray:
    candidates = [space.middle(), space.untuned().clip(space.low, space.high)]
    if len(space.free) > 2:
        candidates += [np.random.default_rng(seed).uniform(space.low, space.high) for seed in range(_RESTARTS)]
    if len(space.free) != 2:  # The search in a plane finds the optimum from anywhere.
        candidates = [_descend(lists, space, start) for start in with_progress(candidates, "starts", len(candidates))]
    best = min(candidates, key=lambda point: _errors(lists, space, point))
    return _centred(lists, space, _improve_pairs(lists, space, best))


def _errors(lists: Lists, space: ScaleSpace, point: np.ndarray) -> int:
    return lists.errors_at(space.real(point))


def _descend(lists: Lists, space: ScaleSpace, point: np.ndarray) -> np.ndarray:
    """Move to the best value of one scale after another, as long as a round gains something."""
    errors = _errors(lists, space, point)
    while True:
        errors_before = errors
        for axis in space.free:
            profile = line_profile(lists, space, point, axis)
            candidate = moved(point, axis, profile.middle(profile.best_step()))
            if (candidate_errors := _errors(lists, space, candidate)) <= errors:
                point, errors = candidate, candidate_errors
        if errors == errors_before:
            return point


def _improve_pairs(lists: Lists, space: ScaleSpace, point: np.ndarray) -> np.ndarray:
    """Move to the best values of two scales at a time, until no pair gains anything."""
    pairs = list(itertools.combinations(space.free, 2))
    errors, unimproved = _errors(lists, space, point), 0
    for pair in with_progress(itertools.cycle(pairs), "pairs of scales"):
        if unimproved == len(pairs):
            break
        candidate = best_in_plane(lists, space, point, *pair)
        candidate_errors = _errors(lists, space, candidate)
        unimproved = 1 if candidate_errors < errors else unimproved + 1
        if candidate_errors <= errors:
            point, errors = candidate, candidate_errors
    return point


def _centred(lists: Lists, space: ScaleSpace, point: np.ndarray) -> np.ndarray:
    """Move away from the edges of the region with these errors, where the smallest change of a score would add one."""
    errors = _errors(lists, space, point)
    for axis in space.free * _CENTRING_ROUNDS:
        profile = line_profile(lists, space, point, axis)
        candidate = moved(point, axis, profile.middle(int(profile.step_at(point[axis]))))
        if (candidate_errors := _errors(lists, space, candidate)) <= errors:
            point, errors = candidate, candidate_errors
    return point
