"""The calls that follow `fit_bayes`, beside that fit."""

from collections.abc import Iterator
from typing import Any

from benchmarks.measure import Row
from benchmarks.problems import Problem
from benchmarks.public_calls import AFTER_FIT_BAYES
from benchmarks.tables.calls import rows_after

PROBLEM = Problem(500, 3, 3, (3,))


def sampled(problem: Problem) -> Any:
    return problem.model().fit_bayes(seed=1)


def rows() -> Iterator[Row]:
    yield from rows_after("fit_bayes", PROBLEM, AFTER_FIT_BAYES, sampled)
