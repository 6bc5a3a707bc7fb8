"""Sufficient conditions for a mixture of products to be identifiable.

They apply to a list of draws that are observed together. A draw is the index of its item, and a
repeated item appears repeatedly.
"""

from collections import Counter
from collections.abc import Iterable
from functools import cache
from itertools import combinations
from math import comb

import numpy as np

from mixest._statistics.identifiability_model import ItemModel
from mixest._types import Floats, Ints
from mixest.moments.hadamard import constant_basis, extend_basis

_MAX_SUBSETS = 500
_MAX_PARTITIONS = 100
_MAX_PARTITIONED_DRAWS = 40
_PATTERNS_PER_ITEM = 8


def list_draws(pattern: Ints) -> list[int]:
    """List a pattern's draws, with every item once before any item twice."""
    turns = range(int(pattern.max()))
    return [index for turn in turns for index in np.flatnonzero(pattern > turn).tolist()]


def span(model: ItemModel, draws: Iterable[int]) -> tuple[Floats, list[int]]:
    """Return a basis of the Hadamard extension, and the few draws that it needs (Theorem 45)."""
    basis, used = constant_basis(model.n_components), []
    for index in draws:
        if basis.shape[1] == model.n_components:
            break
        # Basis vectors are as small as k ** -0.5 in each entry, and so are their products.
        tolerance = model.tolerances[index] / np.sqrt(model.n_components)
        basis, added = extend_basis(basis, model.profiles[index], tolerance)
        if added:
            used.append(index)
    return basis, used


def has_full_rank(model: ItemModel, draws: Iterable[int]) -> bool:
    return span(model, draws)[0].shape[1] == model.n_components


def _without(draws: list[int], removed: list[int]) -> list[int]:
    pending, kept = Counter(removed), []
    for index in draws:
        pending[index] -= 1
        if pending[index] < 0:
            kept.append(index)
    return kept


def _two_full_rank_sets(model: ItemModel, draws: list[int]) -> list[list[int]] | None:
    sets = []
    for _ in range(2):
        basis, used = span(model, draws)
        if basis.shape[1] < model.n_components:
            return None
        sets.append(used)
        draws = _without(draws, used)
    return sets


def prove(model: ItemModel, draws: list[int]) -> tuple[str, str] | None:
    """Return the first condition that identifies the weights and these items, and why."""
    k = model.n_components
    separated = {index for index in set(draws) if model.differs(index).sum() == k * (k - 1)}
    witnesses = [index for index in draws if index in separated][: 2 * k - 1]
    if len(witnesses) == 2 * k - 1:
        return "separated observables", (
            f"There are 2k - 1 = {2 * k - 1} observations that each differ between every two "
            f"components ({model.name(witnesses)})."
        )
    sets = _two_full_rank_sets(model, draws)
    if sets and all(_two_full_rank_sets(model, _without(draws, [i])) for i in {*sets[0], *sets[1]}):
        return "disjoint Hadamard extensions", (
            "With any one observation set aside, the others hold two disjoint sets whose "
            f"Hadamard extensions have full rank {k}."
        )
    return _prove_by_kruskal(model, draws, sets)


def _prove_by_kruskal(
    model: ItemModel, draws: list[int], full_rank: list[list[int]] | None
) -> tuple[str, str] | None:
    k = model.n_components
    partitions = [[*full_rank, _without(draws, full_rank[0] + full_rank[1])]] if full_rank else []
    if 3 <= len(draws) <= _MAX_PARTITIONED_DRAWS:
        rng = np.random.default_rng(0)
        for turn in range(_MAX_PARTITIONS):
            # Equal thirds alternate with two halves beside a single draw.
            shuffled = rng.permutation(draws).tolist()
            thirds = [shuffled[start::3] for start in range(3)]
            partitions.append(
                [shuffled[1::2], shuffled[2::2], shuffled[:1]] if turn % 2 else thirds
            )

    @cache
    def rank_of(*group: int) -> int:
        return _kruskal_rank(model, group)

    for groups in partitions:
        ranks = [rank_of(*sorted(group)) for group in groups]
        if sum(ranks) >= 2 * k + 2:
            named = "; ".join(map(model.name, groups))
            return "Kruskal", (
                f"Three disjoint groups of observations ({named}) have Kruskal ranks of at least "
                f"{ranks[0]}, {ranks[1]} and {ranks[2]}, whose sum reaches 2k + 2 = {2 * k + 2}."
            )
    return None


def _kruskal_rank(model: ItemModel, group: tuple[int, ...]) -> int:
    """Bound from below the largest r such that any r components are linearly independent."""
    k = model.n_components
    distinct = np.eye(k, dtype=bool)
    for index in set(group):
        distinct |= model.differs(index)
    if not distinct.all():
        return 1
    basis = span(model, group)[0]
    for size in range(basis.shape[1], 2, -1):
        if comb(k, size) <= _MAX_SUBSETS:
            blocks = basis[np.array(list(combinations(range(k), size)))]
            # An error in the parameters moves an orthonormal basis by more than its own size.
            if np.linalg.svdvals(blocks).min() > 10 * model.tolerances[list(group)].max():
                return size
    return 2


def unreached_items(model: ItemModel, pattern: Ints) -> list[int]:
    """Return the items left unknown when those of one pattern are identified.

    An item follows linearly if it is observed with known items whose extension has full rank.
    """
    known = pattern > 0
    while True:
        before = known.sum()
        for index in np.flatnonzero(~known):
            if known[index]:
                continue
            rows = model.enough_draws[model.draws[:, index] > 0]
            fullest = np.argsort(-rows.sum(axis=1, where=known, dtype=np.int64), kind="stable")
            for row in rows[fullest[:_PATTERNS_PER_ITEM]]:
                if has_full_rank(model, list_draws(row * known)):
                    known |= row > 0
                    break
        if known.sum() == before:
            return np.flatnonzero(~known).tolist()
