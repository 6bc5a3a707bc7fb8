"""Multilinear moments of sets of categorical columns.

A view is a set of columns. Its features are the products of one standardised contrast, or the
constant, from each column, so their class means form the view's Hadamard extension. Each moment
is averaged over the rows that answer every column in it.
"""

from dataclasses import dataclass
from functools import reduce
from math import prod

import numpy as np
from scipy.sparse import csr_array

from mixest._types import Floats, Ints

MAX_WIDTH = 128
_MAX_LEVELS = 16
# Keeps answer patterns that are rare, and so noisy, from being scaled up without bound.
_RIDGE = 0.05


@dataclass(frozen=True)
class Column:
    """A column's categories as levels, with missing answers in a last level if there are any."""

    level_of: Ints  # by category code; the code -1 reads the last entry
    features: Floats  # (n_levels, width): the constant, then contrasts that are 0 if missing
    answered: Floats  # (n_levels, width): 1 where a feature is known

    @property
    def width(self) -> int:
        return self.features.shape[1]


def encode_column(shares: Floats) -> Column:
    """Build uncorrelated contrasts of variance 1 from the shares of (missing, *categories)."""
    by_share = np.argsort(-shares[1:].round(12), kind="stable")
    used = by_share[shares[1:][by_share] > 0]
    width = min(len(used), _MAX_LEVELS)
    level_of = np.zeros(len(shares), dtype=np.int8)
    # The rarest categories of a long list share one level.
    level_of[used] = np.minimum(np.arange(len(used)), width - 1)
    mass = np.bincount(level_of[:-1], shares[1:])
    root = np.sqrt(mass / mass.sum())
    features = np.linalg.qr(np.column_stack([root, np.eye(width)[:, 1:]])).Q / root[:, None]
    features[:, 0] = 1
    answered = np.ones_like(features)
    if shares[0] > 0:
        level_of[-1] = width
        features, answered = (np.vstack([part, np.eye(1, width)]) for part in (features, answered))
    return Column(level_of, features, answered)


def joint_width(columns: dict[int, Column], members: tuple[int, ...]) -> int:
    return prod(columns[member].width for member in members)


@dataclass(frozen=True)
class Table:
    """The distinct rows of some columns, as levels."""

    columns: dict[int, Column]
    levels: dict[int, Ints]
    shares: Floats

    def width(self, members: tuple[int, ...]) -> int:
        return joint_width(self.columns, members)


def tabulate(answers: Ints, shares: Floats, columns: dict[int, Column]) -> Table:
    levels = {index: column.level_of[answers[:, index]] for index, column in columns.items()}
    key = np.zeros(len(answers), dtype=np.int64)
    for index, column in columns.items():
        if key.max() > 2**56:
            key = np.unique_inverse(key).inverse_indices
        key = key * len(column.features) + levels[index]
    _, first, pattern = np.unique(key, return_index=True, return_inverse=True)
    merged = np.bincount(pattern, shares)
    rows = first[merged > 0]
    return Table(
        columns, {index: codes[rows] for index, codes in levels.items()}, merged[merged > 0]
    )


def find_cells(columns: list[Column], levels: list[Ints]) -> Ints:
    """Number each row's combination of levels, in the order of a Kronecker product."""
    cells = np.zeros(len(levels[0]), dtype=np.int32)
    for column, codes in zip(columns, levels, strict=True):
        cells *= len(column.features)
        cells += codes
    return cells


@dataclass(frozen=True)
class View:
    """A set of columns, with the features of each combination of their levels."""

    members: tuple[int, ...]
    columns: list[Column]
    cells: Ints  # the combination in each row of the table
    features: Floats  # (n_cells, width); the first is the constant
    answered: Floats  # (n_cells, width)
    whitener: Floats  # (width, width): gives the features about equal, uncorrelated noise

    def free_of(self, member: int) -> Floats:
        """Return 1 for the features that leave a column out, and 0 for the others."""
        parts = [
            np.eye(column.width)[0] if index == member else np.ones(column.width)
            for index, column in zip(self.members, self.columns, strict=True)
        ]
        return reduce(np.kron, parts)


def make_view(table: Table, members: tuple[int, ...]) -> View:
    columns = [table.columns[member] for member in members]
    cells = find_cells(columns, [table.levels[member] for member in members])
    features = reduce(np.kron, [column.features for column in columns])
    answered = reduce(np.kron, [column.answered for column in columns])
    mass = np.bincount(cells, table.shares, len(features))
    scaled = average(features, mass @ answered)
    variances, axes = np.linalg.eigh((scaled.T * mass) @ scaled)
    whitener = (axes / np.sqrt(np.maximum(variances, 0) + _RIDGE)) @ axes.T
    return View(members, columns, cells, features, answered, whitener)


def average(sums: Floats, coverage: Floats) -> Floats:
    """Divide by the share of rows summed. No rows give 0, the value under independence."""
    return np.divide(sums, coverage, out=np.zeros_like(sums), where=coverage > 0)


def pair_moments(table: Table, first: View, second: View) -> Floats:
    """Return E[f g] for the features f of one view and g of another."""
    shape = len(first.features), len(second.features)
    joint = np.bincount(first.cells * shape[1] + second.cells, table.shares, prod(shape))
    mass = joint.reshape(shape)
    return average(
        first.features.T @ mass @ second.features, first.answered.T @ mass @ second.answered
    )


def triple_moments(table: Table, views: list[View]) -> tuple[Floats, Floats]:
    """Return E[f g h] across three views, and the share of rows behind each entry."""
    first, second, third = views
    n_first = len(first.features)
    mass = csr_array(
        (table.shares, (third.cells * n_first + first.cells, second.cells)),
        shape=(len(third.features) * n_first, len(second.features)),
    )
    shape = tuple(view.features.shape[1] for view in views)
    sums, coverage = np.zeros(shape), np.zeros(shape)
    seen = np.unique(third.cells)
    for cells in np.array_split(seen, -(-len(seen) // MAX_WIDTH)):
        blocks = [mass[cell * n_first : (cell + 1) * n_first] for cell in cells.tolist()]
        for total, (left, middle, right) in (
            (sums, [view.features for view in views]),
            (coverage, [view.answered for view in views]),
        ):
            slices = np.array([left.T @ (block @ middle) for block in blocks])
            total += np.tensordot(slices, right[cells], axes=(0, 0))
    return average(sums, coverage), coverage
