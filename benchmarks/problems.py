"""Simulated data: correlated predictors on unequal scales, unequal shares, and text columns."""

import functools
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

import mlogit_stats as ms


@dataclass(frozen=True)
class Problem:
    """A data set's shape. `levels` has the number of levels of each nominal predictor."""

    rows: int
    outcomes: int = 5
    metric: int = 10
    levels: tuple[int, ...] = (4, 5)

    def __str__(self) -> str:
        return f"{self.rows:,} x {self.columns}, {self.outcomes} outcomes"

    @property
    def columns(self) -> int:
        return 1 + self.metric + sum(self.levels) - len(self.levels)

    @property
    def terms(self) -> list[str]:
        return [f"x{i}" for i in range(self.metric)] + [f"g{i}" for i in range(len(self.levels))]

    @property
    def labels(self) -> list[str]:
        return [f"y{k}" for k in range(self.outcomes)]

    @property
    def frame(self) -> pd.DataFrame:
        """The predictors, the outcome `y` as text, and as `code` for peers that need numbers."""
        return _simulate(self)

    def formula(self, outcome: str = "y") -> str:
        return f"{outcome} ~ {' + '.join(self.terms)}"

    def arrays(self) -> tuple[np.ndarray, np.ndarray]:
        """The outcome's codes, and the dense design with its intercept first."""
        columns = pd.get_dummies(self.frame[self.terms], drop_first=True).to_numpy(float)
        design = np.ascontiguousarray(np.column_stack([np.ones(self.rows), columns]))
        return self.frame["code"].to_numpy(), design

    def fit(self, **options: Any) -> Any:
        """Our fit, from the frame."""
        model = ms.logit if self.outcomes == 2 else ms.softmax
        return model(self.formula(), self.frame).fit(**options)


@functools.lru_cache(maxsize=2)
def _simulate(problem: Problem) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    n, metric, outcomes = problem.rows, problem.metric, problem.outcomes
    shared = rng.standard_normal((n, 1))
    standard = np.sqrt(0.5) * (shared + rng.standard_normal((n, metric)))  # correlations of 0.5
    raw = (standard + rng.uniform(0, 3, metric)) * np.geomspace(0.1, 100, metric)
    frame = pd.DataFrame(raw, columns=problem.terms[:metric])
    slopes = rng.normal(0, 1 / np.sqrt(max(metric, 1)), (metric, outcomes))
    linear = standard @ slopes + np.linspace(0, -1.2, outcomes)
    for name, count in zip(problem.terms[metric:], problem.levels, strict=True):
        shares = np.linspace(2, 1, count)
        codes = rng.choice(count, n, p=shares / shares.sum())
        frame[name] = np.array([f"level {i:03}" for i in range(count)])[codes]
        linear += rng.normal(0, 0.3, (count, outcomes))[codes]
    frame["code"] = rng.multinomial(1, softmax(linear, axis=1)).argmax(axis=1)
    frame["y"] = np.array(problem.labels)[frame["code"]]
    return frame
