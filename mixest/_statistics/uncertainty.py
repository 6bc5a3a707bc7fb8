"""Standard errors and intervals from the curvature of the likelihood."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, ndtri

from mixest._families.derivatives import MOST_FREE_PARAMETERS, Derivatives, derivatives
from mixest._families.factors import FactorLikelihood, factor_derivatives
from mixest._families.likelihood import LEAST_COUNT, CellLikelihood
from mixest._families.regression import class_priors
from mixest._families.table import CellTable
from mixest._input.weights import row_unit
from mixest._types import Bools, Floats

METHODS = ("observed", "outer", "sandwich")
_BOUNDARY_COUNT = 0.05
_BOUNDARY_FACTOR = 1e-5
_FLAT = 1e-6
_BISECTIONS = 14


@dataclass(frozen=True)
class Spread:
    """Arrays in the shape of the estimates."""

    errors: Floats
    lower: Floats
    upper: Floats
    on_boundary: Bools


def _covariance_roots(local: Derivatives, kept: Bools, method: str) -> tuple[Floats, Floats]:
    """Return R with covariance R R', and the directions in which the likelihood is flat."""
    square = np.ix_(kept, kept)
    products = local.information if local.score_products is None else local.score_products
    information = (products if method == "outer" else local.information)[square]
    scales = np.sqrt(np.abs(information.diagonal()) + 1e-100)[:, None]
    values, vectors = np.linalg.eigh(information / scales / scales.T)
    curved = values > _FLAT
    root = vectors[:, curved] / np.sqrt(values[curved]) / scales
    if method == "sandwich":
        middle, axes = np.linalg.eigh(root.T @ products[square] @ root)
        root = root @ axes * np.sqrt(np.maximum(middle, 0))
    return root, vectors[:, ~curved] / scales


def _errors(
    local: Derivatives, fixed: Bools, method: str, push: Callable[[Floats], Floats]
) -> Floats:
    """The delta method. `push` maps changes in the free parameters to changes in the estimates."""
    kept = ~fixed.ravel()[local.free]
    lengths = []
    for directions in _covariance_roots(local, kept, method):
        changes = np.zeros((directions.shape[1], fixed.size))
        changes[:, local.free[kept]] = directions.T
        lengths.append(np.linalg.norm(push(changes.reshape(-1, *fixed.shape)), axis=0))
    errors, along_flat = lengths
    return np.where(along_flat > 1e-2 * errors + 1e-9, np.inf, errors)


def _logit_interval(shares: Floats, errors: Floats, z: float) -> tuple[Floats, Floats]:
    inside = np.clip(shares, 1e-15, 1 - 1e-15)
    margins = z * errors / (inside * (1 - inside))
    return expit(logit(inside) - margins), expit(logit(inside) + margins)


def _reach(score: Callable[[Floats], Floats], n_entries: int, level: float) -> Floats:
    """How far each boundary entry can move inward, by itself, before the data object.

    When classes are known, this is Clopper and Pearson's bound.
    """
    bar = score(np.zeros(n_entries)) + np.log((1 - level) / 2)
    low, high = np.full(n_entries, -35.0), np.full(n_entries, 15.0)
    for _ in range(_BISECTIONS):
        middle = (low + high) / 2
        allowed = score(expit(middle)) > bar
        low, high = np.where(allowed, middle, low), np.where(allowed, high, middle)
    return expit((low + high) / 2)


