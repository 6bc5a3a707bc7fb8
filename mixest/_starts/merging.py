"""From too many classes to k, by merging the pair whose loss the likelihood feels least."""

import numpy as np

from mixest._families.likelihood import CellLikelihood
from mixest._optimize.em import accelerated_em
from mixest._types import Floats, Ints

_SETTLING_ITERATIONS = 4
_SHORTLIST = 4
_STEPS_AFTER_MERGE = 2


def merge_down(likelihood: CellLikelihood, points: Floats, k: int) -> Floats:
    """Reduce a stack of points with more than k classes to k."""
    settled = accelerated_em(likelihood.step, points, tol=0, max_iter=_SETTLING_ITERATIONS)
    points = np.array([ascent.point for ascent in settled])
    while points.shape[1] > k:
        candidates = _merged(points, *_closest_pairs(likelihood, points))
        objectives, updates = likelihood.step(candidates.reshape(-1, *candidates.shape[2:]))
        best = objectives.reshape(len(points), -1).argmax(axis=1)
        points = updates.reshape(candidates.shape)[range(len(points)), best]
        for _ in range(_STEPS_AFTER_MERGE):
            _, points = likelihood.step(points)
    return points


def _closest_pairs(likelihood: CellLikelihood, points: Floats) -> tuple[Ints, Ints]:
    """Shortlist pairs by Ward's criterion in Hellinger distance, a proxy for the entropy gained."""
    parameters = likelihood.parameters(points).astype(np.float64)
    table = likelihood.table
    roots = np.sqrt(parameters * table.cells.item_totals(table.totals))[..., 1:]
    overlaps = roots @ roots.mT
    first, second = np.triu_indices(points.shape[1], 1)
    distances = overlaps[:, first, first] + overlaps[:, second, second]
    distances -= 2 * overlaps[:, first, second]
    costs = distances / (1 / parameters[:, first, 0] + 1 / parameters[:, second, 0])
    shortlist = costs.argsort(axis=1, kind="stable")[:, :_SHORTLIST]
    return first[shortlist], second[shortlist]


def _merged(points: Floats, first: Ints, second: Ints) -> Floats:
    """Return (n_starts, n_pairs, k - 1, n_columns): each point with each of its pairs merged."""
    starts, pairs = np.ix_(range(len(first)), range(first.shape[1]))
    others = np.arange(points.shape[1] - 1)
    candidates = points[starts[..., None], others + (others >= second[..., None])]
    candidates[starts, pairs, first] = np.hypot(points[starts, first], points[starts, second])
    return candidates
