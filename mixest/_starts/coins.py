"""Starts for one column of coins: the nonparametric MLE, reduced to k atoms in two ways."""

import numpy as np

from mixest._families.binomial import coin_parameters
from mixest._families.table import CellTable
from mixest._optimize.simplex import WeightsProblem, solve_weights
from mixest._optimize.softmax import exponentiate_in_place
from mixest._starts.random import row_starts
from mixest._types import Floats
from mixest.moments.coins import gauss_quadrature

_LARGEST_GRID = 301


def npmle_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Return the k-means reduction, then the quadrature one, then random starts."""
    atoms, weights = nonparametric_mle(table)
    starts = row_starts(table, n_starts, k, rng)
    if len(atoms) <= k:
        # No mixture is better, so further classes can only repeat an atom.
        copies = np.arange(k) % len(atoms)
        shares = (weights / np.bincount(copies))[copies]
        starts[0] = coin_parameters(shares, atoms[copies, None])
        return starts
    for start, reduce in zip(starts, [_weighted_k_means, gauss_quadrature], strict=False):
        centres, shares = reduce(atoms, weights, k)
        start[:] = coin_parameters(shares, centres[:, None])
    return starts


def nonparametric_mle(table: CellTable) -> tuple[Floats, Floats]:
    """Return the atoms and weights of the best mixture on an arcsine-spaced grid."""
    failures, successes = counts = table.counts(slice(None))[1:]
    trials = failures + successes
    # On this scale a row's standard error is 1 / (2 sqrt(trials)), wherever its rate lies.
    angles = np.arcsin(np.sqrt(successes / trials))
    needed = 8 * np.ptp(angles) * np.sqrt(trials.max())
    size = int(np.clip(needed, 30, _LARGEST_GRID))
    grid = np.clip(np.sin(np.linspace(angles.min(), angles.max(), size)) ** 2, 1e-12, 1 - 1e-12)
    likelihoods = np.log(np.column_stack([1 - grid, grid])) @ counts
    exponentiate_in_place(likelihoods)
    problem = WeightsProblem(likelihoods, table.weights, np.zeros(size))
    weights = solve_weights(problem, tol=0.1).weights
    return grid[weights > 1e-10], weights[weights > 1e-10]


def _weighted_k_means(atoms: Floats, weights: Floats, k: int) -> tuple[Floats, Floats]:
    """Exact k-means of sorted atoms on the arcsine scale, by dynamic programming."""
    angles = np.arcsin(np.sqrt(atoms))
    mass, moment = (np.append(0, np.cumsum(terms)) for terms in (weights, weights * angles))
    run_mass, run_moment = mass - mass[:, None], moment - moment[:, None]
    # Minimising the spread within runs is maximising the sum of these.
    merits = np.where(run_mass > 0, run_moment**2 / np.maximum(run_mass, 1e-300), -np.inf)
    best, run_starts = merits[0], []
    for _ in range(k - 1):
        totals = best[:, None] + merits
        run_starts.append(totals.argmax(axis=0))
        best = totals.max(axis=0)
    cuts = [len(atoms)]
    for run_start in reversed(run_starts):
        cuts.insert(0, run_start[cuts[0]])
    shares = np.add.reduceat(weights, [0, *cuts[:-1]])
    return np.add.reduceat(weights * atoms, [0, *cuts[:-1]]) / shares, shares / shares.sum()
