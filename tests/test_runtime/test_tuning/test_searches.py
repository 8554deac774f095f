import itertools
from fractions import Fraction

import numpy as np
import pytest

from runtime.tuning.exact import exact_search
from runtime.tuning.line import line_profile
from runtime.tuning.lists import Groups, Lists
from runtime.tuning.narrowing import narrowing_search
from runtime.tuning.plane import best_in_plane
from runtime.tuning.space import ScaleSpace, moved

SPACES = {
    "independent": ScaleSpace({"am": (1, 1), "lm": (0, 2), "prior": (0, 2)}, ["prior"]),
    "relative": ScaleSpace({"am": (1, 1), "lm": (0, 2), "prior": (0, 2)}, ["prior"], {"prior": "lm"}),
    "relative to a later one": ScaleSpace({"am": (1, 1), "prior": (-1, 2), "lm": (-1, 1)}, ["lm"], {"prior": "lm"}),
    "fixed share": ScaleSpace({"am": (0, 2), "lm": (1, 3), "prior": (-0.5, -0.5)}, (), {"prior": "lm"}),
    "nothing to scale against": ScaleSpace({"am": (0, 0), "lm": (0, 2), "prior": (0, 2)}),
}


def integer_lists(seed, utterances=6):
    """Small whole scores make ties, and boundaries that coincide or meet in one point, common."""
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 5, utterances)
    scores = rng.integers(-4, 1, (3, sizes.sum())).astype(float)
    return Lists(scores, rng.integers(0, 4, sizes.sum()), Groups(sizes))


def informative_lists(seed, names, utterances=60):
    rng = np.random.default_rng(seed)
    sizes = rng.integers(1, 9, utterances)
    errors = rng.integers(0, 4, sizes.sum())
    return Lists(rng.normal(-errors, 2.0, (names, len(errors))), errors, Groups(sizes))


def plain_errors(lists, real_scales):
    totals = (real_scales[:, None] * lists.scores).sum(axis=0)
    cuts = lists.groups.starts[1:]
    return sum(e[t.argmax()] for t, e in zip(np.split(totals, cuts), np.split(lists.errors, cuts), strict=True))


def dyadic(values):
    """Nearby numbers whose products with small whole scores are exact, so that rounding decides no tie."""
    return np.round(values * 2**40) / 2**40


def between(values, low, high):
    stops = sorted({Fraction(low), Fraction(high), *(value for value in values if low < value < high)})
    return [(left + right) / 2 for left, right in itertools.pairwise(stops)]


def optimum_by_enumeration(lists, space):
    """Visit every region between the boundaries of all pairs of hypotheses, found in rational arithmetic."""
    a, b = sorted(space.free, key=lambda axis: any(space.is_relative(axis, to) for to in space.free if to != axis))
    is_product = space.is_relative(b, to=a)

    def real(x, y):
        return space.real(moved(space.low, [a, b], (float(x), float(y))))

    basis = np.array([real(0, 0), real(1, 0) - real(0, 0), real(1, 1) - real(1, 0)])
    lines = {(0, 1, 0), *((0, -y, 1) if is_product else (-y, 0, 1) for y in (space.low[b], space.high[b]))}
    for hypotheses in np.split((basis @ lists.scores).T, lists.groups.starts[1:]):
        lines |= {tuple(one - other) for one, other in itertools.combinations(hypotheses, 2)}
    lines = [tuple(map(Fraction, line)) for line in lines]  # c + p * u + q * v = 0
    crossings = [
        (d * q - c * s) / (p * s - r * q) for (c, p, q), (d, r, s) in itertools.combinations(lines, 2) if p * s != r * q
    ]
    return min(
        plain_errors(lists, real(x, y))
        for x in between(crossings, space.low[a], space.high[a])
        for y in between(
            [-(c + p * x) / q / (x if is_product else 1) for c, p, q in lines if q], space.low[b], space.high[b]
        )
    )


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_two_scales_reach_the_optimum_of_an_enumeration(space):
    for seed in range(12):
        lists = integer_lists(seed)
        optimum = optimum_by_enumeration(lists, space)
        assert plain_errors(lists, space.real(best_in_plane(lists, space, space.low, *space.free))) == optimum
        point = exact_search(lists, space)
        assert plain_errors(lists, space.real(point)) <= optimum  # A tie on a boundary can do better still.
        assert (space.low <= point).all() and (point <= space.high).all()


