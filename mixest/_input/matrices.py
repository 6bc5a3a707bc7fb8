"""Checks of covariance patterns and correlation matrices."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from mixest._input.parameters import check_floats, reject
from mixest._types import Floats

LEAST_EIGENVALUE = 1e-8
# Matrices copied from print are symmetric and definite only to their rounding.
_ROUNDING = 1e-6


def exchangeable(size: int, rho: float) -> Floats:
    """The correlation matrix with `rho` between every pair."""
    return np.where(np.eye(size, dtype=bool), 1.0, rho)


def in_column_order(value: Any, names: list[str] | None) -> Any:
    """Reorder a square data frame whose columns are the conditions, in another order."""
    if names and nw.dependencies.is_into_dataframe(value):
        frame = nw.from_native(value, eager_only=True)
        columns = [str(column) for column in frame.columns]
        if sorted(columns) == sorted(names) and len(frame) == len(names):
            order = [columns.index(name) for name in names]
            return frame.to_numpy()[np.ix_(order, order)]
    return value


def check_covariance(name: str, value: Any, size: int) -> Floats:
    """Return a symmetric positive semidefinite matrix."""
    accepts = f"a symmetric matrix of shape {(size, size)}, with no negative eigenvalue"
    matrix = check_floats(name, value, accepts)
    if matrix.shape != (size, size):
        raise ValueError(f"{name} must be {accepts}; got shape {matrix.shape}.")
    tolerance = _ROUNDING * np.abs(matrix).max()
    asymmetry = np.abs(matrix - matrix.T)
    if asymmetry.max() > tolerance:
        row, column = map(int, np.unravel_index(asymmetry.argmax(), matrix.shape))
        raise ValueError(
            f"{name} is not symmetric: entries {row, column} and {column, row} differ."
        )
    matrix = (matrix + matrix.T) / 2
    if (lowest := np.linalg.eigvalsh(matrix)[0]) < -tolerance:
        raise ValueError(f"{name} is not positive semidefinite: it has eigenvalue {lowest:.3g}.")
    return matrix


def check_correlation(name: str, value: Any, size: int, names: list[str] | None = None) -> Floats:
    """Return a correlation matrix, given as such or as one number for every pair."""
    low = -1 / max(size - 1, 1)
    accepts = f"a number strictly between {low:.3g} and 1, or a {size} x {size} correlation matrix"
    array = check_floats(name, in_column_order(value, names), accepts)
    if array.ndim == 0:
        if isinstance(value, bool | str) or not low < array < 1:
            reject(name, accepts, value)
        array = exchangeable(size, float(array))
    matrix = check_covariance(name, array, size)
    if np.abs(matrix.diagonal() - 1).max() > _ROUNDING:
        raise ValueError(f"{name} must be {accepts}, but its diagonal is not all ones.")
    if np.linalg.eigvalsh(matrix)[0] < LEAST_EIGENVALUE:
        raise ValueError(f"{name} must be {accepts}, but it is singular.")
    np.fill_diagonal(matrix, 1)
    return matrix
