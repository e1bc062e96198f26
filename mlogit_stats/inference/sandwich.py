"""Sandwich covariances. Each is the model's own, reshaped by the spread of the scores."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.linalg import lapack
from scipy.sparse import csr_array

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.family import Family, Want
from mlogit_stats.core.likelihood import Block, assemble, row_derivatives
from mlogit_stats.core.row_matrices import all_pairs
from mlogit_stats.core.scaling import Scaling
from mlogit_stats.errors import DataError
from mlogit_stats.fitting.fit import Fit
from mlogit_stats.fitting.trials import to_block, trials
from mlogit_stats.formula import Design, Sample
from mlogit_stats.inference.leverage import Hat, standardized


@dataclass(frozen=True)
class _Scores:
    """Sums of the scores on one piece of the data. It holds no rows, so it can travel to them."""

    family: Family
    design: Design
    scaling: Scaling
    coef: Floats
    direction: Floats | None
    sampling: bool
    covariance: Floats | None  # given for HC3 alone

    def products(self, block: Block) -> Floats:
        """Σ u uᵀ over the units, which are trials or, with sampling weights, rows."""
        want = Want.SCORE if self.covariance is None else Want.CURVATURE
        _, score, curvature = row_derivatives(self.family, block, self.coef, want, self.direction)
        unit = block.row_weights if self.sampling else 1.0
        if self.covariance is not None and curvature is not None:
            hat = Hat(block.x, self.covariance, self.family.pairs, curvature * unit)
            if np.isnan(score := hat.left_out(score)).any():
                raise DataError(
                    "One observation alone decides a parameter, as in a level that occurs once, "
                    'so HC3 has no value. Merge rare levels, or use cov_type="HC1".'
                )
        weighted = score if block.weights is None else score * (block.weights * unit)
        return block.x.grams(np.vstack([score[e] * weighted[e:] for e in range(len(score))]))

    def by_cluster(self, labelled: tuple[Sample, np.ndarray]) -> tuple[np.ndarray, Floats]:
        """The clusters of one chunk, and the sum of the scores in each."""
        single, rows = trials(labelled[0])
        codes, clusters = pd.factorize(labelled[1][rows])
        block = self.scaling.apply_to_block(to_block(self.design, single))
        score = row_derivatives(self.family, block, self.coef, Want.SCORE, self.direction).score
        members = csr_array(
            (block.row_weights, (codes, np.arange(len(codes)))), shape=(len(clusters), len(codes))
        )
        sums = [block.x.sums(members.multiply(each).tocsr()) for each in score]
        return clusters, np.hstack(sums)


def sandwich_root(fit: Fit, leave_one_out: bool, groups: Any) -> tuple[Floats, float]:
    """The root of the covariance, before any small-sample factor, and the number of units."""
    spec, estimate, observations = fit.spec, fit.estimate, fit.observations
    scaling, sampling = observations.problem.scaling, spec.weight_type == "sampling"
    coef, root = standardized(estimate, scaling)
    scores = _Scores(
        spec.family,
        spec.design,
        scaling,
        coef,
        None if estimate.cone is None else estimate.cone.direction,
        sampling,
        root @ root.T if leave_one_out else None,
    )
    if groups is None:
        # Identical rows may have been merged for the fit, which would merge their squared weights.
        blocks = observations.row_blocks if sampling else observations.problem.blocks
        meat, n_units = assemble(all_pairs(len(coef)), blocks.total(scores.products)), fit.nobs
    else:
        clusters, sums = zip(
            *observations.clustered(groups).collect(scores.by_cluster), strict=True
        )
        merged = pd.DataFrame(np.vstack(sums)).groupby(np.concatenate(clusters), sort=False).sum()
        meat, n_units = merged.to_numpy().T @ merged.to_numpy(), len(merged)
        if n_units < 2:
            raise DataError("All rows are in one cluster, and a covariance needs several.")

    return estimate.root @ _root(root.T @ meat @ root), n_units


def _root(matrix: Floats) -> Floats:
    """With a column for each unit of its rank, which few clusters leave short."""
    if not matrix.size:
        return matrix
    factor, pivots, rank, _ = lapack.dpstrf(matrix, 1e-13 * matrix.diagonal().max(), lower=True)
    return np.tril(factor[:, :rank])[pivots.argsort()]
