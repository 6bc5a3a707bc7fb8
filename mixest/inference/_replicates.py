"""Bootstrap replicates over joblib, reproducible and visible to scikit-learn's callbacks."""

import warnings
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning

from mixest._input.parameters import check_integer, check_n_jobs, make_generator
from mixest._optimize.parallel import run_until_stopped
from mixest._optimize.progress import CallbackProgress
from mixest._types import Seed
from mixest.exceptions import IdentifiabilityWarning

_MOST_REPLICATES = 10**6

type Replicate = Callable[[np.random.Generator], Any]


def quietly[Result](function: Callable[..., Result], *arguments: Any) -> Result:
    """The fit to the real data has already given these warnings, where they apply."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", IdentifiabilityWarning)
        warnings.simplefilter("ignore", ConvergenceWarning)
        return function(*arguments)


class Bootstrap(CallbackSupportMixin, BaseEstimator):
    """An estimator only because callbacks attach to estimators."""

    @with_callbacks
    def fit(self, replicate: Replicate, seeds: Sequence[int], n_jobs: int | None) -> Self:
        progress = CallbackProgress(self, self._init_callback_context(max_subtasks=len(seeds)))
        tasks = (partial(quietly, replicate, np.random.default_rng(seed)) for seed in seeds)
        # Small fits spend their time in Python, where threads would take turns.
        self.results_ = run_until_stopped(tasks, n_jobs, progress, prefer="processes")
        progress.close()
        return self


def run_replicates(
    replicate: Replicate,
    n_replicates: int,
    random_state: Seed,
    n_jobs: int | None,
    callbacks: Sequence[Any],
) -> np.ndarray:
    n_replicates = check_integer("n_replicates", n_replicates, 1, _MOST_REPLICATES)
    seeds = make_generator(random_state).integers(2**63, size=n_replicates).tolist()
    bootstrap = Bootstrap().set_callbacks(*callbacks)
    return np.array(bootstrap.fit(replicate, seeds, check_n_jobs(n_jobs)).results_)


def bootstrap_pvalue(observed: float, replicates: np.ndarray) -> float:
    """The observed value counts as one more replicate, which keeps the test's level exact."""
    # Ties, such as two statistics of zero, differ by the optimiser's tolerance.
    return float((1 + (replicates >= observed - 1e-4).sum()) / (1 + len(replicates)))
