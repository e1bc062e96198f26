"""How time and memory grow with rows, levels and threads."""

from collections.abc import Iterator
from functools import partial

from benchmarks.measure import Row, peak_megabytes, race, time_fit
from benchmarks.peers import by_statsmodels
from benchmarks.problems import Problem
from mlogit_stats.core.threads import set_threads

BASE, TENFOLD = Problem(100_000), Problem(1_000_000)
LARGE = Problem(200_000)
NOMINAL = Problem(200_000, 4, 0, (3, 4, 5, 6))
MANY_LEVELS = Problem(60_000, 4, 2, (200,))


def rows() -> Iterator[Row]:
    tenfold = f"{TENFOLD} | a tenth of the rows"
    yield Row(f"time, {tenfold}", 12, tenfold_time, at_most=True)
    yield Row(f"memory, {tenfold}", 10, tenfold_memory, at_most=True, unit="MB")
    for problem, target in [(LARGE, 1.5), (MANY_LEVELS, 0.5)]:
        name = f"memory, {problem} | the dense design"
        yield Row(name, target, partial(memory_by_design, problem), at_most=True, unit="MB")
    yield Row(f"nominal only, {NOMINAL} | statsmodels", 50, partial(by_statsmodels, NOMINAL))
    yield Row(f"200 levels, {MANY_LEVELS} | statsmodels", 30, partial(by_statsmodels, MANY_LEVELS))
    yield Row(f"two threads, {LARGE} | one thread", 1.6, two_threads)


def tenfold_time() -> tuple[float, float]:
    return time_fit(TENFOLD.fit).seconds, time_fit(BASE.fit).seconds


def fit_memory(problem: Problem) -> float:
    problem.fit()  # the frame, and anything imported lazily, are not the fit's
    return peak_megabytes(lambda: problem.fit().bse)


def tenfold_memory() -> tuple[float, float]:
    return fit_memory(TENFOLD), fit_memory(BASE)


def memory_by_design(problem: Problem) -> tuple[float, float]:
    return fit_memory(problem), problem.rows * problem.columns * 8 / 1e6


def two_threads() -> tuple[float, float]:
    timings = []
    try:
        for count in (2, 1):
            set_threads(count)
            timings.append(time_fit(LARGE.fit))
    finally:
        set_threads(None)
    return race(*timings)
