"""Row weights, which count rows: a weight of 3 is three copies."""

from typing import Any

import numpy as np

from mixest._input.parameters import reject
from mixest._types import Floats

_LARGEST_WEIGHT = 1e15


def check_sample_weight(sample_weight: Any, n_rows: int) -> Floats:
    """Return one finite, non-negative weight per row. The result may be read-only."""
    if sample_weight is None:
        return np.broadcast_to(1.0, n_rows)
    accepts = f"one number per row of X, of shape ({n_rows},)"
    try:
        weights = np.asarray(sample_weight, dtype=np.float64)
    except TypeError, ValueError:
        reject("sample_weight", accepts, sample_weight)
    if weights.ndim == 0:
        weights = np.broadcast_to(weights, n_rows)
    if weights.shape != (n_rows,):
        raise ValueError(f"sample_weight must be {accepts}; got shape {weights.shape}.")
    invalid = ~(np.isfinite(weights) & (weights >= 0))
    if invalid.any():
        row = invalid.argmax()
        raise ValueError(
            f"sample_weight must be finite and not negative; row {row} has {weights[row]}."
        )
    if not weights.any():
        raise ValueError(
            "sample_weight is zero in every row; at least one weight must be positive."
        )
    if weights.max() > _LARGEST_WEIGHT:
        raise ValueError(
            f"sample_weight counts rows, up to {_LARGEST_WEIGHT:.0e} each; "
            f"row {weights.argmax()} has {weights.max():g}."
        )
    return weights


def row_unit(weights: Floats) -> float:
    """What one row counts for: less than 1 only when the weights are shares, not counts.

    Tolerances and pseudo-counts are in these units, so that tiny weights do not drown in them.
    """
    return min(1.0, float(weights.mean()))


def refuse_empty(n_observed_rows: float) -> None:
    if not n_observed_rows:
        raise ValueError("X holds no data: every row is empty or has zero weight.")
