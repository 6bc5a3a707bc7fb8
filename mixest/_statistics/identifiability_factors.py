"""Identifiability of binomials with uniform, multiplicative latent factors.

With x_i = ((1 - r_i) / (1 + r_i)) ** 2, the moments obey M_j / M_1 ** j = prod_i f_j(x_i), where
f_j(x) = sum_s C(j, 2s) x ** s. So l + 1 trials give l equations in the l ratios.
"""

from math import comb
from typing import Any

import numpy as np

from mixest._input.parameters import check_floats, check_integer, check_number, reject
from mixest._statistics.identifiability_jacobian import PRIME, modular_rank
from mixest._statistics.identifiability_model import TIE
from mixest._statistics.identifiability_report import IdentifiabilityReport, Verdict
from mixest._types import Floats

# Up to here the derivatives of log f_2, log f_3, ... form a Chebyshev system on [0, 1].
MOST_GLOBAL_FACTORS = 6
MAX_FACTORS = 64


def factor_identifiability(scale: float, ratios: Any, most_trials: int) -> IdentifiabilityReport:
    """Report on the model whose success probability is scale * prod(ratios ** u), u uniform.

    Parameters
    ----------
    scale : float
        The largest success probability.
    ratios : array-like of shape (n_factors,)
        What each factor multiplies it by, in [0, 1]. At most 64 factors.
    most_trials : int
        The most trials in any row.

    Returns
    -------
    IdentifiabilityReport
        The separation is the smallest gap among the ratios and 1. The singular value is that
        of the slopes of the first `n_factors` log moment ratios, scaled to unit length.

    Examples
    --------
    >>> [factor_identifiability(0.9, [0.3, 0.7], trials).status for trials in (2, 3)]
    ['not identifiable', 'identifiable']
    """
    scale = check_number("scale", scale, 0, 1)
    accepts = f"from 1 to {MAX_FACTORS} numbers in [0, 1]"
    values = check_floats("ratios", ratios, accepts)
    if values.ndim != 1 or not 1 <= len(values) <= MAX_FACTORS or (abs(values - 0.5) > 0.5).any():
        reject("ratios", accepts, ratios)
    trials = check_integer("most_trials", most_trials, 0)
    values.sort()
    spreads = ((1 - values) / (1 + values)) ** 2
    slopes = np.array(
        [
            [_slope(order, x) / _polynomial(order, x) for order in range(2, len(values) + 2)]
            for x in spreads.tolist()
        ]
    )
    status, condition, reason = _verdict(scale, values, spreads, trials)
    if values[-1] > 1 - TIE:
        reason += " A ratio is 1, so its factor has no effect: fewer factors fit as well."
    return IdentifiabilityReport(
        status,
        condition,
        reason,
        float(np.diff(values, append=1).min()),
        0.5 ** len(values),
        float(np.linalg.svdvals(slopes / np.linalg.norm(slopes, axis=1, keepdims=True))[-1]),
    )


def _polynomial(order: int, x: Any) -> Any:
    return sum(comb(order, 2 * power) * x**power for power in range(order // 2 + 1))


def _slope(order: int, x: Any) -> Any:
    powers = range(1, order // 2 + 1)
    return sum(comb(order, 2 * power) * power * x ** (power - 1) for power in powers)


def _verdict(scale: float, ratios: Floats, spreads: Floats, trials: int) -> Verdict:
    n_factors = len(ratios)
    facts = f"The longest row has {trials:,} trials"
    if trials <= n_factors:
        reason = f"{facts}, and {n_factors} factors need {n_factors + 1}."
        return "not identifiable", "trial count", reason
    if scale * trials <= TIE:
        return "not identifiable", "zero scale", "No trial succeeds, whatever the ratios are."
    if n_factors <= MOST_GLOBAL_FACTORS:
        reason = (
            f"{facts}. Up to {MOST_GLOBAL_FACTORS} factors, one more than their number suffice."
        )
        return "identifiable", "trial count", reason
    if trials >= 2 ** (n_factors + 1) - 1:
        reason = f"{facts}, which identify any mixture of 2 ** {n_factors} coins."
        return "identifiable", "trial count", reason
    unproved = f"Beyond {MOST_GLOBAL_FACTORS} factors, different ratios can share their moments"
    if np.diff(ratios).min() > TIE and _has_full_rank(spreads, min(trials, 2 * n_factors)):
        reason = f"{unproved}, but the Jacobian has full rank at the fit."
        return "locally identifiable", "Jacobian rank", reason
    return "undetermined", "Jacobian rank", f"{unproved}, and the Jacobian is singular at the fit."


def _has_full_rank(spreads: Floats, highest_order: int) -> bool:
    """Decide in exact arithmetic, as the Jacobian is too ill-conditioned for floating point."""
    residues = [
        top * pow(bottom, -1, PRIME) % PRIME
        for top, bottom in map(float.as_integer_ratio, spreads.tolist())
    ]
    jacobian = [
        [_slope(order, x) * pow(_polynomial(order, x), PRIME - 2, PRIME) % PRIME for x in residues]
        for order in range(2, highest_order + 1)
    ]
    return modular_rank(np.array(jacobian)) == len(spreads)
