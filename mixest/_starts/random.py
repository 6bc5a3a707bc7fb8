"""Random starts, and random splits of a known optimum. Each returns a stack of parameters."""

import numpy as np

from mixest._families.table import CellTable
from mixest._types import Floats


def marginal_shares(table: CellTable) -> Floats:
    """The one-class model, kept off the boundary."""
    return table.cells.normalize(table.totals[None] + 0.5)[0]


def _with_equal_weights(table: CellTable, counts: Floats) -> Floats:
    counts[..., 0] = 1
    return table.cells.normalize(counts)


def uniform_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    return _with_equal_weights(table, rng.uniform(1e-3, 1, (n_starts, k, len(table.totals))))


def row_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Centre each class on a row: with many trials, a class far from every row never recovers."""
    # Half the chance goes by distinct row, which favours small classes.
    chances = (table.weights / table.weights.sum() + 1 / table.n_rows) / 2
    rows = rng.choice(table.n_rows, n_starts * k, p=chances)
    prior = marginal_shares(table) * rng.uniform(0.5, 1.5, (n_starts * k, len(table.totals)))
    return _with_equal_weights(table, (table.counts(rows).T + prior).reshape(n_starts, k, -1))


def jitter(table: CellTable, shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Factors that shift a typical row's log density by about one."""
    draws_per_row = table.totals[1:].sum() / table.totals[0]
    return np.exp(rng.standard_normal(shape) / np.sqrt(max(draws_per_row, 1)))


def central_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Start every class near the marginal shares, and let the data pull them apart."""
    factors = jitter(table, (n_starts, k, len(table.totals)), rng)
    return _with_equal_weights(table, marginal_shares(table) * factors)


def split_starts(
    table: CellTable, parameters: Floats, n_starts: int, rng: np.random.Generator
) -> Floats:
    """Split every class in two, in a random direction."""
    factors = jitter(table, (n_starts, *parameters.shape), rng)
    factors[..., 0] = 1
    return table.cells.normalize(
        np.concatenate([parameters * factors, parameters / factors], axis=1)
    )
