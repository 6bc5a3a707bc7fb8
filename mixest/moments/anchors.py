"""The search for anchors: three disjoint sets of columns that expose every class.

The thesis tries all sets, in n ** O(k) steps. This is a local search on the same quantity, the
singular values of the observable matrices between the sets.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache, partial
from itertools import combinations

import numpy as np

from mixest._types import Floats
from mixest.moments.products_views import MAX_WIDTH, Table, make_view, pair_moments

type Anchors = tuple[tuple[int, ...], ...]

SINGULAR = 1e-11
# The third set need not have full rank, so the directions that it lacks cost a bounded amount.
_OPTIONAL_FLOOR = 0.02
_ROW_VISITS = 2_000_000
_FEWEST_TRIALS, _MOST_TRIALS = 10, 100
_PATIENCE_WHILE_SINGULAR = 5


@dataclass(frozen=True)
class AnchorPlan:
    """What the three sets must offer, and how wide they may grow.

    Wider sets average out more noise, but also follow rare patterns that fit no class.
    """

    table: Table
    n_components: int
    variant: str
    wide: bool
    pivot: int | None = None  # stays at the head of the third set

    def fits(self, members: tuple[int, ...], position: int, *, stretch: bool) -> bool:
        """Tell whether a set is small enough; `stretch` is for when rank is lacking."""
        if len(members) == 1:
            return True
        if self.variant == "sequential" and position == 2:
            return False
        width = self.table.width(members)
        if stretch:
            return width <= MAX_WIDTH
        return (self.wide or len(members) < self.n_components) and width <= max(
            2 ** (self.n_components - 1), 16 if self.wide else 0
        )


def improve_anchors(plan: AnchorPlan, best: Anchors, rng: np.random.Generator) -> Anchors:
    """Move and exchange columns while that helps, within a budget of trials."""
    table = plan.table
    view = lru_cache(maxsize=16)(partial(make_view, table))

    @cache
    def spectrum(first: tuple[int, ...], second: tuple[int, ...]) -> Floats:
        values = np.zeros(plan.n_components)
        if first and second:
            left, right = view(first), view(second)
            matrix = left.whitener @ pair_moments(table, left, right) @ right.whitener
            found = np.linalg.svdvals(matrix)[: plan.n_components]
            values[: len(found)] = found
        return values

    def score(anchors: Anchors) -> tuple[int, float]:
        """Rank comes first, then conditioning."""
        first, second, third = anchors
        needed, optional = [spectrum(first, second)], [spectrum(second, third)]
        (needed if plan.variant == "doubling" else optional).append(spectrum(first, third))
        lacking = np.sum(np.array(needed) < SINGULAR) + np.sum(np.array(optional)[:, 1] < SINGULAR)
        strength = np.log(np.array(needed) + SINGULAR).sum()
        strength += np.log(np.array(optional) + _OPTIONAL_FLOOR).sum() / 2
        return -int(lacking), float(strength)

    best_score = score(best)
    budget = np.clip(_ROW_VISITS // len(table.shares), _FEWEST_TRIALS, _MOST_TRIALS)
    trials = 0
    while True:
        neighbours = list(_neighbours(best, list(table.columns), plan.pivot))
        singular = best_score[0] < 0
        for index in rng.permutation(len(neighbours)):
            anchors = neighbours[index]
            if trials >= budget * (_PATIENCE_WHILE_SINGULAR if singular else 1):
                return best
            if not anchors[2] or not all(
                table.width(new) <= table.width(old) or plan.fits(new, position, stretch=singular)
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


def deal_anchors(plan: AnchorPlan) -> Anchors:
    """Deal the columns out in order of merit, first to the sets that need full rank."""
    table, pivot = plan.table, plan.pivot
    pool = list(table.columns)
    if pivot is None:
        # Columns with many categories are worth most in the sets that need full rank.
        pivot = min(pool[:3][::-1], key=lambda index: table.columns[index].width)
    pool.remove(pivot)
    sets: list[tuple[int, ...]] = [(), (), (pivot,)]

    def contrasts(position: int) -> int:
        return sum(table.columns[index].width - 1 for index in sets[position])

    for index in pool:
        needy = range(3 if plan.variant == "doubling" else 2)
        short = [position for position in needy if contrasts(position) < plan.n_components - 1]
        for position in sorted(range(3), key=lambda at: (at not in short, contrasts(at))):
            grown = (*sets[position], index)
            stretch = position in short and table.width(sets[position]) < plan.n_components
            if plan.fits(grown, position, stretch=stretch):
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
