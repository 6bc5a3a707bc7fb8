"""How well the data determine a mash model's residual correlation."""

from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from scipy.optimize import brentq
from scipy.special import ndtri

from mixest._estimators.mash import MashRhoEM
from mixest._input.matrices import exchangeable
from mixest._input.parameters import check_integer, check_level
from mixest._input.weights import check_sample_weight
from mixest._optimize.parallel import single_threaded_blas
from mixest._optimize.progress import never
from mixest._types import Floats
from mixest.mash.study import read_study

_EDGE = 1e-6


@dataclass(frozen=True, repr=False, eq=False)
class RhoProfile:
    """A profile interval for rho, and the penalised log-likelihood at each of `rhos`."""

    rho: float
    lower: float
    upper: float
    standard_error: float
    level: float
    rhos: Floats
    objectives: Floats

    def __repr__(self) -> str:
        return (
            f"rho = {self.rho:.4f}, standard error {self.standard_error:.4f}, "
            f"{100 * self.level:g}% interval [{self.lower:.4f}, {self.upper:.4f}]"
        )


def rho_profile(
    model: Any, X: Any, sample_weight: Any = None, *, level: float = 0.95, n_points: int = 0
) -> RhoProfile:
    """Return the profile likelihood interval for a fitted `MashRhoEM`'s `rho_`.

    The weights are refitted at each rho; the patterns and the grid are held.

    Parameters
    ----------
    model : MashRhoEM
        With an estimated correlation, and two conditions or an exchangeable structure.
    X, sample_weight
        As given to `fit`.
    level : float, default=0.95
    n_points : int, default=0
        Also evaluate the profile at this many points around the interval, for a plot.

    Returns
    -------
    result
        With `rho`, `lower`, `upper`, the `standard_error` that the interval's width implies,
        and the curve as `rhos` and `objectives`.
    """
    if not isinstance(model, MashRhoEM):
        raise TypeError(f"rho_profile is for MashRhoEM; got {type(model).__name__}.")
    table, z = model._read(X), ndtri((1 + check_level(level)) / 2)
    if not hasattr(model, "rho_") or model.residual_correlation is not None:
        raise ValueError(
            "rho_profile needs one estimated correlation: residual_correlation=None, with two "
            "conditions or correlation_structure='exchangeable'."
        )
    weights = check_sample_weight(sample_weight, table.shape[0])
    study = read_study(table, weights, model.standard_errors, model.alpha, model.baseline)
    problem, size = model._problem(study, model.patterns_, never), study.effects.n_conditions
    start = np.append(model.weights_[0], model.grid_weights_)

    @cache
    def profile(rho: float) -> float:
        return study.unit * problem.best_weights(exchangeable(size, rho), start).objective

    def shortfall(rho: float) -> float:
        # The root of the fall is nearly linear in rho, so few evaluations find it.
        return float(np.sqrt(2 * max(profile(model.rho_) - profile(rho), 0)) - z)

    def end(limit: float) -> float:
        inner, share = model.rho_, float(2 / np.sqrt(4 + study.weights.sum()))
        while shortfall(outer := model.rho_ + share * (limit - model.rho_)) < 0:
            if share == 1:
                return limit
            inner, share = outer, min(3 * share, 1)
        return float(brentq(shortfall, inner, outer, xtol=1e-3 * abs(outer - inner)))

    limits = -1 / (size - 1) + _EDGE, 1 - _EDGE
    with single_threaded_blas():
        lower, upper = map(end, limits)
        around = np.clip([1.5 * lower - 0.5 * upper, 1.5 * upper - 0.5 * lower], *limits)
        rhos = np.linspace(around[0], around[1], check_integer("n_points", n_points, 0, 10_000))
        objectives = np.array([profile(rho) for rho in rhos])
    return RhoProfile(model.rho_, lower, upper, (upper - lower) / (2 * z), level, rhos, objectives)
