"""The choice among the moment estimates that several sets of anchors give.

Well-conditioned anchors can still mislead when the data are not exactly a mixture of k products.
So a few are solved, and the estimate under which the shortlisted columns are likeliest is kept.
"""

from dataclasses import dataclass
from itertools import batched

import numpy as np
from scipy.spatial.distance import pdist
from scipy.special import logsumexp

from mixest._types import Floats, Ints
from mixest.moments.anchors import AnchorPlan, deal_anchors, improve_anchors
from mixest.moments.products_anchored import AnchoredClasses, NoAnchorsError, solve_anchored
from mixest.moments.products_recovery import ColumnSolver
from mixest.moments.products_screening import shortlist_columns
from mixest.moments.products_views import Column, Table, tabulate

# Estimates are clipped at zero, where one stray answer would otherwise decide the comparison.
_FLOOR = 1e-3
_SMALL_TABLE = 5_000


@dataclass(frozen=True)
class _Candidate:
    classes: AnchoredClasses
    probabilities: dict[int, Floats]
    log_likelihood: float


def search_and_solve(
    answers: Ints,
    shares: Floats,
    columns: dict[int, Column],
    n_components: int,
    variant: str,
    rng: np.random.Generator,
) -> AnchoredClasses:
    """Solve on the best anchors that can be found."""
    if len(columns) < 3:
        raise NoAnchorsError(f"three columns must vary, and the data have {len(columns)}")
    shortlist = shortlist_columns(answers, shares, columns, n_components, rng)
    table = tabulate(answers, shares, {index: columns[index] for index in shortlist})
    plans = [AnchorPlan(table, n_components, "eigen", wide) for wide in (True, False)]
    plans += [AnchorPlan(table, n_components, "eigen", False, pivot) for pivot in shortlist]
    # Small tables are the noisiest, and the cheapest to solve again.
    best = _best_candidate(plans, 5 if len(table.shares) <= _SMALL_TABLE else 2, rng)
    if variant == "eigen":
        return best.classes

    # The other variants rest on one column, and pairs of columns cannot show its separation.
    def gap(index: int) -> float:
        rows = best.probabilities[index]
        return float(pdist(rows, "cityblock").min())

    pivots = sorted(shortlist, key=gap, reverse=True)
    plans = [AnchorPlan(table, n_components, variant, False, pivot) for pivot in pivots]
    return _best_candidate(plans, 2, rng).classes


def _best_candidate(
    plans: list[AnchorPlan], per_round: int, rng: np.random.Generator
) -> _Candidate:
    """Return the likeliest estimate from the first round of plans that yields any."""
    failures = {}
    for batch in batched(plans, per_round, strict=False):
        candidates = {}
        for plan in batch:
            dealt = deal_anchors(plan)
            for anchors in (improve_anchors(plan, dealt, rng), dealt):
                if anchors in candidates or anchors in failures:
                    continue
                try:
                    classes = solve_anchored(
                        plan.table, anchors, plan.n_components, plan.variant, rng
                    )
                except NoAnchorsError as error:
                    failures[anchors] = str(error)
                else:
                    candidates[anchors] = _assess(plan.table, classes)
        if candidates:
            return max(candidates.values(), key=lambda found: round(found.log_likelihood, 10))
    raise NoAnchorsError(next(iter(failures.values())))


def _assess(table: Table, classes: AnchoredClasses) -> _Candidate:
    solver = ColumnSolver(table.shares, classes.views, classes.means)
    probabilities = {
        index: solver.solve(index, table.levels[index], column.width)[0]
        for index, column in table.columns.items()
    }
    log_joint = np.tile(_floored_log(classes.weights), (len(table.shares), 1))
    for index, rows in probabilities.items():
        with_missing = np.vstack([_floored_log(rows).T, np.zeros(len(rows))])
        log_joint += with_missing.take(table.levels[index], axis=0)
    return _Candidate(classes, probabilities, table.shares @ logsumexp(log_joint, axis=1))


def _floored_log(probabilities: Floats) -> Floats:
    floored = np.maximum(probabilities, _FLOOR)
    return np.log(floored / floored.sum(axis=-1, keepdims=True))
