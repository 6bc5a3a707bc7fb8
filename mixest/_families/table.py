"""Rows as counts in cells, the form that every discrete family shares.

A model has items, and an item has cells: the answers to a question, the two sides of a coin,
the words of a vocabulary. Column 0 stands for the row itself, so that class weights and cell
probabilities fit in one array of shape (n_components, 1 + n_cells).
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from mixest._types import Bools, Floats, Ints

type Matrix = Any  # a dense array or a SciPy sparse array

# Below this many entries, a dense product costs less than a sparse one's overhead.
_SMALL_MAP = 2**15
_LARGEST_CAST = 2**21
_DENSE_SHARE = 0.25


def _dense_if_small(matrix: Matrix) -> Matrix:
    return matrix.toarray() if matrix.shape[0] * matrix.shape[1] <= _SMALL_MAP else matrix


@dataclass(frozen=True)
class Cells:
    """How the columns of a parameter array divide into items."""

    sizes: Ints

    @cached_property
    def starts(self) -> Ints:
        """The first column of each item, after that of the row itself."""
        return np.concatenate([[0], 1 + np.cumsum(self.sizes) - self.sizes])

    @cached_property
    def items(self) -> Ints:
        """For each column, its position in `starts`."""
        return np.repeat(np.arange(len(self.starts)), [1, *self.sizes])

    @cached_property
    def _by_item(self) -> Matrix:
        columns = np.arange(len(self.items))
        return sparse.csr_array(
            (np.ones(len(columns)), columns, np.append(self.starts, len(columns)))
        )

    @cached_property
    def _same_item(self) -> Floats | None:
        if len(self.items) ** 2 > _SMALL_MAP:
            return None
        return (self.items[:, None] == self.items).astype(np.float32)

    def item_totals(self, counts: Floats) -> Floats:
        """Replace each cell by the sum over its item."""
        if self._same_item is None:
            return np.add.reduceat(counts, self.starts, axis=-1).take(self.items, axis=-1)
        return (counts.reshape(-1, len(self.items)) @ self._same_item).reshape(counts.shape)

    def item_sums(self, counts: Floats) -> Floats:
        """Sum (1 + n_cells, n_rows) counts over each item's cells."""
        return self._by_item @ counts

    def normalize(self, counts: Floats) -> Floats:
        """Turn positive counts (..., k, 1 + n_cells) into weights and probabilities."""
        totals = self.item_totals(counts)
        totals[..., 0] = counts[..., 0].sum(axis=-1, keepdims=True)
        return counts / totals

    def split(self, values: Floats) -> list[Floats]:
        """Return one (k, size) array per item."""
        return np.split(values[:, 1:], self.starts[2:] - 1, axis=1)


