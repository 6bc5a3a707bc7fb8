"""Correlation matrices as the optimiser sees them: scoring steps, and the exact M-step."""

from collections.abc import Callable

import numpy as np
from scipy.special import ndtri

from mixest._input.matrices import LEAST_EIGENVALUE, exchangeable
from mixest._optimize.quasi_newton import quasi_newton
from mixest._types import Bools, Floats

type Scoring = Callable[[Floats, Floats], Floats]
"""Multiplies a gradient by the inverse information of one fully observed noise vector."""

_NULL_PASS_RATE = 0.8


def _unstructured(correlation: Floats, gradient: Floats) -> Floats:
    free = correlation @ gradient @ correlation
    # The multipliers that hold the diagonal at one.
    multipliers = np.linalg.solve(correlation**2, free.diagonal())
    step = free - (correlation * multipliers) @ correlation
    step = step + step.T
    np.fill_diagonal(step, 0)
    return step


def _exchangeable(correlation: Floats, gradient: Floats) -> Floats:
    pairs = 1 - np.eye(len(correlation))
    whitened = np.linalg.solve(correlation, pairs)
    return pairs * (2 * np.vdot(gradient, pairs) / np.vdot(whitened, whitened.T))


STRUCTURES: dict[str, Scoring] = {"unstructured": _unstructured, "exchangeable": _exchangeable}


def is_definite(correlation: Floats) -> bool:
    return bool(np.linalg.eigvalsh(correlation)[0] >= LEAST_EIGENVALUE)


def mean_correlation(correlation: Floats) -> float:
    return float(correlation[np.triu_indices(len(correlation), 1)].mean())


def best_correlation(moment: Floats, start: Floats, scoring: Scoring) -> Floats:
    """The M-step: maximise -log|V| - trace(V^-1 moment) over correlation matrices V.

    Rescaling `moment` to a unit diagonal does not do this, and can lower the likelihood.
    """

    def evaluate(correlation: Floats) -> tuple[float, Floats]:
        if not is_definite(correlation):
            return -np.inf, moment
        inverse = np.linalg.inv(correlation)
        objective = -np.linalg.slogdet(correlation).logabsdet - np.vdot(inverse, moment)
        return objective / 2, (inverse @ moment @ inverse - inverse) / 2

    return quasi_newton(evaluate, scoring, start, tol=1e-14, max_iter=200).point


def z_scores(estimates: Floats, errors: Floats) -> Floats:
    return np.divide(estimates, errors, out=np.zeros_like(estimates), where=errors > 0)


def looks_null(z: Floats) -> Bools:
    """Rows inside the cube that holds most null rows, however many conditions there are."""
    threshold = ndtri((1 + _NULL_PASS_RATE ** (1 / z.shape[1])) / 2)
    return np.abs(z).max(axis=1) < threshold


def pairwise_correlation(z: Floats, observed: Bools, weights: Floats, fewest_rows: int) -> Floats:
    """Centred correlations, each over the rows that hold both conditions; 0 if they are few."""
    present = observed * weights[:, None]
    counts = present.T @ observed
    divisors = np.maximum(counts, 1e-300)
    sums = (z * present).T @ observed
    products = (z * present).T @ z - sums * sums.T / divisors
    squares = np.maximum((z**2 * present).T @ observed - sums**2 / divisors, 0)
    spreads = np.sqrt(squares * squares.T)
    usable = (spreads > 1e-12 * divisors) & (counts >= fewest_rows)
    correlation = np.divide(products, spreads, out=np.zeros_like(products), where=usable)
    np.fill_diagonal(correlation, 1)
    return correlation


def nearby_correlation(matrix: Floats, least_eigenvalue: float) -> Floats:
    """Shrink a symmetric matrix with a unit diagonal toward the identity until it is definite."""
    lowest = np.linalg.eigvalsh(matrix)[0]
    kept = 1.0 if lowest >= least_eigenvalue else (1 - least_eigenvalue) / (1 - lowest)
    return np.where(np.eye(len(matrix), dtype=bool), 1, kept * matrix)


def random_correlation(size: int, rng: np.random.Generator) -> Floats:
    draws = rng.standard_normal((size, 2 * size + 1))
    return nearby_correlation(np.corrcoef(draws), 0.05)


def with_structure(correlation: Floats, structure: str) -> Floats:
    if structure == "exchangeable":
        return exchangeable(len(correlation), mean_correlation(correlation))
    return correlation
