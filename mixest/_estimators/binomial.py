"""Mixtures of coins."""

from typing import Any

import numpy as np

from mixest._estimators.base import Fitting
from mixest._estimators.coins import CoinMixture
from mixest._estimators.free import FreeMixture
from mixest._estimators.summary import Estimates
from mixest._families.binomial import coin_parameters, success_probabilities
from mixest._families.table import CellTable
from mixest._input.parameters import check_floats, check_probabilities
from mixest._input.tables import Table
from mixest._input.tosses import Trials
from mixest._starts.coins import npmle_starts
from mixest._starts.random import central_starts, row_starts
from mixest._starts.search import Kind
from mixest._types import Floats, Seed
from mixest.moments.coins import prony_from_counts

_NPMLE = Kind("npmle", npmle_starts, repeatable=False)
_MERGED = Kind("merged", row_starts, pooled=True)
_RANDOM = Kind("random", row_starts, per_round=4)


class BinomialMixture(CoinMixture, FreeMixture):
    """A mixture of coins: each row picks a class, then tosses that class's coin or coins.

    Parameters
    ----------
    n_components : int, default=2
        The number of classes, up to 1,000.
    n_trials : None, int or "columns", default=None
        What `X` holds. None: the tosses of one coin, as 0, 1 or missing. An integer: d columns
        of successes out of that many trials. "columns": `[successes | trials]`, d columns each,
        where zero trials means unobserved.
    method : {"em", "prony"}, default="em"
        Maximum likelihood, or Prony's moment estimate (Gordon 2023) with no likelihood polish.
        Prony needs d = 1 and rows with at least 2k - 1 trials.
    smoothing : float, default=1e-3
        A pseudo-count of successes and of failures. Zero is exact maximum likelihood.
    init : {"auto", "npmle", "merged", "random", "prony"}, default="auto"
        The kind of start. "auto" mixes the first three; "npmle" needs d = 1.
    n_init : int or "auto", default="auto"
        The number of starts. "auto" goes on until they agree or stop improving.
    weights_init : array-like of shape (n_components,), optional
    probabilities_init : array-like of shape (n_components, d), optional
        When given, this is the only start.
    max_iter : int, default=1000
        The most iterations for the best start.
    tol : float, default=1e-6
        The gain in total log-likelihood that may be left at the end.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        How many starts run at once. It does not change the result.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
    probabilities_ : ndarray of shape (n_components, d)
        Each class's chance of success, in order of rising mean.
    log_likelihood_ : float
        The total over the training rows, without the smoothing term. With `n_trials=None` it
        is that of the sequences of tosses, so it has no binomial coefficients.
    n_parameters_ : int
    max_trials_ : ndarray of shape (d,)
        The most trials in any training row.
    empty_classes_, duplicate_classes_ : lists
        The classes that hold no row, and the pairs that are the same. `fit` warns of either.
    converged_ : bool
    n_iter_ : int
    objective_trace_ : ndarray
        The smoothed log-likelihood along the final ascent of the best start.
    start_objectives_, start_kinds_ : ndarray and list
        What each start had reached when it was stopped, and its kind.

    Examples
    --------
    >>> from mixest import BinomialMixture
    >>> from mixest.datasets import load_saxony
    >>> model = BinomialMixture(2, n_trials=12, random_state=0).fit(load_saxony().data)
    >>> model.probabilities_.ravel().round(3)
    array([0.481, 0.616])
    """

    _methods = ("em", "prony")

    probabilities_: Floats

    def __init__(
        self,
        n_components: int = 2,
        *,
        n_trials: Trials = None,
        method: str = "em",
        smoothing: float = 1e-3,
        init: str = "auto",
        n_init: int | str = "auto",
        weights_init: Any = None,
        probabilities_init: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.n_trials = n_trials
        self.method = method
        self.smoothing = smoothing
        self.init = init
        self.n_init = n_init
        self.weights_init = weights_init
        self.probabilities_init = probabilities_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _inits(self) -> list[str]:
        return ["auto", "npmle", "merged", "random", "prony"]

    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        k = self._check_size()
        successes, trials, cells, constant = self._merged_tosses(table, weights)
        d = trials.shape[1]
        if d > 1 and (self._uses_moments(self.probabilities_init) or self.init == "npmle"):
            setting = f"method={self.method!r}" if self.method != "em" else f"init={self.init!r}"
            raise ValueError(f"{setting} needs one column of successes; X has {d}.")

        start = self._given_start(k, d)
        if self._uses_moments(self.probabilities_init):
            found = prony_from_counts(successes[:, 0], trials[:, 0], k, sample_weight=cells.weights)
            start = coin_parameters(found.weights, found.atoms[:, None])
        kinds = [_NPMLE, _MERGED, _RANDOM]
        if d > 1:
            kinds[0] = Kind("merged", central_starts, pooled=True)
        parameters = self._estimate_classes(cells, constant, kinds, start, fitting)
        self.probabilities_ = success_probabilities(parameters).copy()

    def _sort_keys(self, weights: Floats, parameters: Floats) -> Floats:
        return success_probabilities(parameters).mean(axis=1)

    def _why_not_identifiable(self, table: CellTable) -> str | None:
        k, trials = len(self.weights_), self.max_trials_
        if trials.sum() == trials.max() < 2 * k - 1:
            return (
                f"{k} coins need rows with at least {2 * k - 1} trials, "
                f"and no row has more than {trials.max()}"
            )
        return self._too_many_parameters(np.log1p(trials).sum(), "rows of counts")

    def _estimates(self) -> Estimates:
        d = self.probabilities_.shape[1]
        names = getattr(self, "feature_names_in_", [f"x{position}" for position in range(d)])
        labels = ["share"]
        for name in names[:d]:
            labels += ["", "P(success)" if d == 1 else f"P(success in {name})"]
        return Estimates(self._parameters(), labels, range(0, 2 * d + 1, 2))

    def _named(self, values: np.ndarray) -> dict[str, Any]:
        return {"weights": values[:, 0], "probabilities": success_probabilities(values)}

    def _given_start(self, k: int, d: int) -> Floats | None:
        if self.probabilities_init is None:
            return None
        name = "probabilities_init"
        given = check_floats(name, self.probabilities_init, f"an array of shape {(k, d)}")
        given = given[:, None] if given.ndim == 1 else given
        probabilities = check_probabilities(name, given, (k, d), sum_to_one=False)
        return coin_parameters(np.full(k, 1 / k), probabilities)
