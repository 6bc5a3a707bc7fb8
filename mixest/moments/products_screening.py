"""A shortlist of anchor columns, from the correlations between pairs of columns."""

import numpy as np

from mixest._types import Floats, Ints
from mixest.moments.products_views import Column

_MAX_ROWS = 20_000
_MAX_FEATURES = 3_000
_BLOCK_ROWS = 2_000
_POWER_STEPS = 30


def shortlist_columns(
    answers: Ints,
    shares: Floats,
    columns: dict[int, Column],
    n_components: int,
    rng: np.random.Generator,
) -> list[int]:
    """Return the columns that together best tell the classes apart, best first."""
    size = max(24, 4 * n_components)
    rows = np.flatnonzero(shares)
    mass = shares[rows]
    if len(rows) > _MAX_ROWS:
        rows, draws = np.unique_counts(rng.choice(rows, _MAX_ROWS, p=mass / mass.sum()))
        mass = draws / _MAX_ROWS
    remaining = list(columns)
    # Very wide tables compete in heats, so that no correlation matrix outgrows memory.
    while True:
        n_heats = -(-sum(columns[index].width - 1 for index in remaining) // _MAX_FEATURES)
        winners = []
        for start in range(n_heats):
            heat = {index: columns[index] for index in remaining[start::n_heats]}
            owners = np.repeat(list(heat), [column.width - 1 for column in heat.values()])
            correlations = _correlate(answers, rows, mass, heat)
            correlations[owners[:, None] == owners] = 0
            if len(heat) > size:
                # Thousands of chance correlations would drown those of a few useful columns.
                correlations[np.abs(correlations) < min(3 / np.sqrt(len(rows)), 0.2)] = 0
            loadings = _leading_factors(correlations, n_components - 1, rng)
            winners += _pick_diverse(loadings, owners, min(size, len(heat)))
        if n_heats == 1:
            return winners
        remaining = winners


def _correlate(answers: Ints, rows: Ints, mass: Floats, columns: dict[int, Column]) -> Floats:
    """Correlate all contrasts. Missing answers count as 0, which marks their columns down."""
    contrasts = [
        column.features[column.level_of, 1:].T.astype(np.float32) for column in columns.values()
    ]
    n_features = sum(map(len, contrasts))
    correlations = np.zeros((n_features, n_features), dtype=np.float32)
    for start in range(0, len(rows), _BLOCK_ROWS):
        block = slice(start, start + _BLOCK_ROWS)
        codes = answers[np.ix_(rows[block], list(columns))].T
        scores = np.vstack([part[:, code] for part, code in zip(contrasts, codes, strict=True)])
        scores *= np.sqrt(mass[block])
        correlations += scores @ scores.T
    return correlations


def _leading_factors(correlations: Floats, n_factors: int, rng: np.random.Generator) -> Floats:
    """Return the leading eigenvectors, each scaled by the root of its eigenvalue."""
    size = len(correlations)
    basis = rng.standard_normal((size, min(size, n_factors + 10)), dtype=np.float32)
    for _ in range(_POWER_STEPS):
        # Restoring the unit diagonal makes the largest eigenvalues the positive ones.
        basis = np.linalg.qr(correlations @ basis + basis).Q
    values, vectors = np.linalg.eigh(basis.T @ correlations @ basis)
    return basis @ vectors[:, -n_factors:] * np.sqrt(np.maximum(values[-n_factors:], 0))


def _pick_diverse(loadings: Floats, owners: Ints, size: int) -> list[int]:
    """Pick columns one by one, each adding most in the directions that are least covered."""
    loadings = loadings.astype(np.float64)
    covered = np.eye(loadings.shape[1]) * (1e-2 * np.square(loadings).max() + 1e-12)
    picked: list[int] = []
    for _ in range(size):
        leverage = (loadings * np.linalg.solve(covered, loadings.T).T).sum(axis=1)
        gain = np.bincount(owners, leverage)[owners]
        gain[np.isin(owners, picked)] = -1
        picked.append(int(owners[gain.argmax()]))
        chosen = loadings[owners == picked[-1]]
        covered += chosen.T @ chosen
    return picked
