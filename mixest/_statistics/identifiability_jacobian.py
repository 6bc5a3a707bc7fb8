"""The rank of the map from parameters to distributions, at the fit and at random points.

Outcomes are too many to list. But a distribution is determined by its generating polynomial,
sum_u weight_u * prod_j (1 + z_j . profile_uj) ** draws_j, so its values at random z serve as well.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from mixest._statistics.identifiability_model import ItemModel
from mixest._types import Floats, Ints

MAX_PARAMETERS = 400
PRIME = 2**31 - 1
_MAX_PROBES = 2_000
_SPARE_PROBES = 10


def choose_probes(model: ItemModel) -> tuple[Ints, bool]:
    """Return the pattern of each probe, and whether they cover every pattern."""
    patterns, complete = model.largest_patterns
    sizes = np.array([profile.shape[1] for profile in model.profiles])
    unknowns = model.n_components * (1 + (patterns > 0) @ sizes)
    counts = [
        min(model.n_cells(pattern), limit) + _SPARE_PROBES
        for pattern, limit in zip(patterns, unknowns.tolist(), strict=True)
    ]
    if sum(counts) > _MAX_PROBES:
        counts, complete = [max(1, count * _MAX_PROBES // sum(counts)) for count in counts], False
    return np.repeat(patterns, counts, axis=0), complete


def _jacobian(
    weights: NDArray[Any],
    profiles: list[NDArray[Any]],
    draws: Ints,
    points: list[NDArray[Any]],
    wrap: Callable[[NDArray[Any]], NDArray[Any]],
) -> NDArray[Any]:
    """Differentiate the polynomial at each probe. `wrap` follows each product, for modular use."""
    before = [np.ones((len(draws), len(weights)), dtype=weights.dtype)]
    factors, slopes = [], []
    for profile, point, counts in zip(profiles, points, draws.T[:, :, None], strict=True):
        base = wrap(1 + wrap(point[:, None] * profile).sum(axis=2))
        lower = before[0]
        for power in range(1, counts.max()):
            lower = np.where(counts > power, wrap(lower * base), lower)
        slopes.append(wrap(counts * lower))
        factors.append(np.where(counts > 0, wrap(lower * base), 1))
        before.append(wrap(before[-1] * factors[-1]))
    blocks, after = [before[-1]], weights
    for index in reversed(range(len(profiles))):
        slope = wrap(wrap(before[index] * after) * slopes[index])
        blocks.append(wrap(slope[:, :, None] * points[index][:, None]).reshape(len(draws), -1))
        after = wrap(after * factors[index])
    return np.hstack(blocks)


def fitted_singular_value(model: ItemModel, probes: Ints) -> float:
    """Return the Jacobian's smallest singular value over its largest, at the fit."""
    rng = np.random.default_rng(0)
    points: list[Floats] = [
        2 * rng.standard_normal((len(probes), item.shape[1])) for item in model.profiles
    ]
    # Positive weights only scale columns, so leaving them out keeps the rank.
    jacobian = _jacobian(np.ones(model.n_components), model.profiles, probes, points, np.asarray)
    if len(jacobian) < jacobian.shape[1]:
        return 0.0
    values = np.linalg.svdvals(jacobian / np.linalg.norm(jacobian, axis=1, keepdims=True))
    return float(values[-1] / values[0])


def generic_rank_deficit(model: ItemModel, probes: Ints) -> int:
    """Return the rank that the Jacobian lacks at random parameters.

    Arithmetic modulo a prime is exact, so poor conditioning is not taken for singularity.
    """
    rng = np.random.default_rng(0)
    deficit = model.n_parameters
    for _ in range(2):
        profiles = [rng.integers(PRIME, size=item.shape) for item in model.profiles]
        points = [rng.integers(PRIME, size=(len(probes), item.shape[1])) for item in model.profiles]
        weights = rng.integers(1, PRIME, size=model.n_components)
        jacobian = _jacobian(weights, profiles, probes, points, lambda array: array % PRIME)
        deficit = min(deficit, jacobian.shape[1] - modular_rank(jacobian))
        if not deficit:
            break
    return deficit


def modular_rank(matrix: Ints) -> int:
    """Return the rank modulo `PRIME`, which is never above the rank over the reals."""
    rank = 0
    while matrix.size:
        column, matrix = matrix[:, 0], matrix[:, 1:]
        if column.any():
            pivot = column.argmax()
            matrix = (matrix * column[pivot] - np.outer(column, matrix[pivot])) % PRIME
            rank += 1
    return rank
