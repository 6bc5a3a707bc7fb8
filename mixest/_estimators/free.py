"""Mixtures whose classes each have their own weight and their own probabilities."""

from abc import abstractmethod
from typing import Any

import numpy as np

from mixest._estimators.base import Fitting
from mixest._estimators.discrete import DiscreteMixture, warn_not_identifiable
from mixest._families.likelihood import CellLikelihood
from mixest._families.regression import RegressionLikelihood, class_priors
from mixest._families.table import CellTable
from mixest._input.parameters import check_integer, check_number, check_probabilities
from mixest._input.weights import row_unit
from mixest._starts.search import Kind, Plan, given
from mixest._statistics.classes import describe_redundancy, redundant_classes
from mixest._types import Floats

MOST_COMPONENTS = 1000
_MOST_PROBABILITIES = 10**8


class FreeMixture(DiscreteMixture):
    _size_name = "n_components"

    n_components: int
    smoothing: float
    weights_init: Any
    probabilities_init: Any

    @abstractmethod
    def _why_not_identifiable(self, table: CellTable) -> str | None:
        """What the counts of trials or of parameters already rule out."""

    def _check_size(self) -> int:
        check_number("smoothing", self.smoothing, 0, 10**12)
        k = check_integer("n_components", self.n_components, 1, MOST_COMPONENTS)
        if k * self.n_features_in_ > _MOST_PROBABILITIES:
            raise ValueError(
                f"n_components times the columns of X must be at most {_MOST_PROBABILITIES:.0e}; "
                f"got {k:,} by {self.n_features_in_:,}."
            )
        return k

    def _sort_keys(self, weights: Floats, parameters: Floats) -> Floats:
        return -weights

    def _estimate_classes(
        self,
        table: CellTable,
        constant: float,
        kinds: list[Kind],
        start: Floats | None,
        fitting: Fitting,
    ) -> Floats:
        """Return the fitted cell parameters in their stable order, and set `weights_`."""
        k, weights = int(self.n_components), self.weights_init
        if weights is not None:
            weights = check_probabilities("weights_init", weights, (k,), sum_to_one=True)
        likelihood = CellLikelihood if table.covariates is None else RegressionLikelihood
        plan = Plan(k, kinds, float(self.smoothing), likelihood, weights)
        name = self.init if self.probabilities_init is None else "given"
        first = None if start is None else given(name, start, loosen=name != "given")
        parameters = self._estimate(table, constant, plan, first, fitting)

        weights, per_class = parameters[:, 0], 1
        if table.covariates is not None:
            per_class = len(table.covariates)
            priors = class_priors(parameters[:, -per_class:], table.covariates)
            weights = priors @ table.weights / table.weights.sum()
        order = self._sort_keys(weights, parameters).argsort(kind="stable")
        self.weights_, parameters = weights[order], parameters[order]
        drawn = table.cells.item_sums(table.totals)[1:] > 0
        self.n_parameters_ = (k - 1) * per_class + k * int((table.cells.sizes - 1) @ drawn)
        self.empty_classes_, self.duplicate_classes_ = redundant_classes(
            table, self.weights_, parameters, row_unit(table.weights)
        )
        if reason := self._why_not_identifiable(table) or self._redundancy():
            warn_not_identifiable(reason)
        return parameters

    def _redundancy(self) -> str:
        facts = describe_redundancy(self.empty_classes_, self.duplicate_classes_)
        return facts and f"the data hold fewer than {len(self.weights_)} classes ({facts})"

    def _too_many_parameters(self, log_outcomes: float, outcomes: str) -> str | None:
        n_outcomes = round(np.exp(min(log_outcomes, 40)))
        if self.n_parameters_ < n_outcomes:
            return None
        return (
            f"{len(self.weights_)} classes have {self.n_parameters_} parameters, but the "
            f"{n_outcomes} possible {outcomes} can determine only {n_outcomes - 1}"
        )

    def _notes(self) -> list[str]:
        reason = self._redundancy()
        return super()._notes() + [f"Not identifiable: {reason}."] * bool(reason)

    def _named(self, values: np.ndarray) -> dict[str, Any]:
        return {"weights": values[:, 0], "probabilities": values[:, 1:]}

    def _grown_start(self, size: int) -> dict[str, Any]:
        values = self._estimates().values
        copies = np.arange(size) % len(values)
        values = values[copies]
        values[:, 0] /= np.bincount(copies)[copies]
        named = self._named(values)
        return {"weights_init": named["weights"], "probabilities_init": named["probabilities"]}
