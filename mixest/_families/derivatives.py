"""First and second derivatives of the cell likelihood, in log-odds."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from mixest._families.likelihood import LEAST_COUNT, CellLikelihood
from mixest._families.table import Cells, CellTable
from mixest._optimize.newton import Quadratic
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints

MOST_FREE_PARAMETERS = 4000
_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Derivatives:
    """Derivatives in the log-odds of each free entry against the largest of its distribution.

    `free` indexes the flattened (k, 1 + n_cells) parameters.
    """

    free: Ints
    gradient: Floats
    information: Floats  # minus the Hessian


def free_columns(cells: Cells, parameters: Floats) -> Ints:
    """For each class, every column but the largest cell of each item; column 0 comes first."""
    by_item_then_size = np.lexsort((-parameters, np.broadcast_to(cells.items, parameters.shape)))
    return np.sort(np.delete(by_item_then_size, cells.starts[1:], axis=1), axis=1)


def class_scores(
    table: CellTable, parameters: Floats, columns: Ints
) -> Iterator[tuple[Floats, Floats, Floats, Floats]]:
    """Yield, by block: row weights, posteriors, each class's own scores, and the item totals.

    A class's scores, (k, n_columns, n_rows), are the gradient of its log density at a row.
    """
    log_parameters = np.log(parameters)
    expected_shares = np.take_along_axis(parameters, columns, axis=1)[:, :, None].copy()
    expected_shares[:, 0] = 0
    size = max(_BLOCK_CELLS // columns.size, 128)
    for first in range(0, table.n_rows, size):
        rows = slice(first, first + size)
        counts = table.counts(rows)
        posteriors = log_parameters @ counts
        posteriors /= softmax_in_place(posteriors)[0]
        # Every class frees as many cells of each item, so all share one layout of items.
        totals = np.add.reduceat(counts, table.cells.starts)[table.cells.items[columns[0]]]
        yield table.weights[rows], posteriors, counts[columns] - expected_shares * totals, totals


def derivatives(likelihood: CellLikelihood, parameters: Floats) -> Derivatives:
    """Differentiate the smoothed objective twice, by Louis's (1982) identity."""
    table = likelihood.table
    columns = free_columns(table.cells, parameters)
    k, width = columns.shape
    information = np.zeros((k * width, k * width))
    within = np.zeros((k, width, width))
    gradient = np.zeros((k, width))
    exposures = np.zeros((k, width))
    for weights, posteriors, scores, totals in class_scores(table, parameters, columns):
        exposures += (posteriors * weights) @ totals.T
        gradient += np.matvec(scores, posteriors * weights)
        scores *= np.sqrt(posteriors * weights)[:, None]
        within += scores @ scores.mT
        scores *= np.sqrt(posteriors)[:, None]
        row_scores = scores.reshape(k * width, -1)
        information += row_scores @ row_scores.T

    shares = np.take_along_axis(parameters, columns, axis=1)
    items = table.cells.items[columns[0]]
    pseudo_totals = likelihood.smoothing * table.cells.sizes[items[1:] - 1]
    exposures[:, 1:] += pseudo_totals
    gradient[:, 1:] += likelihood.smoothing - pseudo_totals * shares[:, 1:]
    exposures[:, 0] = 0
    spread = np.eye(width) - (items[:, None] == items) * shares[:, None, :]
    by_class = information.reshape(k, width, k, width)
    by_class[range(k), :, range(k), :] += (exposures * shares)[:, :, None] * spread - within

    class_weights, total = parameters[:, 0], table.totals[0]
    gradient[:, 0] -= total * class_weights
    by_class[:, 0, :, 0] += total * (
        np.diag(class_weights) - np.outer(class_weights, class_weights)
    )

    kept = np.delete(np.arange(k * width), class_weights.argmax() * width)
    flat = (columns + parameters.shape[1] * np.arange(k)[:, None]).ravel()
    return Derivatives(flat[kept], gradient.ravel()[kept], information[np.ix_(kept, kept)])


def expand(likelihood: CellLikelihood, point: Floats) -> Quadratic:
    """Return the objective's expansion in the point's own square-root coordinates.

    There a probability of zero is an ordinary stationary point, which log-odds never reach.
    """
    roots = np.sqrt(np.maximum(point * point, LEAST_COUNT))
    local = derivatives(likelihood, likelihood.parameters(point))
    inverse = 1 / roots.ravel()[local.free]
    curvature = local.information * np.outer(inverse, inverse)
    curvature[np.diag_indices_from(curvature)] += local.gradient * inverse**2 / 2

    def move(shift: Floats) -> Floats:
        moved = roots.copy()
        moved.flat[local.free] += shift / 2
        return moved

    return Quadratic(local.gradient * inverse, curvature, move)


def newton_cost(table: CellTable, k: int) -> float:
    """The time of one Newton step, in accelerated EM iterations; infinite if it is too large."""
    n_free = k * (1 + int((table.cells.sizes - 1).sum()))
    if n_free > MOST_FREE_PARAMETERS:
        return np.inf
    overhead = 1e6
    newton = table.n_rows * n_free * (n_free / 2 + 100) + n_free**3 + 10 * overhead
    return newton / (3 * (k * (2 * table.n_entries + 100 * table.n_rows) + overhead))
