"""The likelihood of a cell table under a mixture, and its EM step.

Parameters are (k, 1 + n_cells): the class weight, then each cell's probability. The optimiser
moves *points*, the square roots of expected counts, so that any extrapolation is a valid model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixest._families.table import CellTable, Matrix
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats

_BLOCK_BYTES = 2**18
_FEWEST_BLOCK_ROWS = 256
# Keeps logs finite, and lets an emptied cell or class grow again.
LEAST_COUNT = 1e-14
LEAST_PROBABILITY = 1e-300


def log_joint_blocks(
    table: CellTable, log_parameters: Floats
) -> Iterator[tuple[slice, Matrix, Floats]]:
    """Yield rows, their features and log P(row, class), given (k, ..., 1 + n_cells) logs.

    Rows are the last axis of the result, which leaves out the rows' own constants.
    """
    slopes = log_parameters.reshape(-1, log_parameters.shape[-1]) @ table.expansion
    size = max(_BLOCK_BYTES // (len(slopes) * slopes.itemsize), _FEWEST_BLOCK_ROWS)
    # Each block costs a pass over the slopes, which sparse rows must be many enough to repay.
    size = max(size, 16 * slopes.shape[1] * table.n_rows // table.n_entries)
    for rows, features in table.blocks(size):
        log_joint = np.ascontiguousarray(slopes @ features)
        yield rows, features, log_joint.reshape(*log_parameters.shape[:-1], -1)


@dataclass(frozen=True)
class CellLikelihood:
    """The log-likelihood plus `smoothing` times the log of every cell probability.

    It leaves out the constants, such as binomial coefficients, that no parameter affects.
    """

    table: CellTable
    smoothing: float

    @cached_property
    def pseudo_counts(self) -> Floats:
        counts = np.full(len(self.table.cells.items), self.smoothing, self.table.expansion.dtype)
        counts[0] = 0
        return counts

    def parameters(self, points: Floats) -> Floats:
        return self.table.cells.normalize(np.maximum(points * points, LEAST_COUNT))

    def point(self, parameters: Floats) -> Floats:
        """Return a point that stands for the given weights and probabilities."""
        item_totals = np.maximum(self.table.cells.item_totals(self.table.totals), 1)
        counts = parameters * np.maximum(parameters[..., :1], 1e-8) * item_totals
        counts[..., 0] = parameters[..., 0] * item_totals[0]
        return np.sqrt(counts).astype(self.table.expansion.dtype)

    def expect(self, log_parameters: Floats) -> tuple[Floats, Floats]:
        """The E-step for a stack (n_starts, k, 1 + n_cells): log-likelihoods, expected counts."""
        n_starts, k, _ = log_parameters.shape
        log_likelihoods = np.zeros(n_starts)
        statistics = 0.0
        # With classes outermost, the softmax runs over long contiguous stretches.
        for rows, features, joint in log_joint_blocks(self.table, log_parameters.swapaxes(0, 1)):
            weights = self.table.weights[rows]
            sums, log_densities = softmax_in_place(joint)
            log_likelihoods += log_densities @ weights
            joint *= weights.astype(joint.dtype) / sums
            statistics += joint.reshape(k * n_starts, -1) @ features.T
        counts = np.maximum(statistics @ self.table.expansion.T, 0)
        return log_likelihoods, counts.reshape(k, n_starts, -1).swapaxes(0, 1)

    def step(self, points: Floats) -> tuple[Floats, Floats]:
        log_parameters = np.log(self.parameters(points))
        objectives, counts = self.expect(log_parameters)
        objectives += (log_parameters @ self.pseudo_counts).sum(axis=1)
        return objectives, np.sqrt(np.add(counts, self.pseudo_counts, order="C"))

    def objectives(self, parameters: Floats) -> Floats:
        """Score a stack of parameters, without the M-step's half of the work."""
        logs = np.log(np.maximum(parameters, LEAST_PROBABILITY)).astype(self.pseudo_counts.dtype)
        objectives = (logs @ self.pseudo_counts).sum(axis=1, dtype=np.float64)
        for rows, _, joint in log_joint_blocks(self.table, logs.swapaxes(0, 1)):
            objectives += softmax_in_place(joint)[1] @ self.table.weights[rows]
        return objectives
