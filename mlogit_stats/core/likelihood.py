"""The log-likelihood of a family on blocks of rows, with its score and information."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from mlogit_stats.core.arrays import Floats, Ints
from mlogit_stats.core.family import Family, RowDerivatives, Want
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import Pieces

TIE = 1e-8  # a margin below this, along a unit direction on standardized columns, is zero


@dataclass(frozen=True)
class Block:
    """Rows with one outcome each; a row of counts enters once for each outcome that it has."""

    x: Matrix
    outcome: Ints
    weights: Floats | None = None

    @property
    def row_weights(self) -> Floats:
        return np.ones(self.x.n_rows) if self.weights is None else self.weights


class Local(NamedTuple):
    """A function near a point. What was not wanted is NaN or empty."""

    value: float
    score: Floats
    information: Floats


_NOT_WANTED = np.empty((0, 0))


@dataclass(frozen=True)
class Likelihood:
    """With a `direction`, this is the limit of the likelihood along it."""

    family: Family
    blocks: Pieces[Block]
    direction: Floats | None = None

    def __call__(self, coef: Floats, want: Want) -> Local:
        """At `coef` (equations × columns); the score and information are over its flat form."""
        family, direction = self.family, self.direction
        rough = Want.ROUGH in want and direction is None  # a limit needs its ties exact
        # Converting a wide design costs more than one product with it saves.
        rough = rough and (Want.CURVATURE in want or coef.shape[1] <= 24 * len(coef))
        coef = coef.astype(np.float32) if rough else coef

        def block_sums(block: Block) -> tuple[float, Floats, Floats | None]:
            if rough:
                block = Block(block.x.in_single_precision(), block.outcome, block.weights)
            value, score, curvature = row_derivatives(family, block, coef, want, direction)
            if block.weights is not None:
                for array in (value, score, curvature):
                    if array is not None:
                        array *= block.weights
            return (
                np.nan if value is None else value.sum(),
                block.x.sums(score),
                None if curvature is None else block.x.grams(curvature),
            )

        value, score, grams = self.blocks.total(block_sums)
        information = _NOT_WANTED if grams is None else assemble(family.pairs, grams)
        return Local(float(value), score.ravel().astype(float), information)


def row_derivatives(
    family: Family, block: Block, coef: Floats, want: Want, direction: Floats | None = None
) -> RowDerivatives:
    """Each row's unweighted contribution."""
    eta = block.x.times(coef)
    if direction is not None:
        eta = family.at_limit(eta, block.x.times(direction), TIE)
    return family.derivatives(eta, block.outcome, want)


def pair_blocks(pairs: Ints, whole: Floats) -> Floats:
    """The blocks, at these pairs of equations, of a matrix over all coefficients."""
    n_equations = pairs.max() + 1
    size = len(whole) // n_equations
    return whole.reshape(n_equations, size, n_equations, size)[pairs[0], :, pairs[1]]


def assemble(pairs: Ints, grams: Floats) -> Floats:
    """The symmetric matrix over all coefficients that has these blocks at these pairs."""
    n_equations, size = pairs.max() + 1, grams.shape[1]
    whole = np.zeros((n_equations, size, n_equations, size))
    first, second = pairs
    whole[first, :, second] = whole[second, :, first] = grams
    return whole.reshape(n_equations * size, -1)
