"""Merging equal rows. The result is sorted, so it does not depend on the rows' order."""

from collections.abc import Iterable
from typing import Any

import numpy as np

from mixest._types import Floats, Ints

_LARGEST_KEY = 2**62


def group_rows(columns: Iterable[np.ndarray], n_rows: int) -> tuple[Ints, Ints]:
    """Return one row number for each distinct row, and the group of every row."""
    keys: np.ndarray = np.zeros(n_rows, dtype=np.int8)
    span = 1
    for column in columns:
        digits, radix = _as_digits(column)
        if span * radix > _LARGEST_KEY:
            keys, span = _compact(keys, span)
        span *= radix
        # Narrow keys keep a tall table's passes in cache.
        keys = keys.astype(np.min_scalar_type(-span - 1), copy=False)
        keys *= radix
        np.add(keys, digits, out=keys, casting="unsafe")
    groups, n_groups = _compact(keys, span)
    examples: Ints = np.empty(n_groups, dtype=np.int32 if n_rows < 2**31 else np.intp)
    examples[groups] = np.arange(n_rows, dtype=examples.dtype)
    return examples, groups


def merge_rows(columns: Iterable[np.ndarray], weights: Floats) -> tuple[Ints, Floats]:
    """Return one row number for each distinct row that has weight, and the summed weights."""
    examples, groups = group_rows(columns, len(weights))
    totals = np.bincount(groups, weights, len(examples))
    return examples[totals > 0], totals[totals > 0]


def sparse_row_keys(rows: Any) -> Ints:
    """Return two columns that tell apart the rows of a CSR array of whole numbers.

    They are random linear hashes modulo 2^64, so a false match is out of reach by chance.
    """
    multipliers = np.random.default_rng(0).integers(-(2**63), 2**63, (rows.shape[1], 2))
    return (rows.astype(np.int64) @ multipliers).T


def _as_digits(column: np.ndarray) -> tuple[np.ndarray, int]:
    if column.dtype.kind == "f" and column.min() == column.max():
        return np.zeros(1, dtype=np.int8), 1
    if column.dtype.kind in "iu":
        low, high = int(column.min()), int(column.max())
        if high - low < min(np.iinfo(column.dtype).max, 2**24):
            return (column - low if low else column), high - low + 1
    values, ranks = np.unique(column, return_inverse=True)
    return ranks, len(values)


def _compact(keys: np.ndarray, span: int) -> tuple[Ints, int]:
    """Renumber keys 0, 1, ... in rising order."""
    if span <= 4 * len(keys):
        used = np.zeros(span, dtype=bool)
        used[keys] = True
        ranks = used.cumsum() - 1
        return ranks.take(keys), int(ranks[-1]) + 1
    order = keys.argsort()
    ordered = keys[order]
    sorted_ranks = np.zeros(len(keys), dtype=np.min_scalar_type(-len(keys) - 1))
    np.cumsum(ordered[1:] != ordered[:-1], out=sorted_ranks[1:])
    ranks = np.empty_like(sorted_ranks)
    ranks[order] = sorted_ranks
    return ranks, int(sorted_ranks[-1]) + 1
