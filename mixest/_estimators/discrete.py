"""What the discrete estimators share: fitting a cell table, and information criteria."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixest._estimators.base import Fitting, JointBlock, Mixture
from mixest._families.likelihood import CellLikelihood, log_joint_blocks, safe_log
from mixest._families.table import CellTable
from mixest._input.parameters import check_integer, check_number, check_probabilities
from mixest._input.tables import Table
from mixest._input.weights import row_unit
from mixest._starts.fitting import maximize
from mixest._starts.search import Kind, Plan, Search, given
from mixest._types import Bools, Floats, Ints
from mixest._warn import warn
from mixest.exceptions import IdentifiabilityWarning

MOST_COMPONENTS = 1000


@dataclass(frozen=True)
class Rows:
    """A user's rows under a fitted model's cells."""

    table: CellTable
    constants: Floats  # the part of each row's log density that no parameter affects
    observed: Bools


class DiscreteMixture(Mixture):
    n_parameters_: int
    start_kinds_: list[str]

    @abstractmethod
    def _rows(self, table: Table) -> Rows: ...

    @abstractmethod
    def _parameters(self) -> Floats:
        """The fitted weights and probabilities as cell parameters."""

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion on `X`. Lower is better."""
        total, _ = self._log_likelihood(X, sample_weight)
        return 2 * (self.n_parameters_ - total)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on `X`. Lower is better."""
        total, n_rows = self._log_likelihood(X, sample_weight)
        return float(self.n_parameters_ * np.log(n_rows) - 2 * total)

    def _joint_blocks(self, table: Table) -> Iterator[JointBlock]:
        data = self._rows(table)
        shares, coefficients = np.split(self._parameters(), [len(data.table.cells.items)], axis=1)
        for rows, _, log_joint in log_joint_blocks(data.table, safe_log(shares), coefficients):
            yield JointBlock(rows, log_joint, data.constants[rows], data.observed[rows])

    def _estimate(
        self, table: CellTable, constant: float, plan: Plan, start: Kind | None, fitting: Fitting
    ) -> Floats:
        """Return fitted parameters, and record how they were reached.

        `start` is the user's own, or the moment estimate where `method` or `init` asks for it.
        """
        unit = row_unit(table.weights)
        if unit != 1:
            table = replace(table, weights=table.weights / unit)
        likelihood = plan.likelihood(table, plan.smoothing)
        if self.method == "em":
            n_init = None if self.n_init == "auto" else int(self.n_init)
            if start is not None:
                plan, n_init = replace(plan, kinds=[start]), 1
            elif plan.n_components == 1:
                plan, n_init = replace(plan, kinds=plan.kinds[-1:]), 1
            elif self.init != "auto":
                plan = replace(plan, kinds=[kind for kind in plan.kinds if kind.name == self.init])
            search = Search(table, plan, self.max_iter, self.n_jobs)
            fit = maximize(search, n_init, self.tol, fitting.rng, fitting.stop)
            parameters, trace, converged = fit.parameters, fit.ascent.trace, fit.ascent.converged
            reached: Floats = np.array([outcome.objective for outcome in fit.outcomes])
            self.start_kinds_ = [outcome.kind for outcome in fit.outcomes]
        else:
            assert start is not None
            assert start.parameters is not None
            parameters, converged = likelihood.smoothed(start.parameters), True
            trace = reached = likelihood.objectives(parameters[None])
            self.start_kinds_ = [self.method]

        self._record_ascent(unit * trace + constant, converged, unit * reached + constant)
        (penalty,) = likelihood.penalties(parameters[None])
        self.log_likelihood_ = float(self.objective_trace_[-1] - unit * penalty)
        return parameters

    def _uses_moments(self, *given: Any) -> bool:
        """Whether the moment estimate is needed, as the result or for want of a `given` start."""
        name = self._methods[1]
        return self.method == name or (self.init == name and all(value is None for value in given))

    def _draw_classes(self, n_samples: int, rng: np.random.Generator) -> Ints:
        return rng.choice(len(self.weights_), n_samples, p=self.weights_)


class FreeMixture(DiscreteMixture):
    """A mixture whose classes each have their own weight and their own probabilities."""

    n_components: int
    smoothing: float
    weights_init: Any
    probabilities_init: Any

    def _check_size(self) -> int:
        check_number("smoothing", self.smoothing, 0, 10**12)
        return check_integer("n_components", self.n_components, 1, MOST_COMPONENTS)

    def _estimate_classes(
        self,
        table: CellTable,
        constant: float,
        kinds: list[Kind],
        start: Floats | None,
        fitting: Fitting,
        likelihood: type[CellLikelihood] = CellLikelihood,
    ) -> Floats:
        k, weights = int(self.n_components), self.weights_init
        if weights is not None:
            weights = check_probabilities("weights_init", weights, (k,), sum_to_one=True)
        per_class = 1 if table.covariates is None else len(table.covariates)
        self.n_parameters_ = (k - 1) * per_class + k * int((table.cells.sizes - 1).sum())
        plan = Plan(k, kinds, float(self.smoothing), likelihood, weights)
        name = self.init if self.probabilities_init is None else "given"
        first = None if start is None else given(name, start, loosen=name != "given")
        return self._estimate(table, constant, plan, first, fitting)


def warn_not_identifiable(reason: str) -> None:
    warn(
        f"The model is not identifiable: {reason}. Other parameters fit exactly as well, "
        "so do not interpret these.",
        IdentifiabilityWarning,
    )


def check_outcome_count(k: int, n_parameters: int, log_outcomes: float, outcomes: str) -> None:
    """Warn if there are more parameters than the possible outcomes could determine."""
    n_outcomes = round(np.exp(min(log_outcomes, 40)))
    if n_parameters > n_outcomes - 1:
        warn_not_identifiable(
            f"{k} classes have {n_parameters} parameters, but the {n_outcomes} possible "
            f"{outcomes} can determine only {n_outcomes - 1}"
        )
