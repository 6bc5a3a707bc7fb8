"""Coins whose bias is a product of hidden binary influences (Chapter 5 of the thesis).

The bias is p(u) = scale * prod(ratios ** u), with u uniform on {0, 1}^l.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.parameters import check_floats, check_integer, check_number, reject
from mixest._types import Floats
from mixest.moments.contrasts import ContrastEquations
from mixest.moments.hankel import check_moments, condition_number, power_moments
from mixest.moments.tosses import select_tosses

# The model has 2^l coins, and the conditioning of the moment equations is exponential in l too.
MAX_FACTORS = 8
# Ratios that are equal, or at 1, are double roots, and keep only half of the digits.
_ROUNDING = 1e-6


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

    equations = ContrastEquations(n_factors)
    orders = equations.orders
    observed = np.log(np.maximum(mu[2:], np.finfo(float).tiny)) - orders * np.log(mu[1])
    # Rare successes can leave a high moment at zero, whose logarithm would swamp the others.
    contrasts = equations.solve(np.clip(observed, 0, n_factors * (orders - 1) * np.log(2)))
    ratios = np.sort((1 - np.sqrt(contrasts)) / (1 + np.sqrt(contrasts)))
    scale = float(mu[1] / np.prod((1 + ratios) / 2))
    misfit = np.abs(equations.evaluate(contrasts) - observed).max()
    return FactorResult(
        min(scale, 1.0),
        ratios,
        condition_number(equations.jacobian(contrasts)),
        projected=bool(max(misfit, scale - 1) > _ROUNDING),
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
