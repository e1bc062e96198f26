"""A row of a table, and the ways in which rows are measured."""

import gc
import math
import time
import tracemalloc
from collections.abc import Callable
from typing import Any, NamedTuple

# A call is repeated until it has run MOST_RUNS times or used BUDGET seconds, and at least twice
# unless it takes more than SLOW seconds.
MOST_RUNS, BUDGET, SLOW = 30, 1.0, 8.0


class Row(NamedTuple):
    """`measure` returns our cost and the cost beside it.

    The target is the least for theirs over ours or, with `at_most`, the most for ours over theirs.
    """

    name: str
    target: float | None
    measure: Callable[[], tuple[float, float]]
    at_most: bool = False
    unit: str = "s"


class Timing(NamedTuple):
    seconds: float
    llf: float


def best_time(
    work: Callable[..., Any], setup: Callable[[], Any] | None = None
) -> tuple[float, Any]:
    """The best time of `work`, and its value. Each run is passed a fresh, untimed `setup()`."""
    gc.collect()
    time.sleep(0.2)  # BLAS's threads spin for a while after the last side's work
    times: list[float] = []
    deadline = time.perf_counter() + BUDGET
    while True:
        arguments = [setup()] if setup else []
        start = time.perf_counter()
        value = work(*arguments)
        end = time.perf_counter()
        times.append(end - start)
        enough = len(times) == MOST_RUNS or (len(times) > 1 and end > deadline)
        if enough or min(times) > SLOW:
            return min(times), value


def time_fit(fit: Callable[[], Any]) -> Timing:
    """Time a fit, ours or statsmodels', up to its standard errors."""

    def with_standard_errors() -> Any:
        result = fit()
        return result, result.bse

    seconds, (result, _) = best_time(with_standard_errors)
    return Timing(seconds, result.llf)


def time_after(fit: Callable[[], Any], call: Callable[[Any], object]) -> Timing:
    """Time the first call on a result, so that nothing comes from a cache."""
    seconds, (result, _) = best_time(lambda result: (result, call(result)), fit)
    return Timing(seconds, result.llf)


def same_fit(ours: Timing, peer: Timing) -> bool:
    return math.isclose(ours.llf, peer.llf, rel_tol=1e-6)


def race(ours: Timing, peer: Timing) -> tuple[float, float]:
    """Both times, provided that both sides reached the same log-likelihood."""
    if not same_fit(ours, peer):
        raise AssertionError(f"our log-likelihood is {ours.llf} and the peer's {peer.llf}")
    return ours.seconds, peer.seconds


def peak_megabytes(work: Callable[[], object]) -> float:
    """The most that Python and NumPy hold during the call, beyond what they held before."""
    gc.collect()
    tracemalloc.start()
    try:
        work()
        return tracemalloc.get_traced_memory()[1] / 1e6
    finally:
        tracemalloc.stop()
