"""Random starts for multiplicative factors."""

import numpy as np

from mixest._families.table import CellTable
from mixest._starts.random import marginal_shares
from mixest._types import Floats


def factor_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Draw ratios, and give each draw the scale that matches the overall rate of success."""
    # Some draws keep every ratio near one, as many factors or a high rate demand.
    lowest = rng.uniform(0, 0.9, (n_starts, 1)) ** 2
    ratios = rng.uniform(lowest, 1, (n_starts, k.bit_length() - 1))
    scales = marginal_shares(table)[2] / ((1 + ratios) / 2).prod(axis=1)
    return np.column_stack([np.minimum(scales, 0.999), ratios])
