"""Mixture weights over fixed components, with a certificate of optimality."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import nnls

from mixest._optimize.progress import Checkpoint, never
from mixest._types import Floats, Ints

_WARM_UP_STEPS = 4
_LARGEST_DENSITY_FALL = 0.9
_RIDGE = 1e-11
_BLOCK_CELLS = 2**20
# Far below any density that a row can have at the optimum, yet safe to divide by.
_LEAST_DENSITY = 1e-100


@dataclass(frozen=True)
class SimplexSolution:
    """No weights score more than `objective + gap`."""

    weights: Floats
    objective: float
    gap: float
    trace: Floats
    converged: bool


@dataclass(frozen=True)
class WeightsProblem:
    """Maximise `row_weights @ log(weights @ likelihoods) + pseudo_counts @ log(weights)`.

    `likelihoods` is (n_components, n_rows), each column scaled to a maximum near one. Similar
    components should be neighbours, as along a grid.
    """

    likelihoods: Floats
    row_weights: Floats
    pseudo_counts: Floats

    @property
    def total(self) -> float:
        return float(self.row_weights.sum() + self.pseudo_counts.sum())

    def densities(self, weights: Floats) -> Floats:
        support = np.flatnonzero(weights)
        if 4 * len(support) > len(weights):
            return np.maximum(weights @ self.likelihoods, _LEAST_DENSITY)
        return np.maximum(weights[support] @ self.likelihoods[support], _LEAST_DENSITY)

    def objective(self, weights: Floats, densities: Floats) -> float:
        penalised = self.pseudo_counts > 0
        penalty = self.pseudo_counts[penalised] @ np.log(weights[penalised])
        return float(self.row_weights @ np.log(densities) + penalty)

    def gradient(self, weights: Floats, densities: Floats) -> Floats:
        from_rows = self.likelihoods @ (self.row_weights / densities)
        return from_rows + self.pseudo_counts / np.maximum(weights, _LEAST_DENSITY)

    def em_update(self, weights: Floats, densities: Floats) -> Floats:
        counts = weights * self.gradient(weights, densities)
        return counts / counts.sum()


def solve_weights(
    problem: WeightsProblem,
    start: Floats | None = None,
    *,
    tol: float,
    max_iter: int = 200,
    stop: Checkpoint = never,
) -> SimplexSolution:
    """Take Newton steps on a working set until the duality gap is below `tol`."""
    total = problem.total
    threshold = max(tol, 1e-11 * total)
    weights = _warm_up(problem, start)
    densities = problem.densities(weights)
    trace = [problem.objective(weights, densities)]
    while True:
        gradient = problem.gradient(weights, densities)
        # By Jensen's inequality, no weights can gain more than this.
        gap = max(total * float(np.log(gradient.max() / total)), 0.0)
        if gap <= threshold or len(trace) > max_iter or stop():
            return SimplexSolution(weights, trace[-1], gap, np.array(trace), gap <= threshold)
        working = _working_set(weights, gradient, total)
        change = np.zeros_like(weights)
        change[working] = _newton_change(problem, working, weights, densities, gradient)
        weights = weights + _step_length(problem, working, weights, densities, change) * change
        weights = np.maximum(weights, 0) / weights.sum()
        densities = problem.densities(weights)
        # The line search has shown a gain, more finely than this sum can.
        trace.append(max(problem.objective(weights, densities), trace[-1]))


def _warm_up(problem: WeightsProblem, start: Floats | None) -> Floats:
    """Return sparse weights under which every row and every penalised component has a share."""
    likelihoods, row_weights = problem.likelihoods, problem.row_weights
    if start is None:
        counts = problem.pseudo_counts.copy()
        uncovered = np.arange(len(row_weights))
    else:
        counts = np.maximum(start * problem.total, problem.pseudo_counts)
        uncovered = np.flatnonzero(problem.densities(start) * problem.total < 1e-3 * row_weights)
    for rows in np.array_split(uncovered, 1 + len(uncovered) * len(counts) // _BLOCK_CELLS):
        best = likelihoods.take(rows, axis=1).argmax(axis=0)
        counts += np.bincount(best, row_weights[rows], len(counts))
    weights = counts / counts.sum()
    for _ in range(_WARM_UP_STEPS if start is None else 0):
        weights = problem.em_update(weights, problem.densities(weights))
    return weights


def _working_set(weights: Floats, gradient: Floats, total: float) -> Ints:
    padded = np.pad(gradient, 1, constant_values=-np.inf)
    peaks = (gradient > total) & (gradient >= padded[:-2]) & (gradient >= padded[2:])
    return np.flatnonzero(peaks | (weights > 0))


def _newton_change(
    problem: WeightsProblem, working: Ints, weights: Floats, densities: Floats, gradient: Floats
) -> Floats:
    """Solve the quadratic model under non-negativity; the sum enters by its known multiplier."""
    current = weights[working]
    curvature = np.diag(problem.pseudo_counts[working] / np.maximum(current, _LEAST_DENSITY) ** 2)
    row_scales = np.sqrt(problem.row_weights) / densities
    block = max(_BLOCK_CELLS // len(working), 1)
    for first in range(0, len(densities), block):
        scaled = problem.likelihoods[working, first : first + block]
        scaled *= row_scales[first : first + block]
        curvature += scaled @ scaled.T
    scales = np.sqrt(curvature.diagonal()) + 1e-6 * np.sqrt(problem.total)
    root = cholesky(curvature / np.outer(scales, scales) + _RIDGE * np.eye(len(working)))
    slope = (gradient[working] - problem.total) / scales
    target = root @ (current * scales) + solve_triangular(root, slope, trans="T")
    solution, _ = nnls(root, target, maxiter=50 * len(working))
    return solution / scales - current


def _step_length(
    problem: WeightsProblem, working: Ints, weights: Floats, densities: Floats, change: Floats
) -> float:
    penalised = problem.pseudo_counts > 0
    relative = np.append(
        change[working] @ problem.likelihoods[working] / densities,
        change[penalised] / weights[penalised],
    )
    counts = np.append(problem.row_weights, problem.pseudo_counts[penalised])
    # The quadratic model is blind to a row whose density collapses, and recovery is slow.
    length = _LARGEST_DENSITY_FALL / max(-relative.min(), _LARGEST_DENSITY_FALL)
    cost = problem.total * change.sum()
    rounding = 1e-15 * problem.total
    while counts @ np.log1p(length * relative) < length * cost - rounding:
        length /= 2
    return float(length)
