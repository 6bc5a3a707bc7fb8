"""How well a fitted discrete model describes its data."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from scipy.special import chdtrc, ndtr

from mixest._display import ShownAsTable, TextTable, number
from mixest._estimators.coins import CoinMixture
from mixest._estimators.product import ProductMixture
from mixest._input.parameters import check_integer
from mixest._statistics.classes import average_posteriors, relative_entropy
from mixest._statistics.fit import Discrepancy, discrepancy, dispersion, pairwise_residuals
from mixest._types import Floats, Seed
from mixest.inference._evidence import Evidence, gather_evidence
from mixest.inference._replicates import bootstrap_pvalue, run_replicates

_ROWS_PER_CELL = 5


@dataclass(frozen=True, repr=False)
class GoodnessOfFit(ShownAsTable):
    """G² and X² against the saturated table. Bootstrap p-values are NaN unless asked for."""

    g_squared: float
    chi_squared: float
    df: float
    g_squared_pvalue: float
    chi_squared_pvalue: float
    is_sparse: bool
    g_squared_bootstrap_pvalue: float = np.nan
    chi_squared_bootstrap_pvalue: float = np.nan

    def _table(self) -> TextTable:
        rows = [
            [
                name,
                *(number(getattr(self, key + end)) for end in ("", "_pvalue", "_bootstrap_pvalue")),
            ]
            for name, key in (("G²", "g_squared"), ("X²", "chi_squared"))
        ]
        note = "The table is sparse, so trust only the bootstrap p-value (set n_replicates)."
        title = f"Goodness of fit, on {self.df:,.10g} degrees of freedom"
        return TextTable(title, ["", "value", "p", "bootstrap p"], rows, [note] * self.is_sparse)


def goodness_of_fit(
    model: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    n_replicates: int = 0,
    random_state: Seed = None,
    n_jobs: int | None = None,
    callbacks: Sequence[Any] = (),
) -> GoodnessOfFit:
    """Compare the counts of whole rows with those that the model expects.

    Each row is judged among those with the same missing items, trials, length and covariates.
    The degrees of freedom are the free cells of all those tables, less the parameters.

    Parameters
    ----------
    model : a fitted discrete estimator
    X, sample_weight
        As given to `fit`.
    n_replicates : int, default=0
        How many data sets to simulate from the model and refit, for p-values that hold on
        sparse tables.
    random_state, n_jobs, callbacks
        As in `bootstrap_intervals`.

    Returns
    -------
    result
        With `g_squared`, `chi_squared`, `df`, `is_sparse` (under five rows per cell), and for
        each statistic a `_pvalue` and a `_bootstrap_pvalue`.
    """
    evidence = gather_evidence(model, X, sample_weight)
    found = _discrepancy(evidence)
    statistics, df = (found.g_squared, found.chi_squared), found.n_free_cells - model.n_parameters_
    pvalues = [float(chdtrc(df, value)) if 0 < df < 1e15 else np.nan for value in statistics]
    bootstrapped = [np.nan, np.nan]
    if check_integer("n_replicates", n_replicates, 0):
        replicate = partial(_simulated_statistics, evidence)
        draws = run_replicates(replicate, n_replicates, random_state, n_jobs, callbacks)
        bootstrapped = list(map(bootstrap_pvalue, statistics, draws.T, strict=True))
    is_sparse = bool(evidence.table.weights.sum() < _ROWS_PER_CELL * found.n_free_cells)
    return GoodnessOfFit(*statistics, df, pvalues[0], pvalues[1], is_sparse, *bootstrapped)


def _discrepancy(evidence: Evidence) -> Discrepancy:
    return discrepancy(evidence.table, evidence.log_densities + evidence.table.log_orders())


def _simulated_statistics(evidence: Evidence, rng: np.random.Generator) -> tuple[float, float]:
    X = evidence.simulate(rng)
    found = _discrepancy(gather_evidence(evidence.refitter(rng).fit(X), X, None))
    return found.g_squared, found.chi_squared


@dataclass(frozen=True, repr=False, eq=False)
class BivariateResiduals(ShownAsTable):
    """`values` is a symmetric (n_items, n_items) array, with NaN where there is no table."""

    values: Floats
    item_names: list[str]

    def _table(self) -> TextTable:
        first, second = np.nonzero(np.triu(np.isfinite(self.values)))
        values, names = self.values[first, second], self.item_names
        rows = [
            [f"{names[first[pair]]} with {names[second[pair]]}", number(values[pair], 2)]
            for pair in np.argsort(-values, kind="stable")[:15]
        ]
        note = "Values above about 4 suggest that two items are related within classes."
        return TextTable("Largest bivariate residuals", ["", "X² / df"], rows, [note])


def bivariate_residuals(model: Any, X: Any, sample_weight: Any = None) -> BivariateResiduals:
    """Check a `ProductMixture` for items that stay related within classes.

    For each pair of items, this is Pearson's X² of their two-way table per degree of freedom,
    over the rows that answer both.

    Returns
    -------
    result
        With `values` of shape (n_items, n_items), and `item_names`.
    """
    if not isinstance(model, ProductMixture):
        raise TypeError(f"Bivariate residuals are for ProductMixture; got {type(model).__name__}.")
    evidence = gather_evidence(model, X, sample_weight)
    shares = model._parameters()[:, : len(evidence.table.cells.items)]
    answered = np.array([item.any() for item in model.probabilities_])
    values = np.full((len(answered),) * 2, np.nan)
    values[np.ix_(answered, answered)] = pairwise_residuals(
        evidence.table, shares, evidence.posteriors
    )
    return BivariateResiduals(values, list(model.item_names_))


@dataclass(frozen=True)
class Overdispersion:
    """The variance of counts within classes over the binomial's, and a test that it exceeds 1."""

    ratio: float
    standard_error: float
    pvalue: float


