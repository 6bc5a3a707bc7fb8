"""Standard errors and intervals for a fitted discrete model."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, field
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import linear_sum_assignment
from sklearn.utils import Bunch

from mixest._display import ShownAsTable, TextTable
from mixest._estimators.discrete import DiscreteMixture
from mixest._estimators.factors import FactorBinomialMixture
from mixest._estimators.free import FreeMixture
from mixest._estimators.summary import Estimates
from mixest._input.parameters import check_choice, check_level
from mixest._optimize.parallel import single_threaded_blas
from mixest._statistics.uncertainty import METHODS, Spread, class_spread, factor_spread
from mixest._types import Floats, Seed
from mixest._warn import warn
from mixest.exceptions import IdentifiabilityWarning
from mixest.inference._evidence import Evidence, gather_evidence
from mixest.inference._replicates import run_replicates

_AT_AN_END = 1e-3


@dataclass(frozen=True, repr=False, eq=False)
class Uncertainty(ShownAsTable):
    """Standard errors, each shaped like the fitted attribute of its name, and intervals.

    An estimate on the boundary has a NaN error and a one-sided interval. One that the data do not
    determine has an infinite error.

    Attributes
    ----------
    weights, probabilities, coef, intercept, scale, ratios
        The standard errors. Those that the model lacks are None.
    lower, upper, on_boundary : Bunch
        The intervals' ends and the boundary marks, under the same names.
    odds_ratios : Bunch or None
        With covariates: `estimate`, `lower` and `upper`, per unit and against the first class.
    level : float
    method : str
    """

    lower: Bunch
    upper: Bunch
    on_boundary: Bunch
    level: float
    method: str
    shown: TextTable = field(repr=False)
    odds_ratios: Bunch | None = None
    weights: Any = None
    probabilities: Any = None
    coef: Any = None
    intercept: Any = None
    scale: Any = None
    ratios: Any = None

    def _table(self) -> TextTable:
        return self.shown


def standard_errors(
    model: Any, X: Any, sample_weight: Any = None, *, method: str = "observed", level: float = 0.95
) -> Uncertainty:
    """Return standard errors and intervals for a model fitted to `X`.

    Intervals for probabilities are built on the log-odds scale, so they stay in [0, 1].

    Parameters
    ----------
    model : a fitted discrete estimator
    X, sample_weight
        As given to `fit`.
    method : {"observed", "outer", "sandwich"}, default="observed"
        The observed information; the outer product of the scores, which poLCA uses; or the
        sandwich of both, which holds when the model is wrong.
    level : float, default=0.95

    Returns
    -------
    Uncertainty
    """
    check_choice("method", method, METHODS)
    level, table = check_level(level), gather_evidence(model, X, sample_weight).table
    if model.method != "em":
        raise ValueError(
            f"These errors are for maximum likelihood, not method={model.method!r}. "
            "Use bootstrap_intervals."
        )
    estimates = model._estimates()
    with single_threaded_blas():
        if isinstance(model, FactorBinomialMixture):
            spread = factor_spread(table, estimates.values[0], method, level)
        else:
            modelled = estimates.values[:, estimates.modelled]
            spread = class_spread(
                table,
                model._parameters(),
                modelled,
                estimates.to_units,
                model.smoothing,
                method,
                level,
            )
    if np.isinf(spread.errors).any():
        warn(
            "The likelihood is flat in some direction, so some standard errors are infinite. "
            "See mixest.inference.identifiability.",
            IdentifiabilityWarning,
        )
    # A label that nobody gave is outside the model.
    wide = [np.full(estimates.values.shape, blank) for blank in (np.nan, 0.0, np.nan, True)]
    for whole, part in zip(wide, astuple(spread), strict=True):
        whole[:, estimates.modelled] = part
    return _report(model, estimates, Spread(*wide), level, method)


def bootstrap_intervals(
    model: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    n_replicates: int = 200,
    level: float = 0.95,
    random_state: Seed = None,
    n_jobs: int | None = None,
    callbacks: Sequence[Any] = (),
) -> Uncertainty:
    """Return percentile intervals and standard errors from refits to resampled rows.

    Each refit's classes are matched to the model's by optimal assignment.

    Parameters
    ----------
    model : a fitted discrete estimator
    X, sample_weight
        As given to `fit`.
    n_replicates : int, default=200
    level : float, default=0.95
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        It does not change the result.
    callbacks : sequence of scikit-learn callbacks
        Told of each replicate. One that asks to stop ends the bootstrap early.

    Returns
    -------
    Uncertainty
    """
    level, evidence = check_level(level), gather_evidence(model, X, sample_weight)
    if evidence.table.weights.sum() < 2:
        raise ValueError("sample_weight counts rows, and sums to fewer than two to resample.")
    estimates = model._estimates()
    draws = run_replicates(partial(_refit, evidence), n_replicates, random_state, n_jobs, callbacks)
    lower, upper = np.quantile(draws, [(1 - level) / 2, (1 + level) / 2], axis=0)
    # Resampling cannot move a probability that no row supports.
    at_an_end = np.minimum(upper, 1 - lower) < _AT_AN_END
    on_boundary = at_an_end & ~estimates.is_coefficient
    errors = np.where(on_boundary, np.nan, draws.std(axis=0, ddof=min(len(draws) - 1, 1)))
    return _report(model, estimates, Spread(errors, lower, upper, on_boundary), level, "bootstrap")


def _refit(evidence: Evidence, rng: np.random.Generator) -> Floats:
    counts = evidence.table.weights
    drawn = rng.multinomial(round(counts.sum()), counts / counts.sum())
    source = evidence.source.source
    native = source if evidence.source.names is None else source.to_native()
    refit = evidence.refitter(rng).fit(native, sample_weight=evidence.on_source_rows(drawn))
    target, values = evidence.model._estimates(), refit._estimates().values
    if isinstance(refit, FreeMixture):
        compared = ~target.is_coefficient
        compared[0] = False
        overlaps = np.sqrt(target.values[:, compared]) @ np.sqrt(values[:, compared]).T
        values = values[linear_sum_assignment(overlaps, maximize=True)[1]]
        values[:, target.is_coefficient] -= values[0, target.is_coefficient]
    return values


def _report(
    model: DiscreteMixture, estimates: Estimates, spread: Spread, level: float, method: str
) -> Uncertainty:
    lower, upper, on_boundary = (
        Bunch(**model._named(array)) for array in (spread.lower, spread.upper, spread.on_boundary)
    )
    odds_ratios = None
    if "coef" in lower:
        with np.errstate(over="ignore"):
            ends = model._named(estimates.values)["coef"], lower.coef, upper.coef
            odds_ratios = Bunch(
                **dict(zip(("estimate", "lower", "upper"), np.exp(ends), strict=True))
            )

    def cell(row: int, column: int) -> str:
        parts = estimates.values, spread.lower, spread.upper
        value, low, high = (estimates.shown(part[row, column], column) for part in parts)
        return f"{value} [{low}, {high}]{'*' if spread.on_boundary[row, column] else ' '}"

    notes = ["* On the boundary, so it has no standard error."] * bool(spread.on_boundary.any())
    title = f"Estimates with {100 * level:g}% intervals ({method})"
    shown = estimates.table(title, notes, cell)
    errors = model._named(spread.errors)
    return Uncertainty(lower, upper, on_boundary, level, method, shown, odds_ratios, **errors)
