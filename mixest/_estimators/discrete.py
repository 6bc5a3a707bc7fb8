"""What the discrete estimators share: fitting a cell table, and information criteria."""

import warnings
from abc import abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixest._estimators.base import JointBlock, Mixture
from mixest._families.likelihood import LEAST_PROBABILITY, CellLikelihood, log_joint_blocks
from mixest._families.table import CellTable
from mixest._input.parameters import check_integer, check_number, check_probabilities
from mixest._input.tables import Table
from mixest._input.weights import row_unit
from mixest._starts.fitting import maximize
from mixest._starts.search import Kind, Search, given
from mixest._types import Bools, Floats, Ints
from mixest.exceptions import IdentifiabilityWarning

MOST_COMPONENTS = 1000


@dataclass(frozen=True)
class Rows:
    """A user's rows under a fitted model's cells."""

    table: CellTable
    constants: Floats  # the part of each row's log density that no parameter affects
    observed: Bools


class DiscreteMixture(Mixture):
    n_components: int
    smoothing: float
    weights_init: Any
    probabilities_init: Any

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
        logs = np.log(np.maximum(self._parameters(), LEAST_PROBABILITY))
        for rows, _, log_joint in log_joint_blocks(data.table, logs):
            yield JointBlock(rows, log_joint, data.constants[rows], data.observed[rows])

    def _check_shared_parameters(self) -> int:
        check_number("smoothing", self.smoothing, 0, 10**12)
        return check_integer("n_components", self.n_components, 1, MOST_COMPONENTS)

    def _estimate(
        self,
        table: CellTable,
        constant: float,
        kinds: list[Kind],
        start: Floats | None,
        rng: np.random.Generator,
    ) -> Floats:
        """Return fitted cell parameters, and record how they were reached.

        `start` is the user's own, or the moment estimate where `method` or `init` asks for it.
        """
        k = int(self.n_components)
        weights_init = self.weights_init
        if weights_init is not None:
            weights_init = check_probabilities("weights_init", weights_init, (k,), sum_to_one=True)
        self.n_parameters_ = k - 1 + k * int((table.cells.sizes - 1).sum())
        unit = row_unit(table.weights)
        table = replace(table, weights=table.weights / unit)

        if self.method == "em":
            n_init = None if self.n_init == "auto" else int(self.n_init)
            if start is not None:
                name = self.init if self.probabilities_init is None else "given"
                kinds, n_init = [given(name, start)], 1
            elif k == 1:
                kinds, n_init = [kinds[-1]], 1
            elif self.init != "auto":
                kinds = [kind for kind in kinds if kind.name == self.init]
            search = Search(
                table, k, kinds, self.smoothing, self.max_iter, self.n_jobs, weights_init
            )
            fit = maximize(search, n_init, self.tol, rng)
            parameters, trace, converged = fit.parameters, fit.ascent.trace, fit.ascent.converged
            reached = np.array([outcome.objective for outcome in fit.outcomes])
            self.start_kinds_ = [outcome.kind for outcome in fit.outcomes]
        else:
            assert start is not None
            parameters, converged = self._smoothed(table, start), True
            trace = reached = CellLikelihood(table, self.smoothing).objectives(parameters[None])
            self.start_kinds_ = [self.method]

        self._record_ascent(unit * trace + constant, converged, unit * reached + constant)
        penalty = self.smoothing * np.log(np.maximum(parameters[:, 1:], LEAST_PROBABILITY)).sum()
        self.log_likelihood_ = float(self.objective_trace_[-1] - unit * penalty)
        return parameters

    def _smoothed(self, table: CellTable, parameters: Floats) -> Floats:
        """Add the pseudo-counts to the counts that the parameters imply."""
        likelihood = CellLikelihood(table, self.smoothing)
        counts = likelihood.point(parameters) ** 2 + likelihood.pseudo_counts
        return table.cells.normalize(counts)

    def _uses_moments(self) -> bool:
        moment_method = self._methods[1]
        if self.method == moment_method:
            return True
        return self.init == moment_method and self.probabilities_init is None

    def _draw_classes(self, n_samples: int, rng: np.random.Generator) -> Ints:
        return rng.choice(len(self.weights_), n_samples, p=self.weights_)


def warn_not_identifiable(reason: str) -> None:
    warnings.warn(
        f"The model is not identifiable: {reason}. Other parameters fit exactly as well, "
        "so do not interpret these.",
        IdentifiabilityWarning,
        stacklevel=5,
    )
