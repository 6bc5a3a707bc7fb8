"""Coins: each column is an item with two cells, failures and successes."""

import numpy as np

from mixest._families.table import CellTable, make_table
from mixest._types import Floats, Ints


def toss_table(successes: Ints, trials: Ints, weights: Floats) -> CellTable:
    """Tabulate counts of shape (n_rows, n_columns)."""
    n_rows, n_columns = successes.shape
    features = np.ones((1 + 2 * n_columns, n_rows))
    features[1::2] = (trials - successes).T
    features[2::2] = successes.T
    return make_table(np.full(n_columns, 2), features, weights)


def coin_parameters(weights: Floats, probabilities: Floats) -> Floats:
    """Lay out weights (..., k) and success probabilities (..., k, d) as cell parameters."""
    sides = np.stack([1 - probabilities, probabilities], axis=-1)
    return np.concatenate([weights[..., None], sides.reshape(*weights.shape, -1)], axis=-1)


def success_probabilities(parameters: Floats) -> Floats:
    return parameters[..., 2::2]
