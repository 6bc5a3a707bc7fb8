"""How well a fit's classes are told apart."""

import numpy as np
from scipy.special import entr

from mixest._families.table import CellTable
from mixest._types import Floats

_EMPTY_ROWS = 0.1
# Squared Hellinger distance per row: about 2,000 rows of each would be needed to see this.
_SAME_CLASS = 1e-3


def redundant_classes(
    table: CellTable, weights: Floats, parameters: Floats, unit: float
) -> tuple[list[int], list[tuple[int, int]]]:
    """Return the classes that hold no row, and the pairs of other classes that are the same."""
    n_rows = table.totals[0]
    empty = weights * n_rows < _EMPTY_ROWS * unit
    draws_per_row = table.cells.item_totals(table.totals)[1:] / n_rows
    roots = np.sqrt(parameters[:, 1 : len(table.totals)] * draws_per_row)
    roots -= roots.mean(axis=0)
    lengths = np.vecdot(roots, roots)
    same = (
        (lengths[:, None] + lengths - 2 * roots @ roots.T < _SAME_CLASS) & ~empty & ~empty[:, None]
    )
    pairs = np.argwhere(np.triu(same, 1)).tolist()
    return np.flatnonzero(empty).tolist(), [(first, second) for first, second in pairs]


def describe_redundancy(empty: list[int], duplicates: list[tuple[int, int]]) -> str:
    facts = [f"class {number} is empty" for number in empty]
    facts += [f"classes {first} and {second} are the same" for first, second in duplicates]
    return ", ".join(facts[:5]) + (", and so on" if len(facts) > 5 else "")


def total_entropy(posteriors: Floats, weights: Floats) -> float:
    return float(weights @ entr(posteriors).sum(axis=1))


def relative_entropy(posteriors: Floats, weights: Floats) -> float:
    """One for certain assignments, zero for uniform posteriors; undefined for one class."""
    k = posteriors.shape[1]
    return (
        np.nan if k == 1 else 1 - total_entropy(posteriors, weights) / (weights.sum() * np.log(k))
    )


def average_posteriors(posteriors: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return the weight assigned to each class, and the mean posteriors of its rows."""
    members = (posteriors.argmax(axis=1)[:, None] == np.arange(posteriors.shape[1])) * weights[
        :, None
    ]
    sizes = members.sum(axis=0)
    return sizes, members.T @ posteriors / np.where(sizes > 0, sizes, np.nan)[:, None]
