"""The default priors, and the standardized coefficients that they are set on."""

from dataclasses import dataclass

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.likelihood import Block
from mlogit_stats.fitting.observations import Observations
from mlogit_stats.formula.design import Side

GUESSING_BETA = (1.0, 9.0)  # the guessing share's Beta prior
SPREAD_SHAPE, SPREAD_RATE = 1.64, 0.32  # the Gamma prior of a group's standard deviation


@dataclass(frozen=True)
class Standardization:
    """Each design column's mean and standard deviation (with n − 1), over all trials.

    A column that does not vary has its own size as `sd`, or 1 if it is zero.
    """

    mean: Floats
    sd: Floats

    @classmethod
    def of(cls, observations: Observations) -> "Standardization":
        blocks = observations.blocks(observations.chunks)
        sums = blocks.total(lambda block: block.x.sums(block.row_weights[None])[0])
        total, mean = sums[0], sums / sums[0]

        def squares(block: Block) -> Floats:
            dense, sparse, weights = block.x.dense, block.x.sparse, block.row_weights
            centred = (dense - mean[: len(dense), None]) ** 2 @ weights
            if sparse is None:
                return centred
            rest = mean[len(dense) :]
            about_zero, first = weights @ sparse.power(2), weights @ sparse
            return np.append(centred, about_zero - 2 * rest * first + rest**2 * weights.sum())

        degrees = total - 1 if total > 1 else total
        sd = np.sqrt(np.maximum(blocks.total(squares), 0) / degrees)
        return cls(mean, np.where(sd > 1e-12 * abs(mean), sd, np.where(mean == 0, 1, abs(mean))))

    def to_raw(self, columns: Ints) -> Floats:
        """The matrix that takes one equation's standardized coefficients to its raw ones.

        The columns are centred only if the intercept, column 0, is among them.
        """
        matrix = np.diag(1 / self.sd[columns])
        matrix[columns == 0] = np.where(columns == 0, 1, -self.mean[columns] / self.sd[columns])
        return matrix


def plain_columns(side: Side) -> Ints:
    """The side's columns that have the Normal prior: all but its groups' deflections."""
    deflections = {column for group in side.coded_groups for column in group.columns}
    return np.array([column for column in side.columns if column not in deflections], dtype=int)
