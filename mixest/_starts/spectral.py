"""Spectral starts for latent classes: three views of the items, and their rank-k tensor."""

import numpy as np

from mixest._families.table import CellTable
from mixest._starts.random import central_starts, marginal_shares
from mixest._types import Floats, Ints

_MOST_CELLS = 240
_MOST_ROWS = 20_000
_SLICE_DRAWS = 10
_SWEEPS = 10
_LEAST_SHARE = 0.03


def spectral_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Return a stack of parameters, each from its own random split of the items.

    Classes beyond what the smallest view can tell apart start near the marginal shares.
    """
    starts = central_starts(table, n_starts, k, rng)
    cells, shares = table.cells, marginal_shares(table)
    # An item's first cell follows from the others.
    columns = np.setdiff1d(np.arange(len(shares)), cells.starts)
    priority = rng.permutation(len(cells.starts))[cells.items[columns]]
    columns = columns[priority.argsort(kind="stable")[:_MOST_CELLS]]
    items, item_of_column = np.unique(cells.items[columns], return_inverse=True)
    if len(items) < 3:
        return starts

    rows = rng.permutation(table.n_rows)[:_MOST_ROWS]
    spreads = np.sqrt(shares[columns] * (1 - shares[columns]))
    answered = (cells.items == items[:, None]) @ table.expansion
    centring = table.expansion[columns] - shares[columns, None] * answered[item_of_column]
    needed = np.flatnonzero(centring.any(axis=0))
    features = table.features[needed][:, rows].astype(table.expansion.dtype)
    scores = (centring[:, needed] / spreads[:, None]).astype(features.dtype) @ features
    weights = (table.weights[rows] / table.weights[rows].sum()).astype(features.dtype)

    for start in starts:
        view_of_column = (rng.permutation(len(items)) % 3)[item_of_column]
        members = [np.flatnonzero(view_of_column == view) for view in range(3)]
        views = [_view(scores[member], item_of_column[member], k) for member in members]
        class_weights, means = _decompose(views, weights, min(k, *map(len, views)), rng)
        found = start[: len(class_weights)]
        found[:, 0] = class_weights
        for member, mean in zip(members, means, strict=True):
            shift = mean[1 : 1 + len(member)].T * spreads[member]
            found[:, columns[member]] = np.clip(shares[columns[member]] + shift, 0, 1)
        found[:, cells.starts[items]] += 1 - cells.item_totals(found)[:, cells.starts[items]]
        found[:, 1:] = np.maximum(found[:, 1:], _LEAST_SHARE * 2 / cells.sizes[cells.items[1:] - 1])
    return cells.normalize(starts)


def _view(scores: Floats, items: Ints, k: int) -> Floats:
    """A constant and the scores; pair products too where those alone could not span k classes."""
    parts = [np.ones_like(scores[:1]), scores]
    if len(scores) < min(2 * k - 1, 11):
        first, second = np.nonzero(items[:, None] < items)
        parts.append(scores[first] * scores[second])
    return np.concatenate(parts)


def _decompose(
    views: list[Floats], weights: Floats, rank: int, rng: np.random.Generator
) -> tuple[Floats, list[Floats]]:
    """Return class weights and each view's class means, (view size, rank)."""
    crosses = [(views[index] * weights) @ views[index - 1].T for index in range(3)]
    bases = []
    for index in range(3):
        with_others = np.hstack([crosses[index], crosses[(index + 1) % 3].T]).astype(np.float64)
        bases.append(np.linalg.eigh(with_others @ with_others.T).eigenvectors[:, -rank:])
    first, second, third = (
        basis.T.astype(view.dtype) @ view for basis, view in zip(bases, views, strict=True)
    )
    tensor = np.array([(second * (row * weights)) @ third.T for row in first], dtype=np.float64)
    factors = _alternating_least_squares(tensor, _jennrich(tensor, rng))
    means = [basis @ factor for basis, factor in zip(bases, factors, strict=True)]
    constants = np.array([np.where(np.abs(mean[0]) > 1e-9, mean[0], 1e-9) for mean in means])
    class_weights = np.clip(constants.prod(axis=0), 0.1 / rank, 1)
    return class_weights, [mean / scale for mean, scale in zip(means, constants, strict=True)]


def _jennrich(tensor: Floats, rng: np.random.Generator) -> list[Floats]:
    """Diagonalise pairs of random slices, and keep the pair that best explains the tensor."""
    rank = len(tensor)
    top, bottom = np.moveaxis(
        tensor @ rng.standard_normal((rank, 2 * _SLICE_DRAWS)), -1, 0
    ).reshape(2, _SLICE_DRAWS, rank, rank)
    ridge = 1e-10 * np.eye(rank)
    vectors = np.linalg.eig(np.linalg.solve(bottom.mT + ridge, top.mT).mT).eigenvectors
    # A conjugate pair spans a real plane; the sum of parts gives two vectors in it.
    first = vectors.real + vectors.imag
    second = np.linalg.solve(first + ridge, bottom).mT
    second /= np.linalg.norm(second, axis=1, keepdims=True) + 1e-100
    third, explained = _best_factor(np.moveaxis(tensor, 2, 0), first, second)
    best = explained.argmax()
    return [first[best], second[best], third[best]]


def _alternating_least_squares(tensor: Floats, factors: list[Floats]) -> list[Floats]:
    for _ in range(_SWEEPS):
        for mode in range(3):
            others = factors[:mode] + factors[mode + 1 :]
            factors[mode], _ = _best_factor(np.moveaxis(tensor, mode, 0), *others)
    return factors


def _best_factor(tensor: Floats, left: Floats, right: Floats) -> tuple[Floats, Floats]:
    """The least-squares factor of the first mode, and the sum of squares that it explains."""
    rank = len(tensor)
    products = (left[..., :, None, :] * right[..., None, :, :]).reshape(*left.shape[:-2], -1, rank)
    gram = products.mT @ products
    gram += np.eye(rank) * (1e-9 * gram + 1e-100)
    projections = tensor.reshape(rank, -1) @ products
    factor = np.linalg.solve(gram, projections.mT).mT
    return factor, (factor * projections).sum(axis=(-2, -1))
