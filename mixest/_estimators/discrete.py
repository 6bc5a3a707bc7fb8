"""What the discrete estimators share: fitting a cell table, and information criteria."""

from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, ClassVar

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixest._display import TextTable
from mixest._estimators.base import Fitting, JointBlock, Mixture
from mixest._estimators.summary import Estimates
from mixest._families.likelihood import log_joint_blocks, safe_log
from mixest._families.table import CellTable
from mixest._input.tables import Table
from mixest._input.weights import row_unit
from mixest._starts.fitting import maximize
from mixest._starts.search import Kind, Plan, Search
from mixest._types import Bools, Floats, Ints
from mixest._warn import warn
from mixest.exceptions import IdentifiabilityWarning


@dataclass(frozen=True)
class Rows:
    """A user's rows under a fitted model's cells."""

    table: CellTable
    constants: Floats  # the part of each row's log density that no parameter affects
    observed: Bools


class DiscreteMixture(Mixture):
    _size_name: ClassVar[str]

    n_parameters_: int
    start_kinds_: list[str]

    @abstractmethod
    def _rows(self, table: Table) -> Rows: ...

    @abstractmethod
    def _parameters(self) -> Floats:
        """The fitted weights and probabilities as cell parameters."""

    @abstractmethod
    def _estimates(self) -> Estimates: ...

    @abstractmethod
    def _named(self, values: np.ndarray) -> dict[str, Any]:
        """Split an array shaped like the estimates as the fitted attributes are split."""

    @abstractmethod
    def _grown_start(self, size: int) -> dict[str, Any]:
        """Starting values for a larger model that has this one's likelihood."""

    def aic(self, X: Any, sample_weight: Any = None) -> float:
        """Return Akaike's information criterion on `X`. Lower is better."""
        total, _ = self._log_likelihood(X, sample_weight)
        return 2 * (self.n_parameters_ - total)

    def bic(self, X: Any, sample_weight: Any = None) -> float:
        """Return the Bayesian information criterion on `X`. Lower is better."""
        total, n_rows = self._log_likelihood(X, sample_weight)
        return float(self.n_parameters_ * np.log(n_rows) - 2 * total)

    def summary(self) -> TextTable:
        """Return the labelled class shares and profiles, which print as text or in a notebook."""
        check_is_fitted(self)
        title = (
            f"{type(self).__name__}: log-likelihood {self.log_likelihood_:,.2f}, "
            f"{self.n_parameters_:,} parameters"
        )
        return self._estimates().table(title, self._notes())

    def _notes(self) -> list[str]:
        return [] if self.converged_ else ["The fit has not converged."]

    def _replicate_settings(self) -> dict[str, Any]:
        """Parameters under which a bootstrap replicate is read as the training data were."""
        return {}

    def _cell_blocks(self, table: CellTable) -> Iterator[tuple[slice, Floats]]:
        shares, coefficients = np.split(self._parameters(), [len(table.cells.items)], axis=1)
        for rows, _, log_joint in log_joint_blocks(table, safe_log(shares), coefficients):
            yield rows, log_joint

    def _joint_blocks(self, table: Table) -> Iterator[JointBlock]:
        data = self._rows(table)
        for rows, log_joint in self._cell_blocks(data.table):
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


def warn_not_identifiable(reason: str) -> None:
    warn(
        f"The model is not identifiable: {reason}. Other parameters fit as well as these.",
        IdentifiabilityWarning,
    )
