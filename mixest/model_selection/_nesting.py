"""Fits of growing size whose likelihood does not fall."""

from typing import Any

from sklearn.base import clone

from mixest._estimators.discrete import DiscreteMixture
from mixest.inference._replicates import quietly


def fit_size(
    estimator: DiscreteMixture,
    size: int,
    smaller: DiscreteMixture | None,
    X: Any,
    sample_weight: Any,
) -> DiscreteMixture:
    """Fit `size` components; if the search falls short of a `smaller` fit, grow that one."""
    template = clone(estimator).set_params(**{estimator._size_name: size})
    model = clone(template).fit(X, sample_weight=sample_weight)
    if smaller is None or model.method != "em" or model.log_likelihood_ >= smaller.log_likelihood_:
        return model
    grown = quietly(
        clone(template).set_params(**smaller._grown_start(size)).fit, X, None, sample_weight
    )
    if grown.objective_trace_[-1] <= model.objective_trace_[-1]:
        return model
    return grown.set_params(**template.get_params())
