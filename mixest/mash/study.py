"""A user's table of effects, checked and ready to learn from."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.effects import read_effects
from mixest._input.parameters import check_number
from mixest._input.tables import Table, locate
from mixest._input.weights import refuse_empty, row_unit
from mixest._types import Floats, Ints
from mixest.mash.apply import Scaling
from mixest.mash.correlation import looks_null, nearby_correlation, pairwise_correlation, z_scores
from mixest.mash.noise import Baseline, Effects

_FEWEST_NULL_SHARE = 0.01
_COLLINEAR = 1 - 1e-7
FIX_IT = "or hold it fixed with residual_correlation (0 for independent noise)"


@dataclass(frozen=True)
class Study:
    """The rows that hold data and have weight; `rows` gives their positions in the table."""

    effects: Effects
    weights: Floats  # in multiples of `unit`
    unit: float
    rows: Ints
    scaling: Scaling
    names: list[str] | None

    def describe(self, condition: int) -> str:
        return f"condition {self.names[condition]!r}" if self.names else f"condition {condition}"

    def rough_correlation(self) -> Floats:
        """Refuse data that cannot tell the residual correlation; else return a place to start."""
        effects, weights = self.effects, self.weights
        size, observed = effects.n_conditions, effects.errors > 0
        if weights.sum() <= size:
            raise ValueError(
                f"The residual correlation of {size} conditions cannot be estimated from "
                f"{weights.sum():g} sample(s). Add rows, {FIX_IT}."
            )
        quiet = looks_null(z_scores(*effects.marginals(np.eye(size))))
        if weights[quiet].sum() < _FEWEST_NULL_SHARE * weights.sum():
            raise ValueError(
                "Practically no row of X looks null, so the residual correlation cannot be told "
                "from shared effects. If the rows were chosen for their strength, estimate it on "
                f"random rows instead, {FIX_IT}."
            )
        z = z_scores(effects.estimates, effects.errors)
        self._refuse_copies(np.triu(pairwise_correlation(z, observed, weights, 10), 1))
        if effects.baseline is not None:
            # Each row's own level would pass for correlation.
            return np.eye(size)
        return nearby_correlation(pairwise_correlation(z, observed, weights * quiet, 10), 0.01)

    def _refuse_copies(self, correlations: Floats) -> None:
        first, second = np.unravel_index(np.abs(correlations).argmax(), correlations.shape)
        if abs(correlations[first, second]) > _COLLINEAR:
            raise ValueError(
                f"The z-scores of {self.describe(int(first))} and {self.describe(int(second))} "
                f"are copies, so their residual correlation is singular. Drop one, {FIX_IT}."
            )


def read_study(
    table: Table, weights: Floats, standard_errors: Any, alpha: Any, baseline: Any
) -> Study:
    alpha = check_number("alpha", alpha, 0, 1)
    data = read_effects(table, standard_errors)
    baseline = check_baseline(baseline, data.names, data.estimates.shape[1], alpha)
    effects = Effects.from_measurements(data, alpha, baseline)
    rows = np.flatnonzero(effects.informative & (weights > 0))
    refuse_empty(len(rows))
    if len(rows) < len(effects):
        effects, data, weights = effects.take(rows), data.take(rows), weights[rows]
    observed = data.observed
    counts = weights @ observed
    logs = weights @ np.log(np.where(observed, data.errors, 1))
    typical_errors = np.exp(logs / np.where(counts > 0, counts, 1))
    unit = row_unit(weights)
    scaling = Scaling(alpha, baseline, typical_errors)
    return Study(effects, weights / unit, unit, rows, scaling, data.names)


def check_baseline(baseline: Any, names: list[str] | None, size: int, alpha: float) -> Baseline:
    if baseline is None:
        return None
    if size < 2:
        raise ValueError("baseline needs at least two conditions to compare.")
    if alpha != 0:
        raise ValueError(
            "baseline needs alpha=0: otherwise each cell is on the scale of its own standard "
            "error, and differences between cells are not differences between effects."
        )
    if isinstance(baseline, str) and baseline == "mean":
        return "mean"
    return locate("baseline, unless None or 'mean',", baseline, names, size)


def effect_names(names: list[str] | None, size: int, baseline: Baseline) -> list[str]:
    """Label what is reported: the conditions, or their contrasts with the baseline."""
    names = names or [f"condition_{position + 1}" for position in range(size)]
    if baseline is None:
        return names
    if baseline == "mean":
        return [f"{name}-mean" for name in names]
    return [f"{name}-{names[baseline]}" for name in names[:baseline] + names[baseline + 1 :]]
