"""Multivariate adaptive shrinkage, with the residual correlation estimated."""

from dataclasses import replace
from typing import Any

import numpy as np

from mixest._estimators.base import Fitting
from mixest._estimators.mash_inference import MashModel
from mixest._input.matrices import check_correlation
from mixest._input.parameters import check_choice, check_number, check_probabilities
from mixest._input.tables import Table
from mixest._optimize.progress import Checkpoint
from mixest._types import Floats, Seed
from mixest.mash.correlation import STRUCTURES, mean_correlation
from mixest.mash.discovery import data_driven_patterns
from mixest.mash.fitting import METHODS, MashFit, MashProblem, fit_by_profile, fit_weights
from mixest.mash.patterns import (
    Factor,
    automatic_grid,
    canonical_patterns,
    check_grid,
    check_patterns,
    normalized,
)
from mixest.mash.starts import INITS, correlation_starts, fit_from_each
from mixest.mash.study import Study, effect_names, read_study

_AGREEMENT = 1e-4
# Patterns are learned under a correlation that is this close to its best, in log-likelihood.
_ROUGH_TOL = 10.0


class MashRhoEM(MashModel):
    """Multivariate adaptive shrinkage (Urbut et al. 2019), with the noise correlation estimated.

    Each row holds one effect's estimates in R conditions. The true effects are zero, or normal
    with one of K covariance patterns at one of a grid of scales.

    `X` is `[estimates | standard errors]`, R columns each; see `mixest.mash.stack_effects`. A
    cell is missing if its estimate is NaN or its error is NaN or infinite, and is summed out.

    Parameters
    ----------
    covariances : "canonical", "data-driven", dict or list of matrices, default="canonical"
        The patterns. "data-driven" learns some from the strong rows, and adds the canonical.
    residual_correlation : float or array-like of shape (R, R), optional
        By default it is estimated. A number, for every pair, or a matrix holds it fixed.
    correlation_structure : {"unstructured", "exchangeable"}, default="unstructured"
        Whether each pair of conditions has its own estimate, or all share one.
    standard_errors : float or array-like of shape (R,), optional
        When given, `X` holds the estimates alone. Pass 1 for z-scores.
    alpha : float in [0, 1], default=0.0
        Effects scale with their standard errors to this power. Scores compare across it.
    baseline : int, str or "mean", optional
        Model each condition's difference from this one, or from the mean. Patterns are then
        (R - 1, R - 1).
    null_penalty : float, default=9.0
        Pseudo-rows given to the null. Zero is a uniform prior on the weights.
    grid : array-like, optional
        The scales. By default they span the data in steps of sqrt(2).
    method : {"auto", "squarem", "alternating"}, default="auto"
        How an estimated correlation reaches the maximum. "auto" takes quasi-Newton steps on the
        profile likelihood. "squarem" is accelerated EM on weights and correlation together.
        "alternating" solves for the weights between M-steps.
    init : {"auto", "identity", "random"}, default="auto"
        Where the correlation starts. "auto" is that of the rows that look null.
    n_init : int or "auto", default="auto"
        The number of starts, random beyond the first or the given ones. "auto" adds none.
    weights_init : array-like of shape (1 + K,), optional
    correlation_init : float, matrix, or list of either, optional
    max_iter : int, default=1000
    tol : float, default=1e-6
        The gain in total log-likelihood that may be left at the end.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        How many starts or blocks of rows run at once. It does not change the result.

    Attributes
    ----------
    residual_correlation_ : ndarray of shape (R, R)
    rho_ : float
        The one correlation, with two conditions or an exchangeable structure.
    patterns_ : ndarray of shape (K, R, R)
        Each divided by its largest variance.
    pattern_names_, condition_names_ : list of str
    grid_ : ndarray of shape (n_grid,)
    weights_ : ndarray of shape (1 + K,)
        The null's weight, then each pattern's, summed over the grid.
    grid_weights_ : ndarray of shape (K, n_grid)
    typical_errors_ : ndarray of shape (R,)
        Each condition's geometric mean standard error, used where a cell has none.
    log_likelihood_ : float
        The total over the training rows, without the penalty.
    optimality_gap_ : float
        At this correlation, no weights can raise the penalised log-likelihood by more.
    converged_ : bool
    n_iter_ : int
    objective_trace_ : ndarray
        The penalised log-likelihood along the best start's ascent.
    start_objectives_, start_correlations_ : ndarray
        What each start reached.
    starts_agree_ : bool
        Whether they all reached the same objective, within 1e-4.

    Examples
    --------
    >>> from mixest import MashRhoEM
    >>> from mixest.datasets import make_effects
    >>> X, true_effects = make_effects(2000, 2, rho=0.5, random_state=0)
    >>> model = MashRhoEM().fit(X)
    >>> round(model.rho_, 1)
    0.5
    >>> model.posterior(X).lfsr.shape
    (2000, 2)
    """

    _methods = tuple(METHODS)

    def __init__(
        self,
        covariances: Any = "canonical",
        *,
        residual_correlation: Any = None,
        correlation_structure: str = "unstructured",
        standard_errors: Any = None,
        alpha: float = 0.0,
        baseline: int | str | None = None,
        null_penalty: float = 9.0,
        grid: Any = None,
        method: str = "auto",
        init: str = "auto",
        n_init: int | str = "auto",
        weights_init: Any = None,
        correlation_init: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.covariances = covariances
        self.residual_correlation = residual_correlation
        self.correlation_structure = correlation_structure
        self.standard_errors = standard_errors
        self.alpha = alpha
        self.baseline = baseline
        self.null_penalty = null_penalty
        self.grid = grid
        self.method = method
        self.init = init
        self.n_init = n_init
        self.weights_init = weights_init
        self.correlation_init = correlation_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _inits(self) -> list[str]:
        return INITS

    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        check_choice("correlation_structure", self.correlation_structure, STRUCTURES)
        check_number("null_penalty", self.null_penalty, 0, 10**15)
        study = read_study(table, weights, self.standard_errors, self.alpha, self.baseline)
        size = study.effects.n_conditions
        self.condition_names_ = effect_names(study.names, size, study.scaling.baseline)
        self.typical_errors_ = study.scaling.typical_errors
        self.baseline_ = study.scaling.baseline
        patterns = self._fixed_patterns(study)

        starts = self._starts(study, fitting.rng)
        estimating = self.residual_correlation is None and size > 1
        marginals = study.effects.marginals(starts[0])
        self.grid_ = automatic_grid(*marginals) if self.grid is None else check_grid(self.grid)
        if isinstance(self.covariances, str) and self.covariances == "data-driven":
            if estimating:
                rough = replace(
                    self._problem(study, normalized(patterns), fitting.stop), tol=_ROUGH_TOL
                )
                starts[0] = fit_by_profile(rough, starts[0], None).correlation
            patterns = data_driven_patterns(study, starts[0]) | patterns
        self.patterns_, self.pattern_names_ = normalized(patterns), list(patterns)

        problem, weights_init = (
            self._problem(study, self.patterns_, fitting.stop),
            self._weights_init(),
        )
        if estimating:
            fits = fit_from_each(study, problem, self.method, starts, weights_init)
        else:
            fits = [fit_weights(problem, starts[0], weights_init)]
        self._record(fits, study.unit)

    def _fixed_patterns(self, study: Study) -> dict[str, Floats]:
        size = study.effects.n_effects
        names = self.condition_names_[:size] if study.names else None
        if isinstance(self.covariances, str) and self.covariances in {"canonical", "data-driven"}:
            return canonical_patterns(names or size)
        otherwise = "'canonical', 'data-driven', or "
        return check_patterns("covariances", self.covariances, size, names, otherwise)

    def _starts(self, study: Study, rng: np.random.Generator) -> list[Floats]:
        size, fixed = study.effects.n_conditions, self.residual_correlation
        if fixed is not None:
            if self.correlation_init is not None:
                raise ValueError(
                    "correlation_init must be None when residual_correlation holds it fixed."
                )
            return [check_correlation("residual_correlation", fixed, size, study.names)]
        if size == 1:
            return [np.eye(1)]
        n_starts = 1 if self.n_init == "auto" else int(self.n_init)
        return correlation_starts(
            study, self.correlation_init, self.init, n_starts, self.correlation_structure, rng
        )

    def _problem(self, study: Study, patterns: Floats, stop: Checkpoint) -> MashProblem:
        return MashProblem(
            study.effects,
            study.weights,
            [Factor.of(pattern) for pattern in patterns],
            self.grid_,
            self.null_penalty,
            self.correlation_structure,
            self.tol,
            self.max_iter,
            self.n_jobs,
            stop,
        )

    def _weights_init(self) -> Floats | None:
        if self.weights_init is None:
            return None
        shape = (1 + len(self.patterns_),)
        given = check_probabilities("weights_init", self.weights_init, shape, sum_to_one=True)
        return np.append(given[0], np.repeat(given[1:] / len(self.grid_), len(self.grid_)))

    def _record(self, fits: list[MashFit], unit: float) -> None:
        objectives = np.array([fit.objective for fit in fits])
        best = fits[objectives.argmax()]
        self._record_ascent(unit * best.trace, best.converged, unit * objectives)
        self.start_correlations_ = np.array([fit.correlation for fit in fits])
        self.starts_agree_ = bool(np.ptp(objectives) <= max(_AGREEMENT, 10 * self.tol))
        self.optimality_gap_ = unit * best.gap
        self.residual_correlation_ = best.correlation
        size = len(best.correlation)
        if size == 2 or (size > 2 and self.correlation_structure == "exchangeable"):
            self.rho_ = mean_correlation(best.correlation)
        self.grid_weights_ = best.weights[1:].reshape(-1, len(self.grid_))
        self.weights_ = np.append(best.weights[0], self.grid_weights_.sum(axis=1))
        penalty = self.null_penalty * np.log(best.weights[0]) if self.null_penalty else 0
        self.log_likelihood_ = float(unit * (best.objective - penalty))
