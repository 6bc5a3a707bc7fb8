"""The likelihood of a cell table under a mixture, and its EM step.

Parameters are (k, 1 + n_cells): the class weight, then each cell's probability. If the table
has covariates, their coefficients follow. The optimiser moves *points*, the square roots of
expected counts, so that any extrapolation is a valid model.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixest._families.derivatives import Derivatives, derivatives, newton_cost
from mixest._families.table import CellTable, Matrix
from mixest._optimize.newton import Quadratic
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats

_BLOCK_BYTES = 2**18
_FEWEST_BLOCK_ROWS = 256
# Keeps logs finite, and lets an emptied cell or class grow again.
LEAST_COUNT = 1e-14
LEAST_PROBABILITY = 1e-300


def safe_log(values: Floats) -> Floats:
    return np.log(np.maximum(values, LEAST_PROBABILITY))


def log_joint_blocks(
    table: CellTable, logs: Floats, coefficients: Floats | None = None
) -> Iterator[tuple[slice, Matrix, Floats]]:
    """Yield rows, their features and log P(row, class), given (k, ..., 1 + n_cells) logs.

    Rows are the last axis of the result, which leaves out the rows' own constants.
    """
    slopes = logs.reshape(-1, logs.shape[-1]) @ table.expansion
    size = max(_BLOCK_BYTES // (len(slopes) * slopes.itemsize), _FEWEST_BLOCK_ROWS)
    # Each block costs a pass over the slopes, which sparse rows must be many enough to repay.
    size = max(size, 16 * slopes.shape[1] * table.n_rows // table.n_entries)
    for rows, features in table.blocks(size):
        log_joint = np.ascontiguousarray(slopes @ features).reshape(*logs.shape[:-1], -1)
        if coefficients is not None and table.covariates is not None:
            odds = coefficients @ table.covariates[:, rows]
            log_joint += odds
            odds += logs[..., :1]
            log_joint -= softmax_in_place(odds)[1]
        yield rows, features, log_joint


@dataclass(frozen=True)
class CellLikelihood:
    """The log-likelihood plus `smoothing` times the log of every cell probability.

    It leaves out the constants, such as binomial coefficients, that no parameter affects.
    Methods take stacks: the first axis ranges over starts.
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
        """Return points that stand for the given weights and probabilities."""
        item_totals = self.table.item_totals
        counts = parameters * np.maximum(parameters[..., :1], 1e-8) * item_totals
        counts[..., 0] = parameters[..., 0] * item_totals[0]
        return np.sqrt(counts).astype(self.table.expansion.dtype)

    def smoothed(self, parameters: Floats) -> Floats:
        """Add the pseudo-counts to the counts that the parameters imply."""
        return self.parameters(np.sqrt(self.point(parameters) ** 2 + self.pseudo_counts))

    def _posteriors(
        self, logs: Floats, coefficients: Floats | None
    ) -> Iterator[tuple[slice, Matrix, Floats, Floats]]:
        """Yield rows, features, log-likelihoods, and weighted posteriors (k, n_starts, n_rows)."""
        # With classes outermost, the softmax runs over long contiguous stretches.
        by_class = None if coefficients is None else coefficients.swapaxes(0, 1)
        for rows, features, joint in log_joint_blocks(self.table, logs.swapaxes(0, 1), by_class):
            weights = self.table.weights[rows]
            sums, log_densities = softmax_in_place(joint)
            joint *= weights.astype(joint.dtype) / sums
            yield rows, features, log_densities @ weights, joint

    def expect(
        self, logs: Floats, coefficients: Floats | None = None
    ) -> tuple[Floats, Floats, Floats | float]:
        """The E-step: objectives, expected counts, and each class's sums of the covariates."""
        n_starts, k, _ = logs.shape
        objectives = (logs @ self.pseudo_counts).sum(axis=1, dtype=np.float64)
        statistics: Matrix = 0.0
        covariate_sums: Matrix = 0.0
        for rows, features, log_likelihoods, posteriors in self._posteriors(logs, coefficients):
            objectives += log_likelihoods
            statistics += posteriors.reshape(k * n_starts, -1) @ features.T
            if coefficients is not None and self.table.covariates is not None:
                covariate_sums += posteriors.swapaxes(0, 1) @ self.table.covariates[:, rows].T
        counts = np.maximum(statistics @ self.table.expansion.T, 0) + self.pseudo_counts
        return objectives, counts.reshape(k, n_starts, -1).swapaxes(0, 1), covariate_sums

    def step(self, points: Floats) -> tuple[Floats, Floats]:
        objectives, counts, _ = self.expect(np.log(self.parameters(points)))
        return objectives, np.sqrt(counts, order="C")

    def penalties(self, parameters: Floats) -> Floats:
        """What the objective adds to the log-likelihood."""
        return self.smoothing * safe_log(parameters[..., 1 : len(self.pseudo_counts)]).sum(
            axis=(1, 2)
        )

    def objectives(self, parameters: Floats) -> Floats:
        """Score parameters, without the M-step's half of the work."""
        shares, coefficients = np.split(parameters, [len(self.pseudo_counts)], axis=-1)
        logs = safe_log(shares).astype(self.pseudo_counts.dtype)
        blocks = self._posteriors(logs, coefficients.astype(logs.dtype))
        return self.penalties(parameters) + sum(block[2] for block in blocks)

    def newton_cost(self, point: Floats) -> float:
        return newton_cost(self.table, len(point))

    def expand(self, point: Floats) -> Quadratic:
        """Return the objective's expansion in one point's own square-root coordinates.

        There a probability of zero is an ordinary stationary point, which log-odds never reach.
        """
        local = derivatives(self.table, self.parameters(point), self.smoothing)
        centre = np.sqrt(np.maximum(point * point, LEAST_COUNT))
        inverse = 1 / centre.ravel()[local.free]
        return in_coordinates(local, centre, inverse, -(inverse**2) / 2)


def in_coordinates(local: Derivatives, centre: Floats, slopes: Floats, bends: Floats) -> Quadratic:
    """Change variables, given each parameter's first and second derivative in its coordinate.

    A unit step in a coordinate moves the point by a half, which gives EM a curvature of one.
    """
    curvature = local.information * np.outer(slopes, slopes)
    curvature[np.diag_indices_from(curvature)] -= local.gradient * bends

    def move(shift: Floats) -> Floats:
        moved = centre.copy()
        moved.flat[local.free] += shift / 2
        return moved

    return Quadratic(local.gradient * slopes, curvature, move)