def overdispersion(model: Any, X: Any, sample_weight: Any = None) -> Overdispersion:
    """Check whether counts vary more within a class than its coin allows.

    Continuous variation in the rate makes a mixture ask for ever more classes, and shows here at
    a small k. The test ignores that the parameters were estimated, so it is conservative.

    Returns
    -------
    result
        With `ratio` (1 under the model), its `standard_error`, and a one-sided `pvalue`.
    """
    if not isinstance(model, CoinMixture):
        raise TypeError(f"Overdispersion is for the binomial models; got {type(model).__name__}.")
    evidence = gather_evidence(model, X, sample_weight)
    ratio, error = dispersion(evidence.table, model.probabilities_, evidence.posteriors)
    return Overdispersion(ratio, error, float(ndtr((1 - ratio) / max(error, 1e-12))))


@dataclass(frozen=True, repr=False, eq=False)
class ClassificationQuality(ShownAsTable):
    """Row c of `average_posteriors` is the mean posterior of the rows assigned to class c."""

    average_posteriors: Floats
    assigned: Floats
    entropy: float

    def _table(self) -> TextTable:
        names = [f"class {label}" for label in range(len(self.assigned))]
        rows = [
            [f"assigned to {name}", f"{size:,.10g}", *map(number, means)]
            for name, size, means in zip(names, self.assigned, self.average_posteriors, strict=True)
        ]
        title = f"Average posteriors (entropy {number(self.entropy)})"
        return TextTable(title, ["", "rows", *names], rows)


def classification_quality(model: Any, X: Any, sample_weight: Any = None) -> ClassificationQuality:
    """Say how surely rows are assigned to their most probable class.

    Returns
    -------
    result
        With `average_posteriors` of shape (k, k), the weight `assigned` to each class, and the
        relative `entropy`: 1 when every assignment is certain, 0 when none is informed.
    """
    evidence = gather_evidence(model, X, sample_weight)
    posteriors, weights = evidence.posteriors, evidence.table.weights
    assigned, averages = average_posteriors(posteriors, weights)
    return ClassificationQuality(averages, assigned, relative_entropy(posteriors, weights))
