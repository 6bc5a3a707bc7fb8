"""Coins whose bias is a product of hidden binary influences (Chapter 5 of the thesis).

The bias is p(u) = scale * prod(ratios ** u), with u uniform on {0, 1}^l. Write a factor's two
values as c (1 + d) and c (1 - d), and call x = d^2 its contrast. Then mu_n / mu_1^n is the product
over factors of f_n(x) = sum_s C(n, 2s) x^s, which is free of the scale.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.optimize import least_squares
from scipy.special import comb

from mixest._input.parameters import check_floats, check_integer, check_number, reject
from mixest._types import Floats
from mixest.moments.hankel import ROUNDING, check_moments, condition_number, power_moments
from mixest.moments.tosses import select_tosses

# The model has 2^l coins, and the conditioning of the moment equations is exponential in l too.
MAX_FACTORS = 8


@dataclass(frozen=True)
class FactorResult:
    """A model with l multiplicative factors.

    Attributes
    ----------
    scale : float
        The largest bias, in [0, 1].
    ratios : ndarray of shape (l,)
        What each factor multiplies the bias by when it is on; ascending in [0, 1].
    condition_number : float
        Of the Jacobian of the moment equations. It grows without bound as two ratios meet.
    projected : bool
        Whether no valid model was found with exactly these moments, so that this is the nearest.
    """

    scale: float
    ratios: Floats
    condition_number: float
    projected: bool


def factor_atoms(scale: float, ratios: Any) -> Floats:
    """Return the 2^l equally likely coin biases of a factor model.

    Parameters
    ----------
    scale : float
        In [0, 1].
    ratios : array-like of shape (l,)
        In [0, 1], at most `MAX_FACTORS` of them.

    Returns
    -------
    ndarray of shape (2 ** l,)
        Entry j is `scale` times the ratios whose bit is set in j.

    Examples
    --------
    >>> factor_atoms(0.8, [0.25, 0.5])
    array([0.8, 0.2, 0.4, 0.1])
    """
    atoms = np.array([check_number("scale", scale, 0, 1)])
    accepts = f"a 1-D array of at most {MAX_FACTORS} values in [0, 1]"
    values = check_floats("ratios", ratios, accepts)
    if values.ndim != 1 or len(values) > MAX_FACTORS or ((values < 0) | (values > 1)).any():
        reject("ratios", accepts, ratios)
    for ratio in values:
        atoms = np.concatenate([atoms, ratio * atoms])
    return atoms


def identify_factors(moments: Any, n_factors: int) -> FactorResult:
    """Find the l multiplicative factors that give the coin bias these moments.

    Parameters
    ----------
    moments : array-like of shape (n_moments,)
        mu_0, mu_1, ..., mu_(l+1). They are divided by mu_0, and any more are ignored.
    n_factors : int
        The number l of factors, at most `MAX_FACTORS`. The solution is unique for l <= 6.

    Returns
    -------
    FactorResult
        Always a valid model.

    Examples
    --------
    >>> result = identify_factors([1, 0.375, 0.2125, 0.14625], 2)
    >>> round(result.scale, 6), result.ratios
    (0.8, array([0.25, 0.5 ]))
    """
    n_factors = check_integer("n_factors", n_factors, 1, MAX_FACTORS)
    mu = check_moments(moments, n_factors + 2, f"n_factors={n_factors}")
    if mu[1] <= 0:
        return FactorResult(0.0, np.ones(n_factors), np.inf, projected=bool(mu[1:].any()))

    orders = np.arange(2, n_factors + 2)
    observed = np.log(np.maximum(mu[2:], np.finfo(float).tiny)) - orders * np.log(mu[1])
    # Rare successes can leave a high moment at zero, whose logarithm would swamp the others.
    equations = _Equations(np.clip(observed, 0, n_factors * (orders - 1) * np.log(2)))
    contrasts = equations.solve()
    ratios = np.sort((1 - np.sqrt(contrasts)) / (1 + np.sqrt(contrasts)))
    scale = float(mu[1] / np.prod((1 + ratios) / 2))
    misfit = np.abs(equations.log_terms(contrasts).sum(axis=1) - observed).max()
    return FactorResult(
        min(scale, 1.0),
        ratios,
        condition_number(equations.jacobian(contrasts)),
        # Near 1, a ratio and so the scale have only half the digits of the contrast.
        projected=bool(misfit > ROUNDING or scale > 1 + 1e-6),
    )


def identify_factors_from_counts(
    successes: Any, trials: Any, n_factors: int, *, sample_weight: Any = None
) -> FactorResult:
    """Find l multiplicative factors from rows of at least l + 1 trials.

    Parameters
    ----------
    successes : array-like of shape (n_rows,)
    trials : int or array-like of shape (n_rows,)
        Rows with fewer than l + 1 trials are left out, and longer rows count for more.
    n_factors : int
        The number l of factors, at most `MAX_FACTORS`.
    sample_weight : array-like of shape (n_rows,), optional
        How many times each row was seen, or its exact probability.

    Returns
    -------
    FactorResult
        Always a valid model.

    Examples
    --------
    >>> result = identify_factors_from_counts([0, 1, 2], 2, 1, sample_weight=[34, 32, 34])
    >>> round(result.scale, 6), result.ratios
    (0.8, array([0.25]))
    """
    order = check_integer("n_factors", n_factors, 1, MAX_FACTORS) + 1
    tosses = select_tosses(successes, trials, sample_weight, order, f"n_factors={n_factors}")
    moments = power_moments(tosses.successes, tosses.trials, tosses.shares, order)
    return identify_factors(moments, n_factors)


class _Equations:
    """The system sum_i log f_n(x_i) = target_n for n = 2..l+1, in the contrasts x."""

    def __init__(self, target: Floats) -> None:
        self.target = target
        self.orders = np.arange(2, len(target) + 2)
        self.exponents = np.arange(self.orders[-1] // 2 + 1)[:, None]
        self.coefficients = comb(self.orders[:, None], 2 * self.exponents.T)

    def log_terms(self, contrasts: Floats) -> Floats:
        return np.log1p(self.coefficients[:, 1:] @ contrasts ** self.exponents[1:])

    def jacobian(self, contrasts: Floats) -> Floats:
        powers = contrasts**self.exponents
        slopes = self.coefficients[:, 1:] @ (self.exponents[1:] * powers[:-1])
        return slopes / (self.coefficients @ powers)

    def solve(self) -> Floats:
        """Return a root in [0, 1]^l, or failing that the point that fits best."""
        # Starting values are distinct, since equal contrasts would stay equal.
        spread = ((np.arange(len(self.target)) + 0.5) / len(self.target)) ** 2
        start = spread * min(np.expm1(self.target[0] / len(spread)) / spread.mean(), 1)
        # The equations are nearly parallel. Made orthonormal, they lead straight to a root...
        sampled = self.log_terms(np.linspace(0, 1, 64) ** 2)
        metric = np.linalg.inv(np.linalg.qr(sampled.T, mode="r").T)
        # From 7 factors on the Jacobian changes sign, and a descent can stall at the fold.
        for power in (1,) if len(start) <= 6 else (1, 0.5, 2, 0.25, 4):
            root = self._descend(start**power, metric)
            if np.abs(self.log_terms(root).sum(axis=1) - self.target).max() < 1e-13:
                return root
        # ...but magnify noise, so without one they are weighed by their size instead.
        metric = np.diag(1 / comb(self.orders, 2))
        fits = [self._descend(point, metric) for point in (root, start)]
        return min(fits, key=lambda fit: float(np.sum(self._misfit(fit, metric) ** 2)))

    def _misfit(self, contrasts: Floats, metric: Floats) -> Floats:
        return metric @ (self.log_terms(contrasts).sum(axis=1) - self.target)

    def _descend(self, start: Floats, metric: Floats) -> Floats:
        return least_squares(
            lambda contrasts: self._misfit(contrasts, metric),
            start,
            lambda contrasts: metric @ self.jacobian(contrasts),
            bounds=(0, 1),
            xtol=1e-15,
            ftol=1e-10,
            gtol=None,
            max_nfev=300,
        ).x
