"""Covariates: columns of X that predict the class, and are not items."""

from typing import Any

import numpy as np

from mixest._input.parameters import reject
from mixest._input.tables import Table, locate, read_numbers, refuse_cells
from mixest._types import Floats

_MOST_COVARIATES = 200
_COLLINEAR = 1e-10


def locate_covariates(covariates: Any, table: Table) -> list[int]:
    if covariates is None:
        return []
    accepts = f"None or a list of up to {_MOST_COVARIATES} different columns, by name or position"
    if isinstance(covariates, str | dict | set) or not np.iterable(covariates):
        reject("covariates", accepts, covariates)
    columns = [locate("covariates", column, table.names, table.shape[1]) for column in covariates]
    if len(set(columns)) < len(columns) or len(columns) > _MOST_COVARIATES:
        reject("covariates", accepts, covariates)
    if len(columns) == table.shape[1]:
        raise ValueError("covariates names every column of X, which leaves no items.")
    return columns


def read_covariates(table: Table, needed: np.ndarray) -> Floats:
    """Return (n_covariates, n_rows) numbers. Rows that are not `needed` may lack them."""
    try:
        values = read_numbers(table)
    except ValueError as error:
        advice = "Covariates are numbers: encode a categorical one as indicators, less one."
        raise ValueError(f"{error} {advice}") from None
    rule = "A covariate cannot be missing or infinite: drop the row or impute it."
    refuse_cells(table, ~np.isfinite(values) & needed[:, None], values, rule)
    return np.where(np.isfinite(values), values, np.nan).T


def standardizer(table: Table, covariates: Floats, weights: Floats) -> tuple[Floats, Floats]:
    """Return means and scales, refusing covariates whose effects could not be told apart."""
    shares = weights / weights.sum()
    means = covariates @ shares
    constant = np.ptp(covariates, axis=1) == 0
    if constant.any():
        raise ValueError(f"The covariate in {table.describe(int(constant.argmax()))} is constant.")
    centred = covariates - means[:, None]
    largest = np.abs(centred).max(axis=1)
    scales = largest * np.sqrt((centred / largest[:, None]) ** 2 @ shares)
    standard = centred / scales[:, None]
    values, vectors = np.linalg.eigh((standard * shares) @ standard.T)
    if values[0] < _COLLINEAR:
        involved = ", ".join(
            table.describe(int(j)) for j in np.flatnonzero(np.abs(vectors[:, 0]) > 1e-3)
        )
        raise ValueError(f"The covariates in {involved} are collinear. Drop one of them.")
    return means, scales


def design_matrix(covariates: Floats, means: Floats, scales: Floats) -> Floats:
    """A row of ones, then the standardised covariates; an absent one counts as average."""
    standard = np.nan_to_num((covariates - means[:, None]) / scales[:, None])
    return np.vstack([np.ones(covariates.shape[1]), standard])
