"""From the class means of the anchors to every column (lines 23-24 of Algorithm 3)."""

from collections.abc import Iterator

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


def recover_columns(
    answers: Ints,
    shares: Floats,
    marginals: dict[int, Floats],
    views: list[View],
    means: list[Floats],
) -> tuple[list[Floats], bool]:
    """Return the category probabilities of the columns in `marginals`, and if any was invalid.

    For a feature f that leaves a column out, E[f * (answer == c)] is linear in the joint
    probabilities of c and the class. The thesis solves this on one view; we use all three.
    """
    cells = [
        find_cells(
            view.columns,
            [
                column.level_of[answers[:, member]]
                for member, column in zip(view.members, view.columns, strict=True)
            ],
        ).astype(np.intp)
        for view in views
    ]
    design = np.vstack(means)
    whitener = block_diag(*(view.whitener for view in views))
    overall = np.concatenate(
        [
            np.bincount(cell, shares, len(view.features)) @ view.answered
            for view, cell in zip(views, cells, strict=True)
        ]
    )
    probabilities, projected = [], False
    for index, codes in enumerate(contiguous_columns(answers)):
        if index not in marginals:
            continue
        marginal = marginals[index]
        offsets = codes.astype(np.intp) + 1
        sums, coverage = [], []
        for view, cell in zip(views, cells, strict=True):
            n_cells = len(view.features)
            mass = np.bincount(offsets * n_cells + cell, shares, (len(marginal) + 1) * n_cells)
            mass = mass.reshape(-1, n_cells)[1:]
            sums.append((mass @ view.features).T)
            usable = 1 - view.involves(index) if index in view.members else 1
            coverage.append(mass.sum(axis=0) @ view.answered * usable)
        covered = np.concatenate(coverage)
        metric = whitener * np.sqrt(average(covered, overall))
        moments = average(np.vstack(sums), covered[:, None])
        joint, _, rank, _ = np.linalg.lstsq(metric @ design, metric @ moments)
        table, clipped = to_simplex(joint, marginal)
        probabilities.append(table)
        projected |= clipped or bool(rank < len(joint))
    return probabilities, projected


def to_simplex(masses: Floats, fallback: Floats) -> tuple[Floats, bool]:
    """Clip at zero and normalise each row, and tell whether that was more than rounding."""
    kept = np.maximum(masses, 0)
    totals = kept.sum(axis=-1, keepdims=True)
    rows = np.where(totals > 0, average(kept, totals), fallback)
    return rows, bool(masses.min() < -_ROUNDING or not totals.all())
