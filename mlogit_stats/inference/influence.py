"""What each row does to the fit: its leverage, and the effect of leaving it out.

A row with design X, score s and curvature W in its linear predictors has M = X V Xᵀ, where V is
the inverse information. Its leverage is tr(W M). Without it, one Newton step moves the estimates
by −V Xᵀ u, where u = (I − W M)⁻¹ s.
"""

from functools import cached_property

import numpy as np
import pandas as pd

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.family import Family, Want
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import LocalPieces, slices
from mlogit_stats.core.threads import single_blas_thread
from mlogit_stats.errors import DataError, strict_keywords
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.formula import Sample
from mlogit_stats.inference.covariance import model_based
from mlogit_stats.inference.leverage import predictor_covariances, row_matrices, standardized

MOST_DFBETAS = 250_000_000
_WORKING_NUMBERS = 1 << 17
_INDISPENSABLE = 1e6  # (I − W M)⁻¹ beyond this: without the row a parameter has no estimate


class Influence:
    """The influence of each row. A row of counts is left out whole, as in R's `glm`."""

    def __init__(self, fit: Fit) -> None:
        self._fit, self._estimate = fit, model_based(fit)
        self._scaling, sample = fit.observations.problem.scaling, fit.observations.sample
        n_equations = len(self._estimate.coef)
        most = max(256, min(8192, _WORKING_NUMBERS // n_equations**2))
        self._chunks, self._index = (
            LocalPieces(slices(len(sample), most), sample.take),
            sample.index,
        )
        self._root = standardized(self._estimate, self._scaling)[1]
        self._covariance = self._root @ self._root.T

    def _parts(self, chunk: Sample) -> tuple[Matrix, Floats, Floats, Floats]:
        """The standardized columns, and s, W and M with the rows first."""
        family, x = self._fit.spec.family, self._fit.spec.design.matrix(chunk)
        eta = self._estimate.predictors(family, x, fitted=True).eta
        score, curvature = _derivatives(family, eta, chunk)
        x = self._scaling.apply(x)
        return x, score, curvature, predictor_covariances(x, self._covariance, len(eta))

    @cached_property
    def _measures(self) -> Floats:
        def of_chunk(chunk: Sample) -> Floats:
            _, score, curvature, spread = self._parts(chunk)
            step = _steps(score, curvature, spread)
            distance = np.einsum("na,nab,nb->n", step, spread, step)
            return np.array([np.einsum("nab,nab->n", curvature, spread), distance])

        with single_blas_thread():
            leverage, distance = np.hstack(self._chunks.collect(of_chunk))
        return np.array([leverage, distance / max(self._root.shape[1], 1)])

    @property
    def leverage(self) -> pd.Series:
        """The trace of each row's block of the hat matrix. They add up to the parameters."""
        return pd.Series(self._measures[0], index=self._index, name="leverage", copy=True)

    hat_matrix_diag = leverage

    @property
    def cooks_distance(self) -> pd.Series:
        """Cook's distance; NaN where some parameter has no estimate without the row."""
        return pd.Series(self._measures[1], index=self._index, name="cooks_distance", copy=True)

    @property
    def dfbeta(self) -> pd.DataFrame:
        """Rows × parameters: each estimate, less what it would be without the row."""
        return self._changes(in_errors=False)

    @property
    def dfbetas(self) -> pd.DataFrame:
        """`dfbeta` in model-based standard errors."""
        return self._changes(in_errors=True)

    def _changes(self, in_errors: bool) -> pd.DataFrame:
        spec, estimate = self._fit.spec, self._estimate
        if (size := len(self._index) * len(spec.cells)) > MOST_DFBETAS:
            raise DataError(
                f"That would be {size:,} numbers, and the limit is {MOST_DFBETAS:,}. "
                "cooks_distance sums them up in one number a row."
            )
        finite = np.isfinite(estimate.limits.flat[spec.cells])
        finite &= estimate.root[spec.cells].any(axis=1)  # a share on its boundary does not move
        root = np.where(finite[:, None], estimate.root[spec.cells], 0)
        if in_errors:
            root[finite] /= np.linalg.norm(root[finite], axis=1, keepdims=True)
        by_equation = np.split(root @ self._root.T, len(estimate.coef), axis=1)

        def of_chunk(chunk: Sample) -> Floats:
            x, *parts = self._parts(chunk)
            moves = zip(by_equation, _steps(*parts).T, strict=True)
            return sum((x.times(block) * step for block, step in moves), np.zeros(1))

        with single_blas_thread():
            changes = np.hstack(self._chunks.collect(of_chunk))
        changes[~finite] = np.nan
        return pd.DataFrame(changes.T, index=self._index, columns=spec.names, copy=False)

    @strict_keywords
    def summary_frame(self, dfbetas: bool = False) -> pd.DataFrame:
        """`leverage` and `cooks_distance`, and on request a ``dfb_`` column for each parameter."""
        more = [self.dfbetas.add_prefix("dfb_")] if dfbetas else []
        return pd.concat([self.leverage, self.cooks_distance, *more], axis=1)

    def __repr__(self) -> str:
        return repr(self.summary_frame())


def _derivatives(family: Family, eta: Floats, chunk: Sample) -> tuple[Floats, Floats]:
    """Each row's score and curvature, over all its trials."""
    weights = 1.0 if chunk.weights is None else chunk.weights
    if chunk.counts is None:
        trials = [(chunk.outcome, weights)]
    else:
        trials = [(np.full(len(chunk), k), weights * n) for k, n in enumerate(chunk.counts.T)]
    score, packed = np.zeros_like(eta), np.zeros((family.pairs.shape[1], len(chunk)))
    for outcome, counts in trials:
        assert outcome is not None
        own = family.derivatives(eta.copy(), outcome, Want.CURVATURE)
        assert own.curvature is not None
        score += counts * own.score
        packed += counts * own.curvature
    return score.T, row_matrices(family.pairs, packed)


def _steps(score: Floats, curvature: Floats, spread: Floats) -> Floats:
    """u = (I − W M)⁻¹ s for each row, or NaN where that has no inverse."""
    size, hat = score.shape[1], curvature @ spread
    # Nearly every row has a tiny hat, for which u = s + W M u settles in a few rounds.
    slow = np.flatnonzero(np.einsum("nab,nab->n", hat, hat) > 0.003**2)
    steps = score
    for _ in range(4):
        steps = score + np.einsum("nab,nb->na", hat, steps)

    # A second right-hand side shows singularity, which a score of zero would hide.
    probe = np.broadcast_to(np.sqrt(np.arange(size) * np.pi + 1), (len(slow), size))
    sides = np.stack([score[slow], probe], axis=2)
    solved = np.linalg.solve(np.eye(size) * (1 + 1e-13) - hat[slow], sides)
    singular = abs(solved[:, :, 1]).max(axis=1, keepdims=True) > _INDISPENSABLE
    steps[slow] = np.where(singular, np.nan, solved[:, :, 0])
    return steps