@pytest.mark.parametrize("space", SPACES.values(), ids=SPACES)
def test_a_line_profile_agrees_with_counting_at_each_step(space):
    for seed, axis in itertools.product(range(5), space.free):
        point = dyadic(np.random.default_rng(seed).uniform(space.low, space.high))
        for lists in (integer_lists(seed, utterances=30), informative_lists(seed, 3, utterances=30)):
            profile = line_profile(lists, space, point, axis)
            values = dyadic(np.linspace(profile.edges[:-1], profile.edges[1:], 4)[1:-1].ravel() + 1e-9)
            counted = [plain_errors(lists, space.real(moved(point, axis, value))) for value in values]
            assert profile.errors[profile.step_at(values)].tolist() == counted


@pytest.mark.parametrize("free", [0, 1, 2, 3, 4])
def test_auto_is_no_worse_than_the_other_modes(free):
    space = ScaleSpace({"am": (1, 1), **{f"lm{number}": (0, 2) for number in range(free)}})
    for seed in range(2):
        lists = informative_lists(seed, 1 + free)
        ends = [narrowing_search(lists, space, together, 3, 5)[-1].best for together in (True, False)]
        others = [plain_errors(lists, space.real(point)) for point in [*ends, space.untuned(), space.middle()]]
        assert plain_errors(lists, space.real(exact_search(lists, space))) <= min(others)


def box_lists(lows, highs):
    """No errors exactly where each free scale lies between its two limits."""
    scores = []
    for unit, low, high in zip(np.eye(len(lows)), lows, highs, strict=True):
        scores += [[0, *0 * unit], [low, *-unit], [-high, *unit]]
    return Lists(np.array(scores).T, np.tile([0, 1, 1], len(lows)), Groups(np.full(len(lows), 3)))


@pytest.mark.parametrize("free", [1, 2, 3])
@pytest.mark.parametrize("width", [0.6, 1e-5])
def test_auto_returns_the_middle_of_the_best_region_however_small(free, width):
    lows = np.array([0.3137, 1.2001, 0.07])[:free]
    space = ScaleSpace({"am": (1, 1), **{f"lm{number}": (0, 2) for number in range(free)}})
    point = exact_search(box_lists(lows, lows + width), space)
    assert point[1:] == pytest.approx(lows + width / 2, abs=width / 50)


def test_a_far_bound_hides_no_narrow_optimum():
    point = exact_search(box_lists([0.3], [0.30001]), ScaleSpace({"am": (1, 1), "lm": (0, 1e9)}))
    assert point[1] == pytest.approx(0.300005)


@pytest.mark.parametrize("together", [True, False])
def test_narrowing_shrinks_the_ranges_and_never_gets_worse(together):
    lists, space = informative_lists(0, 3, utterances=300), SPACES["independent"]
    iterations = narrowing_search(lists, space, together, num_iterations=4, num_steps=11)
    errors = [plain_errors(lists, space.real(iteration.best)) for iteration in iterations]
    assert errors == sorted(errors, reverse=True)
    assert errors[-1] < plain_errors(lists, space.real(space.middle()))
    assert (iterations[1].high - iterations[1].low).max() < 2
    for wider, narrower in itertools.pairwise(iterations):
        assert (wider.low <= narrower.low).all() and (narrower.high <= wider.high).all()


def test_real_scales_carry_signs_and_relations():
    space = ScaleSpace(dict.fromkeys("abc", (0, 9)), negative=["b"], relative={"c": "b", "b": "a"})
    assert space.real(np.array([2.0, 3.0, 5.0])).tolist() == [2, -6, -30]
