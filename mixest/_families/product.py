"""Latent classes: independent categorical items."""

from typing import Any

import numpy as np
from scipy import sparse

from mixest._families.table import CellTable, make_table, sparse_features, table_from_terms
from mixest._input.survey import binary_codes, item_sizes
from mixest._types import Bools, Floats, Ints

# Dense products are about this many times faster per entry than sparse ones.
_SPARSE_PENALTY = 25


def tabulate(
    answers: Any, categories: list[np.ndarray], used: list[Bools], weights: Floats
) -> CellTable:
    """Tabulate coded answers, dense or sparse."""
    if not sparse.issparse(answers):
        return answer_table(answers, item_sizes(used), weights)
    # The ones are the features, and the count of a column's zeros is one minus its feature.
    sizes = np.array([np.count_nonzero(mask) for mask in used])
    codes = binary_codes(categories, used)
    zeros, ones = (np.flatnonzero(row >= 0) for row in codes)
    zero_cells, one_cells = 1 + np.cumsum(sizes) - sizes + codes
    terms = [
        ([0], [0], 1),
        (zero_cells[zeros], np.zeros_like(zeros), 1),
        (zero_cells[zeros], 1 + zeros, -1),
        (one_cells[ones], 1 + ones, 1),
    ]
    return table_from_terms(sizes[sizes > 0], sparse_features(answers), weights, terms)


def answer_table(codes: Ints, sizes: Ints, weights: Floats) -> CellTable:
    """Tabulate codes of shape (n_items, n_rows); a negative code is no answer."""
    n_items, n_rows = codes.shape
    implies_first = codes.min(axis=1) >= 0
    first_cells = 1 + np.cumsum(sizes) - sizes
    n_stored = sizes - implies_first
    first_features = 1 + np.cumsum(n_stored) - n_stored
    n_features = 1 + int(n_stored.sum())
    if n_features > _SPARSE_PENALTY * n_items:
        items, rows = np.nonzero(codes >= implies_first[:, None])
        positions = (first_features - implies_first)[items] + codes[items, rows]
        coordinates = np.append(np.zeros(n_rows, int), positions), np.append(range(n_rows), rows)
        ones = np.ones(n_rows + len(rows))
        features = sparse.csc_array((ones, coordinates), shape=(n_features, n_rows))
    else:
        features = np.ones((n_features, n_rows), dtype=np.uint8)
        for item, first in enumerate(first_features):
            answers = np.arange(int(implies_first[item]), sizes[item], dtype=codes.dtype)
            indicators = features[first : first + len(answers)].view(bool)
            np.equal(codes[item], answers[:, None], out=indicators)
    return make_table(sizes, features, weights, first_cells[implies_first])


def draw_answers(probabilities: Floats, labels: Ints, rng: np.random.Generator) -> Ints:
    """Draw one item's codes for rows of the given classes; -1 if it has no answers."""
    k, size = probabilities.shape
    if not size:
        return np.full(len(labels), -1, dtype=np.int32)
    # Class c's thresholds lie in [c, c + 1], so one search serves every class.
    thresholds = np.minimum(probabilities.cumsum(axis=1), 1) + np.arange(k)[:, None]
    positions = thresholds[:, :-1].ravel().searchsorted(labels + rng.random(len(labels)), "right")
    return (positions - labels * (size - 1)).astype(np.int32)
