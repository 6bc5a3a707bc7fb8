"""First and second derivatives of a cell table's likelihood, in log-odds and coefficients."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mixest._families.table import CellTable
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints

MOST_FREE_PARAMETERS = 4000
_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Derivatives:
    """Derivatives in the entries `free` of the flattened parameters.

    A weight or probability enters as its log-odds against the largest of its distribution, and
    a coefficient as its difference from the largest class's.
    """

    free: Ints
    gradient: Floats
    information: Floats  # minus the Hessian
    score_products: Floats | None  # the weighted sum of each row's score times itself


@dataclass(frozen=True)
class _Block:
    weights: Floats
    covariates: Floats  # a row of ones, where the table has none
    priors: Floats
    posteriors: Floats
    scores: Floats  # (k, n_columns, n_rows): the gradient of each class's own log density
    item_totals: Floats


def _free_cells(table: CellTable, shares: Floats) -> Ints:
    """For each class, every cell but the largest of each item."""
    cells = table.cells
    by_item_then_size = np.lexsort((-shares, np.broadcast_to(cells.items, shares.shape)))
    return np.sort(np.delete(by_item_then_size, cells.starts, axis=1), axis=1)


def _blocks(table: CellTable, parameters: Floats, cells: Ints) -> Iterator[_Block]:
    shares, coefficients = np.split(parameters, [len(table.cells.items)], axis=1)
    logs = np.log(shares)
    free_shares = np.take_along_axis(shares, cells, axis=1)[:, :, None]
    size = max(_BLOCK_CELLS // parameters.size, 128)
    for first in range(0, table.n_rows, size):
        rows = slice(first, first + size)
        counts = table.counts(rows)
        posteriors = logs @ counts
        covariates, priors = counts[:1], np.broadcast_to(shares[:, :1], posteriors.shape)
        if table.covariates is not None:
            covariates = table.covariates[:, rows]
            priors = coefficients @ covariates
            posteriors += priors
            priors /= softmax_in_place(priors)[0]
        posteriors /= softmax_in_place(posteriors)[0]
        # Every class frees as many cells of each item, so all share one layout of items.
        totals = table.cells.item_sums(counts)[table.cells.items[cells[0]]]
        scores = np.empty((len(shares), len(covariates) + cells.shape[1], counts.shape[1]))
        scores[:, : len(covariates)] = covariates
        np.subtract(counts[cells], free_shares * totals, out=scores[:, len(covariates) :])
        yield _Block(table.weights[rows], covariates, priors, posteriors, scores, totals)


def derivatives(
    table: CellTable, parameters: Floats, smoothing: float, *, with_scores: bool = False
) -> Derivatives:
    """Differentiate the smoothed log-likelihood twice, by Louis's (1982) identity."""
    n_cells = len(table.cells.items)
    cells = _free_cells(table, parameters[:, :n_cells])
    membership = np.arange(n_cells, parameters.shape[1]) if parameters.shape[1] > n_cells else [0]
    k, q = len(parameters), len(membership)
    width = q + cells.shape[1]
    information = np.zeros((k * width, k * width))
    products = np.zeros_like(information) if with_scores else None
    by_class = information.reshape(k, width, k, width)
    within = np.zeros((k, width, width))
    gradient = np.zeros((k, width))
    exposures = np.zeros(cells.shape)
    class_sizes = np.zeros(k)

    for block in _blocks(table, parameters, cells):
        scores, counts, roots = (
            block.scores,
            block.posteriors * block.weights,
            np.sqrt(block.weights),
        )
        class_sizes += counts.sum(axis=1)
        exposures += counts @ block.item_totals.T
        gradient += np.matvec(scores, counts)
        scores *= np.sqrt(counts)[:, None]
        within += scores @ scores.mT
        scores *= np.sqrt(block.posteriors)[:, None]
        row_scores = scores.reshape(k * width, -1)
        information += row_scores @ row_scores.T

        # The prior over classes has a normaliser of its own, with the same form.
        expected = block.priors[:, None] * (block.covariates * roots)
        gradient[:, :q] -= expected @ roots
        within[:, :q, :q] -= expected @ (block.covariates * roots).T
        flat = expected.reshape(k * q, -1)
        by_class[:, :q, :, :q] -= (flat @ flat.T).reshape(k, q, k, q)
        if products is not None:
            scores[:, :q] -= expected
            products += row_scores @ row_scores.T

    shares, items = np.take_along_axis(parameters, cells, axis=1), table.cells.items[cells[0]]
    pseudo_totals = smoothing * table.cells.sizes[items - 1]
    gradient[:, q:] += smoothing - pseudo_totals * shares
    spread = np.eye(len(items)) - (items[:, None] == items) * shares[:, None, :]
    within[:, q:, q:] -= ((exposures + pseudo_totals) * shares)[:, :, None] * spread
    by_class[range(k), :, range(k), :] -= within

    largest = (parameters[:, 0] if table.covariates is None else class_sizes).argmax()
    kept = np.delete(np.arange(k * width), largest * width + np.arange(q))
    columns = np.hstack([np.broadcast_to(membership, (k, q)), cells])
    free = (columns + parameters.shape[1] * np.arange(k)[:, None]).ravel()[kept]
    square = np.ix_(kept, kept)
    return Derivatives(
        free,
        gradient.ravel()[kept],
        information[square],
        None if products is None else products[square],
    )


def newton_cost(table: CellTable, k: int) -> float:
    """The time of one Newton step, in accelerated EM iterations; infinite if it is too large."""
    n_free = k * (1 + int((table.cells.sizes - 1).sum()))
    if n_free > MOST_FREE_PARAMETERS:
        return np.inf
    overhead = 1e6
    newton = table.n_rows * n_free * (n_free / 2 + 100) + n_free**3 + 10 * overhead
    return newton / (3 * (k * (2 * table.n_entries + 100 * table.n_rows) + overhead))
