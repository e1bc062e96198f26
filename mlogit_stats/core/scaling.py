"""The well-conditioned columns that a fit works on, whatever the units and origins of the data."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.linalg import lapack

from mlogit_stats.core.arrays import Floats
from mlogit_stats.core.likelihood import Block
from mlogit_stats.core.matrix import Matrix
from mlogit_stats.core.pieces import Pieces


@dataclass(frozen=True)
class Scaling:
    """Dense columns are centred and scaled, and made orthogonal if nearly collinear.

    Sparse columns are only scaled, to keep their zeros.
    """

    centre: Floats  # for the dense columns
    spread: Floats  # for all columns
    rotation: Floats | None = None  # internal × dense columns
    loadings: Floats | None = None  # dense × internal columns: undoes the rotation

    def apply(self, x: Matrix) -> Matrix:
        """The internal columns. This overwrites `x`."""
        dense, sparse = x.dense, x.sparse
        dense -= self.centre[:, None]
        dense *= 1 / self.spread[: len(dense), None]
        if sparse is not None and (self.spread[len(dense) :] != 1).any():
            sparse.data = sparse.data / self.spread[len(dense) :][sparse.indices]
        return Matrix(dense if self.rotation is None else self.rotation @ dense, sparse)

    def apply_to_block(self, block: Block) -> Block:
        return replace(block, x=self.apply(block.x))

    @cached_property
    def inward(self) -> Floats:
        """Raw × internal columns: raw coefficients times this are the internal ones."""
        n_dense = len(self.centre)
        inward = np.diag(self.spread)
        if self.loadings is not None:
            inward = np.hstack([inward[:, :n_dense] @ self.loadings, inward[:, n_dense:]])
        inward[:n_dense, 0] += self.centre
        return inward

    @property
    def noise(self) -> Floats:
        """For each raw column, the size of a remainder that counts as no information."""
        noise = 1e-9 * self.spread
        noise[: len(self.centre)] += 1e-13 * abs(self.centre)  # the rounding in the values
        return noise


def choose_scaling(pilot: Pieces[Block], blocks: Pieces[Block]) -> Scaling:
    """A scaling from a pilot sample, which reads all the rows only if that looks collinear."""
    sums, sparse_sums, sparse_counts = pilot.total(_first_moments)
    centre = sums / sums[0]
    centre[0] = 0
    gram = pilot.total(lambda block: _centred_gram(block, centre)) / sums[0]
    spread = np.sqrt(gram.diagonal())
    varies = spread > 1e-12 * abs(centre)
    spread = np.where(varies, spread, np.where(centre == 0, 1, abs(centre) * 1e-6))
    typical = sparse_sums.sum() / sparse_counts.sum() if sparse_sums.any() else 1.0
    sparse_spread = np.where(sparse_sums > 0, sparse_sums / np.maximum(sparse_counts, 1), typical)
    scaling = Scaling(centre, np.concatenate([spread, sparse_spread]))

    factor, failed = lapack.dpotrf(gram / np.outer(spread, spread), lower=True)
    if varies.all() and not failed and factor.diagonal().min() > 0.02:
        return scaling
    return _orthogonalized(scaling, blocks)


def _first_moments(block: Block) -> tuple[Floats, Floats, Floats]:
    sums, sparse = block.x.dense.sum(axis=1), block.x.sparse
    if sparse is None:
        return sums, np.empty(0), np.empty(0)
    return sums, abs(sparse).sum(axis=0), (sparse != 0).sum(axis=0)


def _centred_gram(block: Block, centre: Floats) -> Floats:
    centred = block.x.dense - centre[:, None]
    return centred.dot(centred.T)


def _orthogonalized(scaling: Scaling, blocks: Pieces[Block]) -> Scaling:
    """Add a rotation from a QR decomposition, which tells near collinearity from exact."""
    centre, n_dense = scaling.centre, len(scaling.centre)
    triangles = blocks.collect(lambda block: qr_triangle(block.x.dense.T - centre))
    columns = qr_triangle(np.vstack(triangles)).T
    columns /= columns[0, 0]  # as root mean squares

    spread = scaling.spread.copy()
    whole_spread = np.linalg.norm(columns, axis=1)  # the pilot may have missed a rare value
    spread[:n_dense] = np.where(whole_spread > 1e-12 * abs(centre), whole_spread, spread[:n_dense])
    scaling = Scaling(centre, spread)
    columns /= spread[:n_dense, None]

    kept, basis = independent_rows(columns, (scaling.noise / spread)[:n_dense])
    loadings = columns @ basis.T
    rotation = np.zeros((len(kept), n_dense))
    rotation[:, kept] = lapack.dtrtri(np.tril(loadings[kept]), lower=True)[0]
    return replace(scaling, rotation=rotation, loadings=loadings)


def qr_triangle(matrix: Floats) -> Floats:
    return np.asarray(np.linalg.qr(matrix, mode="r"))


def independent_rows(vectors: Floats, noise: Floats) -> tuple[list[int], Floats]:
    """The vectors that earlier ones do not span, and an orthonormal basis, by Gram–Schmidt."""
    kept: list[int] = []
    basis = np.empty_like(vectors)
    for position, vector in enumerate(vectors):
        earlier = basis[: len(kept)]
        for _ in range(2):  # the second pass removes the rounding of the first
            vector = vector - (earlier @ vector) @ earlier
        length = np.linalg.norm(vector)
        if length > noise[position]:
            basis[len(kept)] = vector / length
            kept.append(position)
    return kept, basis[: len(kept)]
