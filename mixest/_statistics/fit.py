"""Measures of fit for a table of distinct rows."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaln

from mixest._families.table import CellTable
from mixest._input.rows import group_rows
from mixest._types import Floats

_MOST_CELLS = 4000
_BLOCK_ROWS = 2048


@dataclass(frozen=True)
class Discrepancy:
    g_squared: float
    chi_squared: float
    n_free_cells: float


def discrepancy(table: CellTable, log_probabilities: Floats) -> Discrepancy:
    """Compare each row's count with its expectation among the rows of the same design.

    Rows share a design when they have the same missing items, trials, length and covariates.
    """
    varying, draws = table.varying_item_counts()
    covariates = [] if table.covariates is None else list(table.covariates)
    examples, designs = group_rows([*draws, *covariates], table.n_rows)
    counts = table.weights
    log_ratios = np.log(counts / np.bincount(designs, counts)[designs]) - log_probabilities

    sizes = table.cells.sizes[:, None]
    log_cells = np.log(sizes[~varying]).sum() + log_multisets(
        draws[:, examples], sizes[varying]
    ).sum(axis=0)
    with np.errstate(over="ignore"):
        # Unobserved cells add their expected counts, which is what subtracting the total does.
        chi_squared = counts @ np.expm1(log_ratios)
        n_free_cells = np.expm1(log_cells).round().sum()
    return Discrepancy(
        max(2 * float(counts @ log_ratios), 0), max(float(chi_squared), 0), float(n_free_cells)
    )


def log_multisets(n_draws: Floats | int, n_cells: np.ndarray | int) -> Floats:
    """The log of the number of ways to share draws among cells."""
    return -np.log(n_draws + n_cells) - betaln(n_draws + 1, n_cells)


def pairwise_residuals(table: CellTable, shares: Floats, posteriors: Floats) -> Floats:
    """Return Pearson's statistic per degree of freedom for each two-way table of items."""
    cells = table.cells
    if len(cells.items) > _MOST_CELLS:
        raise ValueError(f"Bivariate residuals are limited to {_MOST_CELLS:,} answers in all.")
    varying, _ = table.varying_item_counts()
    # Items that everyone answered share one indicator: that of the row itself.
    indicators = np.append(0, 1 + np.flatnonzero(varying))
    indicator_of_cell = np.append(0, varying.cumsum() * varying)[cells.items]
    observed = np.zeros((len(cells.items),) * 2)
    class_sizes = np.zeros((len(shares), len(indicators), len(indicators)))
    for first in range(0, table.n_rows, _BLOCK_ROWS):
        rows = slice(first, first + _BLOCK_ROWS)
        counts, weights = table.counts(rows), table.weights[rows]
        observed += (counts * weights) @ counts.T
        answered = cells.item_sums(counts)[indicators]
        for sizes, posterior in zip(class_sizes, posteriors[rows].T, strict=True):
            sizes += (answered * (weights * posterior)) @ answered.T
    expected = np.full_like(observed, 1e-300)
    for sizes, share in zip(class_sizes, shares, strict=True):
        expected += sizes[np.ix_(indicator_of_cell, indicator_of_cell)] * np.outer(share, share)
    expected[cells.items[:, None] == cells.items] = 1
    statistics = cells.item_sums(cells.item_sums((observed - expected) ** 2 / expected).T)[1:, 1:]
    freedom = np.outer(cells.sizes - 1.0, cells.sizes - 1)
    np.fill_diagonal(freedom, 0)
    return statistics / np.where(freedom > 0, freedom, np.nan)


def dispersion(table: CellTable, probabilities: Floats, posteriors: Floats) -> tuple[float, float]:
    """Return the within-class variance of counts over the binomial's, and its standard error.

    Under the model, each posterior-weighted squared Pearson residual has a mean of exactly one.
    """
    counts = table.counts(slice(None))
    successes, trials = counts[2::2], counts[1::2] + counts[2::2]
    telling = trials > 1
    if not telling.any():
        raise ValueError("Overdispersion shows only in rows with at least two trials.")
    excess = np.zeros(table.n_rows)
    for chances, posterior in zip(probabilities[:, :, None], posteriors.T, strict=True):
        variances = np.maximum(trials * chances * (1 - chances), 1e-12)
        excess += posterior * (((successes - trials * chances) ** 2 / variances - 1) * telling).sum(
            axis=0
        )
    weights = table.weights
    n_counts = weights @ telling.sum(axis=0)
    spread = np.sqrt(weights @ (excess - np.average(excess, weights=weights)) ** 2)
    return float(1 + weights @ excess / n_counts), float(spread / n_counts)
