"""Monomial moments, and Prony's method on them as the thesis states it (Algorithms 1 and 2)."""

from typing import Any

import numpy as np

from mixest._input.parameters import check_floats, check_integer, reject
from mixest._types import Floats
from mixest.moments.quadrature import split_atoms
from mixest.moments.tosses import check_histogram

# A solution that leaves the valid set by less than this has only been rounded.
ROUNDING = 1e-9


def check_moments(moments: Any, count: int, purpose: str) -> Floats:
    """Return the first `count` moments, scaled so that mu_0 is 1."""
    accepts = "a 1-D array of finite numbers mu_0, mu_1, ... with mu_0 > 0"
    values = check_floats("moments", moments, accepts)
    if values.ndim != 1 or not values.size or values[0] <= 0:
        reject("moments", accepts, moments)
    if len(values) < count:
        raise ValueError(
            f"{purpose} needs {count} moments, mu_0 to mu_{count - 1}; got {len(values)}."
        )
    # True moments lie in [0, 1]; the bound only keeps absurd ones from overflowing.
    bound = 1e12 * float(values[0])
    return np.clip(values[:count], -bound, bound) / values[0]


def power_moments(successes: Floats, trials: Floats | int, shares: Floats, order: int) -> Floats:
    """Average the unbiased estimates C(x, n) / C(m, n) of p^n, for n = 0..order."""
    moments = np.ones(order + 1)
    for n in range(order):
        shares = shares * (successes - n) / (trials - n)
        moments[n + 1] = shares.sum()
    return moments


def moments_from_histogram(counts: Any) -> Floats:
    """Estimate the moments of the coin bias, without bias, from a histogram of successes.

    Parameters
    ----------
    counts : array-like of shape (m + 1,)
        How often 0, 1, ..., m successes were seen in m trials; or the probabilities.

    Returns
    -------
    ndarray of shape (m + 1,)
        mu_0 = 1, mu_1, ..., mu_m.

    Examples
    --------
    >>> moments_from_histogram([1, 2, 1])
    array([1.  , 0.5 , 0.25])
    """
    histogram = check_histogram(counts)
    m = len(histogram) - 1
    return power_moments(np.arange(m + 1.0), m, histogram / histogram.sum(), m)


def hankel_matrix(moments: Any, size: int | None = None) -> Floats:
    """Return the matrix with mu_(i+j) in row i and column j.

    Parameters
    ----------
    moments : array-like of shape (n_moments,)
        mu_0, mu_1, ... They are divided by mu_0.
    size : int, optional
        The number of rows, which takes 2 * size - 1 moments. By default as many as fit.

    Returns
    -------
    ndarray of shape (size, size)
        For exact moments of k coins, positive semidefinite with rank min(k, size).

    Examples
    --------
    >>> hankel_matrix([1, 0.5, 0.3])
    array([[1. , 0.5],
           [0.5, 0.3]])
    """
    if size is None:
        size = max((np.size(moments) + 1) // 2, 1)
    index = np.arange(check_integer("size", size, 1))
    return check_moments(moments, 2 * size - 1, f"size={size}")[index[:, None] + index]


def rectify_weights(weights: Any) -> Floats:
    """Turn estimated weights into a distribution (Algorithm 2 of the thesis).

    Parameters
    ----------
    weights : array-like of shape (k,)
        At least one must be positive.

    Returns
    -------
    ndarray of shape (k,)
        Zero where the input is negative, and proportional to it elsewhere.

    Examples
    --------
    >>> rectify_weights([0.9, -0.2, 0.3])
    array([0.75, 0.  , 0.25])
    """
    accepts = "a 1-D array of finite numbers, at least one of them positive"
    positive = np.maximum(check_floats("weights", weights, accepts), 0)
    if positive.ndim != 1 or not positive.any():
        reject("weights", accepts, weights)
    return positive / positive.sum()


def condition_number(matrix: Floats, rank: int | None = None) -> float:
    """Return the largest singular value over the `rank`-th, by default over the smallest."""
    values = np.linalg.svdvals(matrix)[:rank]
    return float(values[0]) / float(values[-1]) if values[-1] > 0 else np.inf


def solve_by_kernel(moments: Floats, k: int) -> tuple[Floats, Floats, float, bool]:
    """Return atoms, weights, condition number and whether they were projected."""
    hankel = hankel_matrix(moments, k + 1)
    kernel = np.linalg.eigh(hankel).eigenvectors[:, 0]
    roots = np.roots(np.where(np.abs(kernel) > 1e-100, kernel, 0)[::-1])
    # A vanishing leading coefficient sends roots to infinity.
    roots = np.append(roots, np.full(k - len(roots), 2.0))
    atoms = np.clip(roots.real, 0, 1)
    # Projected roots can coincide, which would make the Vandermonde matrix singular.
    distinct = np.unique(atoms)
    vandermonde = np.vander(distinct, increasing=True).T
    solved = np.linalg.lstsq(vandermonde, moments[: len(distinct)])[0]
    weights = rectify_weights(solved) if solved.max() > 0 else np.ones_like(solved) / len(solved)
    moved = max(np.abs(atoms - roots).max(), np.abs(weights - solved).max())
    return *split_atoms(distinct, weights, k), condition_number(hankel, k), bool(moved > ROUNDING)
