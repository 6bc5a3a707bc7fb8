"""The search for anchors: three disjoint sets of columns that expose every class.

The thesis tries all sets, in n ** O(k) steps. This is a local search on the same quantity, the
singular values of the observable matrices between the sets.
"""

from collections.abc import Iterator
from functools import cache, lru_cache, partial
from itertools import combinations

import numpy as np

from mixest._types import Floats
from mixest.moments.products_views import MAX_WIDTH, Table, make_view, pair_moments

type Anchors = tuple[tuple[int, ...], ...]

SINGULAR = 1e-11
# The third set need not have full rank, so the directions that it lacks cost a bounded amount.
_OPTIONAL_FLOOR = 0.02
_ROW_VISITS = 5_000_000
_FEWEST_TRIALS, _MOST_TRIALS, _TRIALS_WHILE_SINGULAR = 20, 200, 1_500


def search_anchors(
    table: Table, n_components: int, variant: str, pivot: int | None, rng: np.random.Generator
) -> Anchors:
    """Return the best sets found. A `pivot` stays at the head of the third."""
    view = lru_cache(maxsize=16)(partial(make_view, table))

    @cache
    def spectrum(first: tuple[int, ...], second: tuple[int, ...]) -> Floats:
        values = np.zeros(n_components)
        if first and second:
            left, right = view(first), view(second)
            matrix = left.whitener @ pair_moments(table, left, right) @ right.whitener
            found = np.linalg.svdvals(matrix)[:n_components]
            values[: len(found)] = found
        return values

    def score(anchors: Anchors) -> tuple[int, float]:
        """Rank comes first, then conditioning."""
        first, second, third = anchors
        needed, optional = [spectrum(first, second)], [spectrum(second, third)]
        (needed if variant == "doubling" else optional).append(spectrum(first, third))
        lacking = np.sum(np.array(needed) < SINGULAR) + np.sum(np.array(optional)[:, 1] < SINGULAR)
        strength = np.log(np.array(needed) + SINGULAR).sum()
        return -int(lacking), strength + np.log(np.array(optional) + _OPTIONAL_FLOOR).sum() / 2

    best = _deal(table, n_components, variant, pivot)
    best_score = score(best)
    budget = np.clip(_ROW_VISITS // len(table.shares), _FEWEST_TRIALS, _MOST_TRIALS)
    trials = 0
    while True:
        neighbours = list(_neighbours(best, list(table.columns), pivot))
        for index in rng.permutation(len(neighbours)):
            anchors = neighbours[index]
            singular = best_score[0] < 0
            if trials >= (_TRIALS_WHILE_SINGULAR if singular else budget):
                return best
            if not anchors[2] or not all(
                new == old
                or _fits(table, new, position, n_components, variant, stretch=singular)
                or table.width(new) <= table.width(old)
                for position, (new, old) in enumerate(zip(anchors, best, strict=True))
            ):
                continue
            trials += 1
            found = score(anchors)
            if found > (best_score[0], best_score[1] + 1e-6):
                best, best_score = anchors, found
                break
        else:
            return best


def _fits(
    table: Table,
    members: tuple[int, ...],
    position: int,
    n_components: int,
    variant: str,
    *,
    stretch: bool,
) -> bool:
    """Tell whether a set is small enough. Wider ones add more noise than signal."""
    if len(members) == 1:
        return True
    if variant == "sequential" and position == 2:
        return False
    if stretch:
        return table.width(members) <= MAX_WIDTH
    if variant != "eigen" and len(members) >= n_components:
        return False
    return table.width(members) <= max(16, 2 ** (n_components - 1))


def _deal(table: Table, n_components: int, variant: str, pivot: int | None) -> Anchors:
    """Deal the columns out in order of merit, first to the sets that need full rank."""
    pool = [index for index in table.columns if index != pivot]
    if pivot is None:
        # Columns with many categories are worth most in the sets that need full rank.
        pivot = min(pool[:3][::-1], key=lambda index: table.columns[index].width)
        pool.remove(pivot)
    sets: list[tuple[int, ...]] = [(), (), (pivot,)]

    def contrasts(position: int) -> int:
        return sum(table.columns[index].width - 1 for index in sets[position])

    for index in pool:
        needy = range(3 if variant == "doubling" else 2)
        short = [position for position in needy if contrasts(position) < n_components - 1]
        for position in sorted(short or range(3), key=contrasts):
            grown = (*sets[position], index)
            stretch = bool(short) and table.width(sets[position]) < n_components
            if _fits(table, grown, position, n_components, variant, stretch=stretch):
                sets[position] = grown
                break
    return tuple(sets)


def _neighbours(anchors: Anchors, columns: list[int], pivot: int | None) -> Iterator[Anchors]:
    """Yield the anchors that differ by moving one column or exchanging two."""
    position = dict.fromkeys(sorted(columns, key=lambda index: index != pivot), 3)
    position |= {index: place for place, members in enumerate(anchors) for index in members}
    free = [index for index in columns if index != pivot]
    changes = [{index: place} for index in free for place in range(4) if place != position[index]]
    changes += [
        {first: position[second], second: position[first]}
        for first, second in combinations(free, 2)
        if position[first] != position[second]
    ]
    for change in changes:
        sets: list[list[int]] = [[], [], [], []]
        for index, place in (position | change).items():
            sets[place].append(index)
        yield tuple(map(tuple, sets[:3]))
