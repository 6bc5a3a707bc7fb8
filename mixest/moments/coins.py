"""Prony's method: the k coins behind given moments or tosses (Chapter 2 of the thesis)."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.linalg import eigh, solve_triangular
from scipy.optimize import nnls

from mixest._input.parameters import check_choice, check_integer
from mixest._types import Floats
from mixest.moments.hankel import ROUNDING, check_moments, condition_number, solve_by_kernel
from mixest.moments.legendre import (
    LegendreBasis,
    power_coefficients,
    product_moments,
    times_argument,
)
from mixest.moments.quadrature import gauss_quadrature, split_atoms
from mixest.moments.tosses import check_histogram, select_tosses

__all__ = [
    "MAX_COINS",
    "PronyResult",
    "gauss_quadrature",
    "prony",
    "prony_from_counts",
    "prony_from_histogram",
]

# Rounding errors grow exponentially in k, and have swamped the answer well before this.
MAX_COINS = 50
_GRID_SIZE = 501


@dataclass(frozen=True)
class PronyResult:
    """A mixture of k coins.

    Attributes
    ----------
    atoms : ndarray of shape (k,)
        The biases, ascending in [0, 1]. When fewer than k coins explain the moments, one may
        be repeated, with its weight shared.
    weights : ndarray of shape (k,)
        Non-negative, with sum 1.
    condition_number : float
        Of the moment matrix that was decomposed. It grows as coins merge or lose weight.
    projected : bool
        Whether the solution had to be moved to make it a valid model.
    """

    atoms: Floats
    weights: Floats
    condition_number: float
    projected: bool


def prony(moments: Any, n_components: int, *, route: str = "stable") -> PronyResult:
    """Find the k coins that have the given moments.

    Parameters
    ----------
    moments : array-like of shape (n_moments,)
        mu_0, mu_1, ..., where mu_n is the mean n-th power of the bias. They are divided by
        mu_0, and any beyond those that the route needs are ignored.
    n_components : int
        The number k of coins, at most `MAX_COINS`.
    route : {"stable", "kernel"}, default="stable"
        "stable" solves a symmetric eigenproblem on 2k moments. If no mixture has them, it uses
        the nearest moments that one has. "kernel" is Algorithms 1 and 2 of the thesis, on
        2k + 1 moments: the roots of the Hankel matrix's kernel, clipped to [0, 1].

    Returns
    -------
    PronyResult
        Always a valid model.

    See Also
    --------
    prony_from_histogram : Reaches twice the k, as it never rounds monomial moments.

    Examples
    --------
    >>> result = prony([1, 0.5, 0.34, 0.26], 2)
    >>> result.atoms, result.weights, result.projected
    (array([0.2, 0.8]), array([0.5, 0.5]), False)
    """
    k = check_integer("n_components", n_components, 1, MAX_COINS)
    check_choice("route", route, ("stable", "kernel"))
    purpose = f"n_components={k} with route={route!r}"
    if route == "kernel":
        return PronyResult(*solve_by_kernel(check_moments(moments, 2 * k + 1, purpose), k))
    powers = check_moments(moments, 2 * k, purpose)
    to_powers = power_coefficients(2 * k - 1)
    legendre = solve_triangular(to_powers, powers, lower=True)
    return _solve(legendre, LegendreBasis(2 * k - 1), to_powers, powers)


def prony_from_histogram(counts: Any, n_components: int) -> PronyResult:
    """Find k coins from a histogram of successes in m >= 2k - 1 trials.

    Parameters
    ----------
    counts : array-like of shape (m + 1,)
        How often 0, 1, ..., m successes were seen; or their exact probabilities.
    n_components : int
        The number k of coins, at most `MAX_COINS`.

    Returns
    -------
    PronyResult
        Always a valid model.

    Examples
    --------
    >>> prony_from_histogram([26, 24, 24, 26], 2).atoms
    array([0.2, 0.8])
    """
    histogram = check_histogram(counts)
    m = len(histogram) - 1
    return prony_from_counts(np.arange(m + 1), m, n_components, sample_weight=histogram)


def prony_from_counts(
    successes: Any, trials: Any, n_components: int, *, sample_weight: Any = None
) -> PronyResult:
    """Find k coins from rows whose numbers of trials may differ.

    Parameters
    ----------
    successes : array-like of shape (n_rows,)
    trials : int or array-like of shape (n_rows,)
        Rows with fewer than 2k - 1 trials are left out, and longer rows count for more. So the
        number of trials must not depend on the coin.
    n_components : int
        The number k of coins, at most `MAX_COINS`.
    sample_weight : array-like of shape (n_rows,), optional
        How many times each row was seen.

    Returns
    -------
    PronyResult
        Always a valid model.

    Examples
    --------
    >>> prony_from_counts([1000, 2000, 9000], [10**9, 2 * 10**9, 10**9], 2).weights.round(2)
    array([0.67, 0.33])
    """
    k = check_integer("n_components", n_components, 1, MAX_COINS)
    tosses = select_tosses(successes, trials, sample_weight, 2 * k - 1, f"n_components={k}")
    basis = LegendreBasis.covering(tosses, 2 * k - 1)
    moments, estimates = basis.estimate(tosses)
    # High orders are far noisier than low ones, and must not dominate a projection.
    precision = 1 / np.sqrt(estimates**2 @ tosses.shares + 1e-6)
    return _solve(moments, basis, np.diag(precision), precision * moments)


def _solve(moments: Floats, basis: LegendreBasis, metric: Floats, target: Floats) -> PronyResult:
    """Solve for Legendre moments. A model's misfit is `metric @ its moments - target`."""
    k = len(moments) // 2
    products = product_moments(moments, k)
    norms = np.sqrt(2 * np.arange(k) + 1)
    gram = products[:, :k] * np.outer(norms, norms)
    shifted = times_argument(products) * np.outer(norms, norms)
    condition = condition_number(gram)

    # Exact moments of fewer than k coins are valid too, but make the full pencil singular.
    for rank in range(k, 0, -1):
        try:
            nodes, vectors = eigh(shifted[:rank, :rank], gram[:rank, :rank])
        except np.linalg.LinAlgError:
            continue
        roots = basis.centre + basis.radius * nodes
        atoms, weights = np.clip(roots, 0, 1), (gram[0, :rank] @ vectors) ** 2
        weights /= weights.sum()
        if (rank == k and np.abs(atoms - roots).max() <= ROUNDING * basis.radius) or (
            np.abs(nodes).max() < 2
            and np.abs(metric @ basis.evaluate(atoms) @ weights - target).max() < 1e-12
        ):
            return PronyResult(*split_atoms(atoms, weights, k), condition, projected=False)

    grid = basis.low + 2 * basis.radius * np.sin(np.linspace(0, np.pi / 2, _GRID_SIZE)) ** 2
    masses = _nearest_mixture(metric @ basis.evaluate(grid) - target[:, None])
    return PronyResult(*gauss_quadrature(grid.clip(0, 1), masses, k), condition, projected=True)


def _nearest_mixture(misfits: Floats) -> Floats:
    """Return the convex combination of the columns that has the least norm."""
    # The norm is homogeneous, so a soft constraint on the total changes only the scale.
    system = np.vstack([misfits / np.abs(misfits).max(), np.ones(misfits.shape[1])])
    masses = nnls(system, np.eye(len(system))[-1], maxiter=100 * _GRID_SIZE)[0]
    return masses / masses.sum()
