"""Whether a fitted model is the only one that explains its data."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixest._estimators.coins import CoinMixture
from mixest._estimators.factors import FactorBinomialMixture
from mixest._estimators.multinomial import MultinomialMixture
from mixest._estimators.product import ProductMixture
from mixest._input.rows import group_rows
from mixest._statistics.identifiability import (
    binomial_identifiability,
    multinomial_identifiability,
    product_identifiability,
)
from mixest._statistics.identifiability_factors import factor_identifiability
from mixest._statistics.identifiability_report import IdentifiabilityReport
from mixest._types import Ints
from mixest.inference._evidence import check_discrete, gather_evidence


def identifiability(model: Any, X: Any = None, sample_weight: Any = None) -> IdentifiabilityReport:
    """Report whether other parameters give the same distribution as a fitted model's.

    Parameters
    ----------
    model : a fitted discrete estimator
    X : array-like or data frame, optional
        Adds which items are answered together, and with how many trials. Without it, all are
        taken to be answered together, with the most trials seen in `fit`.
    sample_weight : array-like of shape (n_samples,), optional

    Returns
    -------
    IdentifiabilityReport

    Notes
    -----
    With covariates, the report is on the items alone. A proof carries over, but covariates can
    identify a model that the items do not, so a failure becomes "undetermined".
    """
    check_is_fitted(check_discrete(model))
    draws = None if X is None else _distinct_draws(model, X, sample_weight)
    if isinstance(model, ProductMixture):
        return _product_report(model, draws)
    if isinstance(model, MultinomialMixture):
        longest = model.max_words_ if draws is None else int(draws.max())
        return multinomial_identifiability(model.weights_, model.probabilities_, longest)
    assert isinstance(model, CoinMixture)
    trials = model.max_trials_[None] if draws is None else draws
    if isinstance(model, FactorBinomialMixture):
        return factor_identifiability(model.scale_, model.ratios_, int(trials.max()))
    seen = model.max_trials_ > 0
    return binomial_identifiability(model.weights_, model.probabilities_[:, seen], trials[:, seen])


def _distinct_draws(model: Any, X: Any, sample_weight: Any) -> Ints:
    """The distinct rows of how often each item was drawn, as (n_distinct, n_items)."""
    table = gather_evidence(model, X, sample_weight).table
    varying, counts = table.varying_item_counts()
    examples, _ = group_rows(counts, table.n_rows)
    draws = np.ones((len(examples), len(varying)), dtype=np.int64)
    draws[:, varying] = counts[:, examples].T
    return draws


def _product_report(model: ProductMixture, draws: Ints | None) -> IdentifiabilityReport:
    items = {
        position: probabilities[:, used]
        for position, probabilities in enumerate(model.probabilities_)
        if (used := probabilities.any(axis=0)).any()
    }
    names = [model.item_names_[position] for position in items]
    observed = None if draws is None else draws > 0
    report = product_identifiability(model.weights_, list(items.values()), observed, names)
    if model.covariate_columns_ and report.status == "not identifiable":
        reason = f"Only the covariates could identify this model. Without them: {report.reason}"
        return replace(report, status="undetermined", reason=reason)
    return report
