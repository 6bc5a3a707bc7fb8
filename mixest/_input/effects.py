"""The layout [estimates | standard errors]."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from mixest._input.blocks import check_two_blocks
from mixest._input.parameters import check_floats, reject
from mixest._input.tables import Table, read_numbers, refuse_cells
from mixest._types import Bools, Floats, Ints

MOST_CONDITIONS = 500
# Beyond these, squares overflow or swamp the differences between components.
LARGEST_Z = 1e6
_LARGEST_SCALE = 1e60

_ESTIMATE_WORDS = {"b", "beta", "betahat", "bhat", "coef", "effect", "est", "estimate", "slope"}
_ERROR_WORDS = {"err", "error", "s", "sd", "se", "sebetahat", "shat", "std", "stderr"}


@dataclass(frozen=True)
class Measurements:
    """Estimates and their standard errors, both (n_rows, n_conditions), as the user gave them."""

    estimates: Floats
    errors: Floats
    names: list[str] | None

    @property
    def observed(self) -> Bools:
        return ~np.isnan(self.estimates) & np.isfinite(self.errors)

    def take(self, rows: slice | Ints | Bools) -> Measurements:
        return replace(self, estimates=self.estimates[rows], errors=self.errors[rows])


def read_effects(table: Table, standard_errors: Any) -> Measurements:
    width = table.shape[1]
    if standard_errors is None:
        advice = "If X holds estimates alone, pass standard_errors (1 for z-scores)."
        layout = "[estimates | standard errors]"
        width = check_two_blocks(table, layout, _ESTIMATE_WORDS, _ERROR_WORDS, advice)
    if width > MOST_CONDITIONS:
        raise ValueError(
            f"X has {width:,} conditions, and the limit is {MOST_CONDITIONS}. "
            "Rows are effects and columns are conditions: is X transposed?"
        )
    values = read_numbers(table)
    estimates = values[:, :width]
    rule = f"Estimates must be finite and below {_LARGEST_SCALE:g}; mark a missing one with NaN."
    refuse_cells(table, np.abs(estimates) > _LARGEST_SCALE, estimates, rule)
    if standard_errors is None:
        errors = values[:, width:]
        invalid = (errors < 0) | ((errors < 1 / _LARGEST_SCALE) & ~np.isnan(estimates))
        rule = f"Standard errors, the second half of X, must be positive. {advice}"
        refuse_cells(table, invalid, errors, rule, first_column=width)
        invalid = (errors > _LARGEST_SCALE) & np.isfinite(errors)
        rule = f"Standard errors must be below {_LARGEST_SCALE:g}, or inf for a missing cell."
        refuse_cells(table, invalid, errors, rule, first_column=width)
    else:
        errors = np.broadcast_to(_check_common_errors(standard_errors, width), estimates.shape)
    rule = f"An estimate cannot be more than {LARGEST_Z:g} standard errors from zero."
    refuse_cells(table, np.abs(estimates) > LARGEST_Z * errors, estimates, rule)
    return Measurements(estimates, errors, table.names and table.names[:width])


def _check_common_errors(standard_errors: Any, width: int) -> Floats:
    accepts = (
        f"None, a positive number, or {width} positive numbers, one per condition "
        "(errors that differ by row go in X)"
    )
    errors = check_floats("standard_errors", standard_errors, accepts)
    in_range = (errors >= 1 / _LARGEST_SCALE) & (errors <= _LARGEST_SCALE)
    if errors.shape not in {(), (width,)} or not in_range.all():
        reject("standard_errors", accepts, standard_errors)
    return errors
