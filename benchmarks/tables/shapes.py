"""Fits of shapes that the solver was not tuned to, for each model and each way in."""

from collections.abc import Iterator
from functools import partial

import polars

import mlogit_stats as ms
from benchmarks.measure import Row, race, time_fit
from benchmarks.peers import by_statsmodels
from benchmarks.problems import Problem
from benchmarks.tables.fitting import by_scikit_learn

USUAL = Problem(100_000, 4, 6, (3, 7))
BESIDE_STATSMODELS = [
    (Problem(30_000, 3, 299, ()), 15),
    (Problem(100_000, 2, 299, ()), 10),
    (Problem(100_000, 3, 3, (500,)), 30),
    (Problem(5_000_000, 2, 5, (3, 4)), 10),
    (Problem(1_000_000, 5, 5, (3, 4)), 15),
    (Problem(60_000, 4, 6, (3, 7), right="bs(x0, df=5) + x1 * g0 + x2 * x3 + g1"), 15),
    (Problem(100_000, 4, 6, (3, 7), twist="rare"), 15),
    (Problem(100_000, 4, 6, (3, 7), twist="sorted"), 15),
]


def rows() -> Iterator[Row]:
    for problem, target in BESIDE_STATSMODELS:
        yield Row(f"{problem} | statsmodels", target, partial(by_statsmodels, problem))
    # statsmodels' Newton steps overflow on this one.
    many = Problem(20_000, 50, 4, (3,))
    yield Row(f"arrays, {many} | scikit-learn", 3, partial(by_scikit_learn, many))
    # No peer does these, so they stand beside our own plain fit.
    for name, measure in [
        ("polars", from_polars),
        ("weights", weighted),
        ("a separated level", partial(twisted, "separated")),
        ("completely separated", partial(twisted, "settled")),
    ]:
        yield Row(f"{name}, {USUAL} | our plain fit", None, measure, at_most=True)


def from_polars() -> tuple[float, float]:
    table = polars.from_pandas(USUAL.frame)
    return race(time_fit(lambda: ms.softmax(USUAL.formula(), table).fit()), time_fit(USUAL.fit))


def weighted() -> tuple[float, float]:
    frame = USUAL.frame.assign(w=USUAL.frame.index % 5 + 1)
    ours = time_fit(lambda: ms.softmax(USUAL.formula(), frame, weights="w").fit())
    return ours.seconds, time_fit(USUAL.fit).seconds


def twisted(twist: str) -> tuple[float, float]:
    return time_fit(USUAL.but(twist=twist).fit).seconds, time_fit(USUAL.fit).seconds