@dataclass(frozen=True)
class CellTable:
    """Weighted rows of cell counts.

    The counts are `expansion @ features`. Features leave out the cells that the others imply,
    so a binary item that everyone answered takes one row of `features`, not two.
    """

    cells: Cells
    features: Matrix  # (n_features, n_rows); the first feature is 1 throughout
    expansion: Matrix  # (1 + n_cells, n_features)
    weights: Floats
    covariates: Floats | None = None  # (n_covariates, n_rows); the first is 1 throughout

    @property
    def n_rows(self) -> int:
        return len(self.weights)

    @cached_property
    def n_entries(self) -> int:
        """The multiplications in one product with the features."""
        return int(self.features.size)

    @cached_property
    def totals(self) -> Floats:
        """The weighted count in each cell; the first is the total weight."""
        sums = sum(block @ self.weights[rows] for rows, block in self.blocks(4096))
        return np.maximum(self.expansion @ sums, 0)

    @cached_property
    def item_totals(self) -> Floats:
        """For each cell, the weighted count of its whole item, taken as at least one."""
        return np.maximum(self.cells.item_totals(self.totals), 1)

    def blocks(self, size: int) -> Iterator[tuple[slice, Matrix]]:
        """Yield the features of `size` rows at a time, as floats."""
        dtype = self.expansion.dtype
        if size >= self.n_rows:
            yield slice(None), self.features.astype(dtype, copy=False)
            return
        for first in range(0, self.n_rows, size):
            rows = slice(first, first + size)
            yield rows, self.features[:, rows].astype(dtype, copy=False)

    def counts(self, rows: slice | Ints) -> Floats:
        """Return some rows in full, as (1 + n_cells, n_rows)."""
        counts = self.expansion @ self.features[:, rows].astype(self.expansion.dtype)
        return counts.toarray() if sparse.issparse(counts) else counts

    def varying_item_counts(self) -> tuple[Bools, Floats]:
        """Return which items may be drawn other than once per row, and their counts by row."""
        by_feature = sparse.csr_array(self.cells.item_sums(self.expansion))[1:]
        varying = abs(by_feature[:, 1:]).sum(axis=1) > 0
        counts = by_feature[varying] @ self.features
        return varying, counts.toarray() if sparse.issparse(counts) else counts

    def log_orders(self) -> Floats:
        """Return the log of the number of orders in which each row's draws could fall."""
        if sparse.issparse(self.features):
            repeats = self.features.copy()
            repeats.data = gammaln(repeats.data + 1)
        else:
            repeats = gammaln(self.features + 1.0)
        return gammaln(self.varying_item_counts()[1] + 1).sum(axis=0) - repeats.sum(axis=0)

    def take(self, rows: Ints, weights: Floats) -> CellTable:
        features = self.features[:, rows]
        if not sparse.issparse(features):
            features = np.ascontiguousarray(features)
        covariates = None if self.covariates is None else self.covariates[:, rows]
        return replace(self, features=features, weights=weights, covariates=covariates)

    def astype(self, dtype: type) -> CellTable:
        """Compute in `dtype`. Large features stay compact, and are cast block by block."""
        features = self.features
        if self.n_entries <= _LARGEST_CAST or sparse.issparse(features):
            features = features.astype(dtype, copy=False)
        covariates: Floats | None = (
            None if self.covariates is None else self.covariates.astype(dtype)
        )
        expansion = self.expansion.astype(dtype)
        return replace(self, features=features, expansion=expansion, covariates=covariates)


def make_table(
    sizes: Ints, features: Matrix, weights: Floats, implied: Ints | None = None
) -> CellTable:
    """Build a table whose features are the cells in order, less the `implied` columns.

    An implied cell's count is one minus the rest of its item.
    """
    cells = Cells(np.asarray(sizes, dtype=np.intp))
    implied = np.zeros(0, dtype=np.intp) if implied is None else implied
    stored = np.setdiff1d(np.arange(len(cells.items)), implied, assume_unique=True)
    implied_of_item = np.full(len(cells.starts), -1)
    implied_of_item[cells.items[implied]] = implied
    partner = implied_of_item[cells.items[stored]]
    subtracted = np.flatnonzero(partner >= 0)
    terms = [
        (stored, np.arange(len(stored)), 1),
        (implied, np.zeros_like(implied), 1),
        (partner[subtracted], subtracted, -1),
    ]
    return table_from_terms(cells.sizes, features, weights, terms)


def table_from_terms(
    sizes: Ints, features: Matrix, weights: Floats, terms: Sequence[tuple[Any, Any, int]]
) -> CellTable:
    """Build a table from terms (cells, features, sign): each cell adds sign times its feature."""
    to_cell, from_feature, signs = zip(*terms, strict=True)
    entries = np.repeat(np.array(signs, dtype=float), list(map(len, to_cell)))
    expansion = sparse.csr_array(
        (entries, (np.concatenate(to_cell), np.concatenate(from_feature))),
        shape=(1 + sizes.sum(), features.shape[0]),
    )
    return CellTable(Cells(sizes), features, _dense_if_small(expansion), weights)


def sparse_features(rows: Matrix) -> Matrix:
    """Return the features of a CSR array of rows: a constant, then its columns."""
    features = sparse.hstack([sparse.csr_array(np.ones((rows.shape[0], 1))), rows], "csr").T
    # With this many entries filled, the dense form is faster and not much larger.
    if features.nnz > _DENSE_SHARE * features.shape[0] * features.shape[1]:
        return features.toarray(order="C")
    return features
