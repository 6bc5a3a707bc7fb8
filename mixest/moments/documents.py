"""Word counts: checking them, and finding the few directions in which topics differ."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from mixest._input.parameters import reject
from mixest._input.weights import check_sample_weight
from mixest._types import Floats
from mixest.moments.tosses import row_shares

_KRYLOV_DEPTH = 8
_OVERSAMPLING = 5


@dataclass(frozen=True)
class Documents:
    """Sparse counts, with each row's length and the number of documents that it stands for."""

    counts: sparse.csr_array
    lengths: Floats
    copies: Floats

    @property
    def longest(self) -> int:
        return int(self.lengths[self.copies > 0].max())

    def shares(self, order: int) -> Floats:
        """Return each row's weight in moments up to `order`: zero if it is too short."""
        kept = self.lengths >= order
        shares = np.zeros(len(kept))
        shares[kept] = row_shares(self.lengths[kept], self.copies[kept], order)
        return shares


def check_documents(counts: Any, sample_weight: Any) -> Documents:
    accepts = "a non-empty 2-D array or sparse matrix of non-negative whole numbers"
    try:
        given = counts if sparse.issparse(counts) else np.asarray(counts)
        numeric = given.astype(np.float64) if given.dtype == object else given
        matrix = sparse.csr_array(numeric, dtype=np.float64)
    except TypeError, ValueError:
        reject("counts", accepts, counts)
    data = matrix.data
    whole = np.isfinite(data) & (data >= 0) & (data == np.rint(data))
    if matrix.ndim != 2 or 0 in matrix.shape or not whole.all():
        reject("counts", accepts, counts)
    return Documents(
        matrix, matrix.sum(axis=1), check_sample_weight(sample_weight, matrix.shape[0])
    )


@dataclass(frozen=True)
class TopicSpace:
    """Coordinates for the affine span of the topics, most important first.

    A topic has coordinates `topic @ scores`, and is `origin + directions @ coordinates`.
    """

    origin: Floats
    scores: Floats
    directions: Floats


def find_topic_space(documents: Documents, dimension: int, rng: np.random.Generator) -> TopicSpace:
    """Diagonalise the covariance of two words of one document, without forming it."""
    counts, lengths = documents.counts, np.maximum(documents.lengths, 2)
    per_word = documents.shares(2) / lengths
    per_pair = per_word / (lengths - 1)
    origin, self_pairs = counts.T @ per_word, counts.T @ per_pair
    # Without the added constant, a document of rare words would pass for a topic.
    scale = np.sqrt(origin + 1 / np.count_nonzero(origin))[:, None]

    def times_covariance(block: Floats) -> Floats:
        block = block / scale
        pairs = counts.T @ (per_pair[:, None] * (counts @ block)) - self_pairs[:, None] * block
        return (pairs - np.outer(origin, origin @ block)) / scale

    values, vectors = _top_eigenpairs(times_covariance, len(origin), dimension, rng)
    # Unit variance along the first axis keeps moments of all orders comparable.
    spread = np.sqrt(values[0]) if values[0] > 1e-12 else 1.0
    vectors[origin == 0] = 0
    scores = vectors / scale / spread
    return TopicSpace(origin, scores - origin @ scores, vectors * scale * spread)


def _top_eigenpairs(
    multiply: Callable[[Floats], Floats], size: int, count: int, rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Return the largest eigenpairs of a symmetric operator, by randomised block Lanczos.

    The depth is fixed: an iteration to convergence would spend its time on eigenvalues within
    the noise. An operator of rank `count` or less is still solved exactly.
    """
    width = count + _OVERSAMPLING
    if size <= 2 * width * _KRYLOV_DEPTH:
        identity = np.eye(size)
        blocks = np.array_split(identity, -(-size // width), axis=1)
        values, vectors = np.linalg.eigh(np.hstack([multiply(block) for block in blocks]))
        return values[::-1][:count], vectors[:, ::-1][:, :count]

    basis = np.empty((size, width * _KRYLOV_DEPTH), order="F")
    reduced = np.zeros((basis.shape[1], basis.shape[1]))
    block: Floats = rng.standard_normal((size, width))
    for start in range(0, basis.shape[1], width):
        earlier, stop = basis[:, :start], start + width
        # Once the range is exhausted, this last-digit noise supplies new directions.
        block += 1e-15 * (np.abs(block).max() or 1) * rng.standard_normal(block.shape)
        for _ in range(2):
            block = np.linalg.qr(block - earlier @ (earlier.T @ block)).Q
        basis[:, start:stop] = block
        block = multiply(block)
        reduced[start:stop, :stop] = block.T @ basis[:, :stop]
    values, vectors = np.linalg.eigh(reduced, UPLO="L")
    return values[::-1][:count], basis @ vectors[:, ::-1][:, :count]
