"""Merging equal rows. The result is sorted, so it does not depend on the rows' order."""

from collections.abc import Iterable

import numpy as np

from mixest._types import Floats, Ints

_LARGEST_KEY = 2**62


def group_rows(columns: Iterable[np.ndarray], n_rows: int) -> tuple[Ints, Ints]:
    """Return one row number for each distinct row, and the group of every row."""
    keys, span = np.zeros(n_rows, dtype=np.uint8), 1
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
    examples = np.empty(n_groups, dtype=np.intp)
    examples[groups] = np.arange(n_rows)
    return examples, groups


def merge_rows(columns: Iterable[np.ndarray], weights: Floats) -> tuple[Ints, Floats]:
    """Return one row number for each distinct row that has weight, and the summed weights."""
    examples, groups = group_rows(columns, len(weights))
    totals = np.bincount(groups, weights, len(examples))
    return examples[totals > 0], totals[totals > 0]


def _as_digits(column: np.ndarray) -> tuple[np.ndarray, int]:
    if column.dtype.kind == "i":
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
