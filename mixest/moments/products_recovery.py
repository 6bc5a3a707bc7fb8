"""From the class means of the anchors to every column (lines 23-24 of Algorithm 3)."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from mixest._types import Floats, Ints
from mixest.moments.products_views import View, average, find_cells

_BLOCK_COLUMNS = 64
_BLOCK_ROWS = 2_048
_ROUNDING = 1e-9


def contiguous_columns(answers: Ints) -> Iterator[Ints]:
    """Yield each column. Copying them in tiles spares a cache miss per cell of a wide table."""
    for start in range(0, answers.shape[1], _BLOCK_COLUMNS):
        block = answers[:, start : start + _BLOCK_COLUMNS]
        copy = np.empty(block.shape[::-1], dtype=block.dtype)
        for row in range(0, len(block), _BLOCK_ROWS):
            copy[:, row : row + _BLOCK_ROWS] = block[row : row + _BLOCK_ROWS].T
        yield from copy


def locate_rows(answers: Ints, view: View) -> View:
    """Return the view with a cell for each row of the answers, merged or not."""
    levels = [
        column.level_of[answers[:, member]]
        for member, column in zip(view.members, view.columns, strict=True)
    ]
    return replace(view, cells=find_cells(view.columns, levels))


class ColumnSolver:
    """Finds the category probabilities of any column, given the class means of the views.

    For a feature f that leaves the column out, E[f * (answer == c)] is linear in the joint
    probabilities of c and the class. The thesis solves this on one view; we use all three.
    """

    def __init__(self, shares: Floats, views: list[View], means: list[Floats]) -> None:
        self.shares, self.views, self.design = shares, views, np.vstack(means)
        self.whitener = block_diag(*(view.whitener for view in views))
        self.coverage = np.concatenate(
            [np.bincount(view.cells, shares, len(view.features)) @ view.answered for view in views]
        )

    def solve(self, index: int, codes: Ints, n_categories: int) -> tuple[Floats, bool]:
        """Also tell if the solution had to be made valid. Missing is -1 or `n_categories`."""
        codes = codes.astype(np.intp)
        codes[codes < 0] = n_categories
        sums, coverage = [], []
        for view in self.views:
            keys = view.cells * np.intp(n_categories + 1) + codes
            flat = np.bincount(keys, self.shares, len(view.features) * (n_categories + 1))
            mass = flat.reshape(len(view.features), -1)[:, :-1]
            sums.append(view.features.T @ mass)
            coverage.append(mass.sum(axis=1) @ view.answered * view.free_of(index))
        covered = np.concatenate(coverage)
        metric = self.whitener * np.sqrt(average(covered, self.coverage))
        moments = average(np.vstack(sums), covered[:, None])
        joint, _, rank, _ = np.linalg.lstsq(metric @ self.design, metric @ moments)
        probabilities, clipped = to_simplex(joint, moments[0])
        return probabilities, clipped or bool(rank < len(joint))


def to_simplex(masses: Floats, fallback: Floats) -> tuple[Floats, bool]:
    """Clip at zero and normalise each row, and tell whether that was more than rounding."""
    kept = np.maximum(masses, 0)
    totals = kept.sum(axis=-1, keepdims=True)
    rows = np.where(totals > 0, average(kept, totals), fallback)
    return rows, bool(masses.min() < -_ROUNDING or not totals.all())