def class_spread(
    table: CellTable,
    parameters: Floats,
    estimates: Floats,
    to_units: Floats,
    smoothing: float,
    method: str,
    level: float,
) -> Spread:
    """For a free mixture. `to_units` maps standardised coefficients to those in `estimates`."""
    cells, n_cells, k = table.cells, len(table.cells.items), len(parameters)
    if k * (parameters.shape[1] - len(cells.sizes)) > MOST_FREE_PARAMETERS:
        raise ValueError(
            f"Standard errors are limited to {MOST_FREE_PARAMETERS:,} free parameters. "
            "Use bootstrap_intervals."
        )
    unit, shares = row_unit(table.weights), estimates[:, :n_cells]
    counts = shares * shares[:, :1] * cells.item_totals(table.totals)
    counts[:, 0] = shares[:, 0] * table.totals[0]
    vanishing = counts < _BOUNDARY_COUNT * unit
    # An entry is at one when all the others of its distribution vanish.
    n_inside = cells.item_totals(1.0 * ~vanishing)
    n_inside[:, 0] = (~vanishing[:, 0]).sum()
    certain = ~vanishing & (n_inside == 1)
    fixed = np.zeros(parameters.shape, dtype=bool)
    fixed[:, :n_cells] = vanishing

    floored = parameters.copy()
    floored[:, :n_cells] = np.maximum(floored[:, :n_cells], LEAST_COUNT**2)
    local = derivatives(table, floored, smoothing * unit, with_scores=method != "observed")
    errors = _errors(local, fixed, method, lambda change: _push(table, floored, to_units, change))

    z = ndtri((1 + level) / 2)
    lower, upper = estimates - z * errors, estimates + z * errors
    lower[:, :n_cells], upper[:, :n_cells] = _logit_interval(shares, errors[:, :n_cells], z)
    reach = np.zeros(shares.shape)
    reach[vanishing] = _vanishing_reach(table, floored, vanishing, level)
    given_up = cells.item_totals(reach)
    given_up[:, 0] = reach[:, 0].sum()
    on_boundary = fixed.copy()
    on_boundary[:, :n_cells] |= certain
    lower[fixed], upper[fixed] = 0, np.maximum(reach, shares)[vanishing]
    lower[:, :n_cells][certain] = np.clip(1 - given_up, 0, shares)[certain]
    upper[:, :n_cells][certain] = 1
    return Spread(np.where(on_boundary, np.nan, errors), lower, upper, on_boundary)


def _push(table: CellTable, parameters: Floats, to_units: Floats, changes: Floats) -> Floats:
    n_cells = len(table.cells.items)
    shares, coefficients = np.split(parameters, [n_cells], axis=1)
    moved = changes[..., :n_cells] * shares
    totals = table.cells.item_totals(moved)
    totals[..., 0] = moved[..., 0].sum(axis=1, keepdims=True)
    moved -= shares * totals
    shifts = changes[..., n_cells:]
    if table.covariates is not None:
        # The weights are the mean of the rows' own class probabilities.
        priors = class_priors(coefficients, table.covariates)
        weighted = priors[:, None] * (table.covariates * table.weights / table.totals[0])
        moved[..., 0] = np.vecdot(shifts, weighted.sum(axis=2))
        moved[..., 0] -= np.tensordot(shifts, weighted @ priors.T, axes=2)
    return np.concatenate([moved, (shifts - shifts[:, :1]) @ to_units], axis=-1)


def _vanishing_reach(
    table: CellTable, parameters: Floats, vanishing: Bools, level: float
) -> Floats:
    likelihood, cells = CellLikelihood(table, 0), table.cells
    n_cells = len(cells.items)

    def reach(classes: np.ndarray, columns: np.ndarray) -> Floats:
        entries = np.arange(len(classes)), classes, columns
        same_class = np.arange(len(parameters)) == classes[:, None]
        siblings = (cells.items == cells.items[columns, None])[:, None] & (
            same_class | (columns == 0)[:, None]
        )[..., None]

        def score(distances: Floats) -> Floats:
            stack = np.repeat(parameters[None], len(classes), axis=0)
            stack[..., :n_cells] *= 1 - siblings * distances[:, None, None]
            stack[entries] += distances
            return likelihood.objectives(stack)

        return _reach(score, len(classes), level)

    entries = np.argwhere(vanishing)
    chunks = [entries[first : first + 32] for first in range(0, len(entries), 32)]
    return np.concatenate([[], *(reach(*chunk.T) for chunk in chunks)])


def factor_spread(table: CellTable, parameters: Floats, method: str, level: float) -> Spread:
    low, high = parameters < _BOUNDARY_FACTOR, parameters > 1 - _BOUNDARY_FACTOR
    fixed = low | high
    local = factor_derivatives(table, parameters, with_scores=method != "observed")
    errors = _errors(local, fixed, method, lambda change: change * parameters)
    lower, upper = _logit_interval(parameters, errors, ndtri((1 + level) / 2))
    if fixed.any():
        inward = np.diag(np.where(low, 1 - parameters, -parameters))[fixed]
        objectives = FactorLikelihood(table, 0).objectives
        reach = _reach(
            lambda far: objectives(parameters + far[:, None] * inward), len(inward), level
        )
        ends = parameters + reach @ inward
        lower[low], upper[low], lower[high], upper[high] = 0, ends[low], ends[high], 1
    return Spread(np.where(fixed, np.nan, errors), lower, upper, fixed)
