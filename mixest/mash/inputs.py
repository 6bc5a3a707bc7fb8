"""Building the estimator's `X` from what association software reports."""

from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy.special import betaln, hyp2f1, ndtri_exp, stdtr

from mixest._input.parameters import check_floats, reject
from mixest._input.tables import Table, read_numbers, read_table, refuse_cells
from mixest._types import Floats
from mixest._warn import warn


def stack_effects(
    estimates: Any, standard_errors: Any = None, *, p_values: Any = None, df: Any = None
) -> Any:
    """Return `[estimates | standard errors]`, the `X` that `MashRhoEM` takes.

    Parameters
    ----------
    estimates : array-like or data frame of shape (n_rows, n_conditions)
    standard_errors : array-like, data frame or float, optional
        One per cell, one per condition, or one for all.
    p_values : array-like or data frame, optional
        Two-sided, in place of `standard_errors`. A cell with p = 1 or an estimate of 0 then
        implies no standard error, and is left missing with a warning.
    df : array-like, data frame or float, optional
        The degrees of freedom behind `standard_errors`, which are widened so that a normal
        test gives the t-test's p-value.

    Returns
    -------
    ndarray or data frame of shape (n_rows, 2 * n_conditions)
        A frame keeps the index and the names of `estimates`; the errors' names end in "_se".
        Other frames with the same row or column names are first put in the same order.

    Examples
    --------
    >>> stack_effects([[1.96, -1.0]], p_values=[[0.05, 0.3173]]).round(2)
    array([[ 1.96, -1.  ,  1.  ,  1.  ]])
    """
    table = read_table(estimates)
    values = read_numbers(table)
    if (standard_errors is None) == (p_values is None):
        raise ValueError("Pass exactly one of standard_errors and p_values.")
    if p_values is not None:
        if df is not None:
            raise ValueError("df goes with standard_errors; p_values already allow for it.")
        errors = _errors_from_p_values(table, values, _aligned("p_values", p_values, table))
    else:
        errors = _aligned("standard_errors", standard_errors, table)
        invalid = (errors < 0) | ((errors == 0) & ~np.isnan(values))
        refuse_cells(table, invalid, errors, "standard_errors must be positive.")
        if df is not None:
            freedom = _aligned("df", df, table)
            refuse_cells(table, freedom <= 0, freedom, "df must be positive.")
            errors = errors * _t_inflation(np.abs(values) / errors, freedom)
    X = np.hstack([values, errors])
    if table.names is None:
        return X
    names = [*table.names, *(f"{name}_se" for name in table.names)]
    frame = nw.from_numpy(X, names, backend=table.source.implementation).to_native()
    if table.row_names is not None:
        frame.index = table.row_names
    return frame


def _aligned(name: str, given: Any, estimates: Table) -> Floats:
    """Return a companion of the estimates in their shape, and in their order where labelled."""
    accepts = f"a number, one number per condition, or a table of shape {estimates.shape}"
    if np.ndim(given) < 2:
        numbers = check_floats(name, given, accepts)
        if numbers.shape not in {(), estimates.shape[1:]}:
            reject(name, accepts, given)
        labels = getattr(given, "index", None)
        if estimates.names and np.iterable(labels):
            numbers = numbers[_column_order([str(label) for label in labels], estimates.names)]
        return np.broadcast_to(numbers, estimates.shape)
    table = read_table(given)
    if table.shape != estimates.shape:
        raise ValueError(f"{name} must be {accepts}; got shape {table.shape}.")
    numbers = read_numbers(table)
    if table.names and estimates.names:
        numbers = numbers[:, _column_order(table.names, estimates.names)]
    rows, wanted = table.row_names, estimates.row_names
    if rows is None or wanted is None or rows.equals(wanted):
        return numbers
    if not (rows.is_unique and wanted.isin(rows).all()):
        raise ValueError(f"{name} and estimates must have the same row names, each once.")
    return numbers[rows.get_indexer(wanted)]


def _column_order(names: list[str], wanted: list[str]) -> list[int] | slice:
    return [names.index(name) for name in wanted] if set(names) == set(wanted) else slice(None)


def _errors_from_p_values(table: Table, estimates: Floats, p_values: Floats) -> Floats:
    rule = "p_values must be above 0 and at most 1; where one underflowed, use standard_errors."
    refuse_cells(table, (p_values <= 0) | (p_values > 1), p_values, rule)
    silent = (p_values == 1) | (estimates == 0)
    if silent.any():
        warn(
            f"{silent.sum():,} cell(s) have p = 1 or an estimate of 0, which implies no "
            "standard error. They are left missing."
        )
    z = -ndtri_exp(np.log(p_values) - np.log(2))
    return np.abs(estimates) / np.where(silent, np.nan, z)


def _t_inflation(t: Floats, df: Floats) -> Floats:
    """The ratio of t to the normal deviate with the same tail."""
    df = np.minimum(df, 1e15)
    # The ratio is flat at zero, where the formula is 0 / 0.
    t = np.maximum(t, 1e-6)
    tails = stdtr(df, -t)
    log_tails = np.log(np.maximum(tails, 1e-300))
    if (far := tails < 1e-300).any():
        # The incomplete beta function's series, in logs.
        half, odds = df[far] / 2, df[far] / t[far] ** 2
        log_density = -(half - 0.5) * np.log1p(1 / odds) + np.log(odds) / 2
        series = np.log(hyp2f1(1, 0.5, half + 1, -odds))
        log_tails[far] = log_density - np.log(2 * half) - betaln(half, 0.5) + series
    return t / -ndtri_exp(log_tails)
