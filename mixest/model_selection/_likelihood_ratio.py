"""The bootstrap likelihood-ratio test of k classes against k + 1 (McLachlan 1987)."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from sklearn.base import clone

from mixest._estimators.discrete import DiscreteMixture
from mixest._input.parameters import make_generator
from mixest._types import Floats, Seed
from mixest.inference._evidence import Evidence, check_discrete, gather_evidence
from mixest.inference._replicates import bootstrap_pvalue, run_replicates
from mixest.model_selection._nesting import fit_size


@dataclass(frozen=True, repr=False, eq=False)
class LikelihoodRatioTest:
    """`statistic` is twice the gain in log-likelihood; `replicates` are its null draws."""

    statistic: float
    pvalue: float
    replicates: Floats
    null_model: Any
    alternative_model: Any

    def __repr__(self) -> str:
        size = getattr(self.null_model, self.null_model._size_name)
        return (
            f"{size} against {size + 1}: likelihood ratio {self.statistic:.2f}, "
            f"p = {self.pvalue:.3g} from {len(self.replicates):,} replicates"
        )


def bootstrap_lr_test(
    estimator: Any,
    X: Any,
    sample_weight: Any = None,
    *,
    n_replicates: int = 100,
    random_state: Seed = None,
    n_jobs: int | None = None,
    callbacks: Sequence[Any] = (),
) -> LikelihoodRatioTest:
    """Test the estimator's number of classes against one more.

    Replicates are drawn from the smaller fit, with the missing cells, trials, lengths and
    covariates of `X`. Both models are fitted to each with the estimator's own search.

    Parameters
    ----------
    estimator : a discrete estimator
        Its `n_components`, or `n_factors`, is the null hypothesis.
    X : array-like or data frame
    sample_weight : array-like of whole numbers, optional
    n_replicates : int, default=100
    random_state, n_jobs, callbacks
        As in `mixest.inference.bootstrap_intervals`. The seed is by default the estimator's own.

    Returns
    -------
    result
        With `statistic`, `pvalue`, `replicates`, `null_model` and `alternative_model`. A small
        p-value favours the larger model.
    """
    if check_discrete(estimator).method != "em":
        raise ValueError(f"A likelihood-ratio test needs method='em'; got {estimator.method!r}.")
    rng = make_generator(estimator.random_state if random_state is None else random_state)
    if estimator.random_state is None:
        estimator = clone(estimator).set_params(random_state=int(rng.integers(2**32)))
    statistic, null, alternative = _fit_both(estimator, X, sample_weight)
    replicate = partial(_simulated_statistic, gather_evidence(null, X, sample_weight))
    draws = run_replicates(replicate, n_replicates, rng, n_jobs, callbacks)
    return LikelihoodRatioTest(
        statistic, bootstrap_pvalue(statistic, draws), draws, null, alternative
    )


def _fit_both(
    estimator: DiscreteMixture, X: Any, sample_weight: Any
) -> tuple[float, DiscreteMixture, DiscreteMixture]:
    size = getattr(estimator, estimator._size_name)
    null = fit_size(estimator, size, None, X, sample_weight)
    alternative = fit_size(estimator, size + 1, null, X, sample_weight)
    return max(2 * (alternative.log_likelihood_ - null.log_likelihood_), 0), null, alternative


def _simulated_statistic(evidence: Evidence, rng: np.random.Generator) -> float:
    return _fit_both(evidence.refitter(rng), evidence.simulate(rng), None)[0]
