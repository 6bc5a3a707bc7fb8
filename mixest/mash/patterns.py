"""Covariance patterns and the grid of scales that multiplies them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.effects import MOST_CONDITIONS
from mixest._input.matrices import check_covariance, exchangeable, in_column_order
from mixest._input.parameters import check_floats, check_integer, is_integer, reject
from mixest._types import Floats, Ints

_NEGLIGIBLE_VARIANCE = 1e-13


def canonical_patterns(conditions: int | Sequence[str]) -> dict[str, Floats]:
    """Return the canonical patterns of Urbut et al. (2019), under mashr's names and in its order.

    They are independent effects, an effect in each one condition, equal effects, and effects
    with correlation 0.25, 0.5 and 0.75.

    Parameters
    ----------
    conditions : int or sequence of str
        How many conditions there are, or their names, which then name the singletons.

    Examples
    --------
    >>> list(canonical_patterns(["liver", "lung"]))[:4]
    ['identity', 'liver', 'lung', 'equal_effects']
    """
    if is_integer(conditions):
        size = check_integer("conditions", conditions, 1, MOST_CONDITIONS)
        names = [f"singletons_{position + 1}" for position in range(size)]
    elif isinstance(conditions, str) or not np.iterable(conditions):
        reject("conditions", "a number of conditions or a list of their names", conditions)
    else:
        names = [str(name) for name in conditions]
        size = check_integer("the number of conditions", len(names), 1, MOST_CONDITIONS)
    shared: dict[str, Floats] = {"equal_effects": np.ones((size, size))}
    shared |= {f"simple_het_{step}": exchangeable(size, step / 4) for step in (1, 2, 3)}
    patterns: dict[str, Floats] = {"identity": np.eye(size)}
    for name, unit in zip(names, np.eye(size), strict=True):
        # A condition may itself be called "null" or "identity".
        while name in patterns or name in shared or name == "null":
            name += "_only"
        patterns[name] = np.diag(unit)
    return patterns | shared


def check_patterns(
    name: str, patterns: Any, size: int, names: list[str] | None, otherwise: str = ""
) -> dict[str, Floats]:
    """Return users' patterns by name, from a dict or a sequence of matrices."""
    if isinstance(patterns, list | tuple) or (
        isinstance(patterns, np.ndarray) and patterns.ndim == 3
    ):
        patterns = {f"pattern_{number}": matrix for number, matrix in enumerate(patterns, 1)}
    if not (isinstance(patterns, Mapping) and patterns):
        reject(name, f"{otherwise}a list or dict of matrices of shape {(size, size)}", patterns)
    return {
        str(key): check_covariance(f"{name}[{key!r}]", in_column_order(matrix, names), size)
        for key, matrix in patterns.items()
    }


def normalized(patterns: Mapping[str, Floats]) -> Floats:
    """Stack the patterns, each divided by its largest variance."""
    return np.array([matrix / (matrix.diagonal().max() or 1) for matrix in patterns.values()])


def automatic_grid(estimates: Floats, errors: Floats) -> Floats:
    """Scales from a tenth of the least error to twice the largest effect, in steps of sqrt(2)."""
    low = errors.min(where=errors > 0, initial=np.inf) / 10
    excess = (estimates**2 - errors**2).max()
    high = 2 * np.sqrt(excess) if excess > 0 else 8 * low
    n_steps = max(int(np.ceil(round(2 * np.log2(high / low), 9))), 0)
    return high * np.sqrt(2) ** np.arange(-n_steps, 1)


def check_grid(grid: Any, name: str = "grid") -> Floats:
    accepts = "a list of up to 1,000 positive scales"
    scales = check_floats(name, grid, accepts)
    if scales.ndim != 1 or not 0 < len(scales) <= 1000 or scales.min() <= 0 or scales.max() > 1e60:
        reject(name, accepts, grid)
    return np.sort(scales)


@dataclass(frozen=True)
class Factor:
    """A pattern as `loadings @ loadings.T`, on the effects in which it has any variance."""

    support: Ints
    loadings: Floats  # (len(support), rank)

    @classmethod
    def of(cls, pattern: Floats) -> Factor:
        variances = pattern.diagonal()
        support = np.flatnonzero(variances > _NEGLIGIBLE_VARIANCE**2 * variances.max())
        # On the correlation scale, a small variance is not mistaken for a missing direction.
        spreads = np.sqrt(variances[support])
        values, vectors = np.linalg.eigh(
            pattern[np.ix_(support, support)] / np.outer(spreads, spreads)
        )
        kept = values > _NEGLIGIBLE_VARIANCE * len(support)
        return cls(support, spreads[:, None] * vectors[:, kept] * np.sqrt(values[kept]))
