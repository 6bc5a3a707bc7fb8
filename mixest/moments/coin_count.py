"""A test of whether tosses come from more than a given number of coins."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial.legendre import legmul
from scipy.linalg import cho_factor, cho_solve
from scipy.special import ndtr

from mixest._input.parameters import check_integer
from mixest.moments.coins import MAX_COINS
from mixest.moments.legendre import LegendreBasis, product_moments
from mixest.moments.tosses import select_tosses


@dataclass(frozen=True)
class MoreCoinsResult:
    """The outcome of `more_coins_test`.

    Attributes
    ----------
    statistic : float
        About standard normal when there are exactly r coins, and large when there are more.
        Minus infinity when the moments do not even resolve r coins.
    pvalue : float
        One-sided.
    """

    statistic: float
    pvalue: float


def more_coins_test(
    successes: Any, trials: Any, n_components: int, *, sample_weight: Any = None
) -> MoreCoinsResult:
    """Test "at most r coins" against "more than r coins".

    There are at most r coins exactly when some monic polynomial q of degree r vanishes at all
    of them (Lemma 15 of the thesis). This is a z-test of E[q(bias)^2] = 0 for the q that
    minimises the estimate. The first r that it does not reject is a lower bound on the number
    of coins.

    Parameters
    ----------
    successes : array-like of shape (n_rows,)
    trials : int or array-like of shape (n_rows,)
        Rows with fewer than 2r trials are left out.
    n_components : int
        The number r of coins under the null hypothesis, at most `MAX_COINS`.
    sample_weight : array-like of shape (n_rows,), optional
        How many times each row was seen. The standard error depends on their total.

    Returns
    -------
    MoreCoinsResult

    Examples
    --------
    >>> seen = [205, 128, 77, 128, 205]
    >>> [more_coins_test(range(5), 4, r, sample_weight=seen).pvalue < 0.01 for r in (1, 2)]
    [True, False]
    """
    r = check_integer("n_components", n_components, 1, MAX_COINS)
    tosses = select_tosses(successes, trials, sample_weight, 2 * r, f"Testing n_components={r}")
    moments, estimates = LegendreBasis.covering(tosses, 2 * r).estimate(tosses)
    gram = product_moments(moments, r + 1)
    try:
        polynomial = np.append(cho_solve(cho_factor(gram[:r, :r]), -gram[:r, r]), 1)
    except np.linalg.LinAlgError:
        return MoreCoinsResult(-np.inf, 1.0)
    square = legmul(polynomial, polynomial)
    values = square @ estimates
    mean = square @ moments
    # The mean is stationary in q, so estimating q adds nothing to the first-order variance.
    variance = (tosses.shares * (values - mean) ** 2) @ (tosses.shares / tosses.copies)
    # Equal rows have no spread, and their rounding errors are no evidence.
    rounding = 1e-12 * np.abs(square) @ np.abs(estimates) @ tosses.shares
    statistic = float(mean / max(np.sqrt(variance), rounding))
    return MoreCoinsResult(statistic, float(ndtr(-statistic)))
