"""Coins under binary latent factors with multiplicative influence."""

from typing import Any

import numpy as np

from mixest._estimators.base import Fitting
from mixest._estimators.coins import CoinMixture
from mixest._estimators.discrete import warn_not_identifiable
from mixest._estimators.summary import Estimates
from mixest._families.binomial import success_probabilities
from mixest._families.factors import FactorLikelihood, as_coins, gates
from mixest._input.parameters import check_integer, check_number, check_probabilities
from mixest._input.tables import Table
from mixest._input.tosses import Trials
from mixest._starts.factors import factor_starts
from mixest._starts.search import Kind, Plan, given
from mixest._types import Floats, Seed
from mixest.moments.factors import MAX_FACTORS, identify_factors_from_counts


class FactorBinomialMixture(CoinMixture):
    """A coin whose bias is `scale`, times a ratio for each hidden factor that is on.

    Each of l factors is on in half of the rows, independently (Gordon 2023, chapter 5). The 2^l
    coins have only l + 1 parameters, so l + 1 trials determine them; a free mixture of as many
    coins would need 2^(l + 1) - 1. Identifiability is global for l up to 6, and local beyond.

    Parameters
    ----------
    n_factors : int, default=2
        Up to 8.
    n_trials : None, int or "columns", default=None
        As in `BinomialMixture`, with one column of successes.
    method : {"em", "moments"}, default="em"
        Maximum likelihood, or the moment solution with no likelihood polish.
    init : {"auto", "moments", "random"}, default="auto"
        The kind of start. "auto" mixes both.
    n_init : int or "auto", default="auto"
        The number of starts. "auto" goes on until they agree or stop improving.
    scale_init : float, optional
    ratios_init : array-like of shape (n_factors,), optional
        Given together, these are the only start.
    max_iter : int, default=1000
    tol : float, default=1e-6
        The gain in total log-likelihood that may be left at the end.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        How many starts run at once. It does not change the result.

    Attributes
    ----------
    scale_ : float
        The largest bias: that with every factor off.
    ratios_ : ndarray of shape (n_factors,)
        In [0, 1], rising.
    weights_, probabilities_ : ndarrays of shapes (2 ** n_factors,) and (2 ** n_factors, 1)
        The equally likely coins, in order of rising bias. These are the classes.
    factor_states_ : ndarray of shape (2 ** n_factors, n_factors)
        Which factors are on in each class.
    log_likelihood_, n_parameters_, converged_, n_iter_, objective_trace_, start_objectives_
        As in `BinomialMixture`.

    Examples
    --------
    >>> from mixest import FactorBinomialMixture
    >>> from mixest.datasets import make_factor_binomial_mixture
    >>> X, _ = make_factor_binomial_mixture(5000, [0.3, 0.7], n_trials=20, random_state=0)
    >>> FactorBinomialMixture(2, n_trials=20, random_state=0).fit(X).ratios_.round(1)
    array([0.3, 0.7])
    """

    _methods = ("em", "moments")
    _size_name = "n_factors"

    def __init__(
        self,
        n_factors: int = 2,
        *,
        n_trials: Trials = None,
        method: str = "em",
        init: str = "auto",
        n_init: int | str = "auto",
        scale_init: float | None = None,
        ratios_init: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_factors = n_factors
        self.n_trials = n_trials
        self.method = method
        self.init = init
        self.n_init = n_init
        self.scale_init = scale_init
        self.ratios_init = ratios_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _inits(self) -> list[str]:
        return ["auto", "moments", "random"]

    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        n_factors = check_integer("n_factors", self.n_factors, 1, MAX_FACTORS)
        successes, trials, cells, constant = self._merged_tosses(table, weights)
        if trials.shape[1] > 1:
            raise ValueError(
                f"FactorBinomialMixture needs one column of successes; X has {trials.shape[1]}."
            )
        start = self._given_start(n_factors)
        kinds = [Kind("random", factor_starts, per_round=6)]
        enough_trials, needed = trials.max() > n_factors, self._uses_moments(start)
        if needed or (enough_trials and start is None and self.init == "auto"):
            found = identify_factors_from_counts(
                successes[:, 0], trials[:, 0], n_factors, sample_weight=cells.weights
            )
            kinds.insert(0, given("moments", np.append(found.scale, found.ratios)))
            start = kinds[0] if needed else None

        plan = Plan(2**n_factors, kinds, 0.0, FactorLikelihood, refine=False)
        scale, *ratios = self._estimate(cells, constant, plan, start, fitting)
        if not enough_trials:
            warn_not_identifiable(
                f"{n_factors} factor(s) need rows with at least {n_factors + 1} trials, "
                f"and no row has more than {trials.max()}"
            )
        self.scale_, self.ratios_ = float(scale), np.sort(ratios)
        self.n_parameters_ = n_factors + 1
        coins = as_coins(np.append(scale, self.ratios_))
        order = success_probabilities(coins)[:, 0].argsort(kind="stable")
        self.weights_, self.probabilities_ = coins[:, 0].copy(), success_probabilities(coins)[order]
        self.factor_states_ = gates(n_factors)[order, 1:].astype(bool)

    def _given_start(self, n_factors: int) -> Kind | None:
        if self.scale_init is None and self.ratios_init is None:
            return None
        if self.scale_init is None or self.ratios_init is None:
            raise ValueError("scale_init and ratios_init must be given together, or both be None.")
        ratios = check_probabilities(
            "ratios_init", self.ratios_init, (n_factors,), sum_to_one=False
        )
        return given("given", np.append(check_number("scale_init", self.scale_init, 0, 1), ratios))

    def _estimates(self) -> Estimates:
        labels = ["scale", *(f"ratio of factor {factor}" for factor in range(len(self.ratios_)))]
        values = np.append(self.scale_, self.ratios_)[None]
        return Estimates(values, labels, range(len(labels)), by_class=False)

    def _named(self, values: np.ndarray) -> dict[str, Any]:
        return {"scale": values[0, 0], "ratios": values[0, 1:]}

    def _grown_start(self, size: int) -> dict[str, Any]:
        idle = np.ones(size - len(self.ratios_))
        return {"scale_init": self.scale_, "ratios_init": np.append(self.ratios_, idle)}
