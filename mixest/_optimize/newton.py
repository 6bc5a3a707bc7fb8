"""The Newton finish, which crosses flat ridges and leaves saddles where EM stalls."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import LinAlgError, cho_factor, cho_solve, eigh

from mixest._optimize.em import Ascent, EMStep, resolvable
from mixest._optimize.progress import Checkpoint, never
from mixest._types import Floats

_LEAST_DAMPING = 1e-9
_MOST_DAMPING = 1e6
_DAMPING_GROWTH = 8.0


@dataclass(frozen=True)
class Quadratic:
    """The objective near a point, in coordinates where EM's own curvature is about one."""

    gradient: Floats
    curvature: Floats  # minus the Hessian
    move: Callable[[Floats], Floats]  # from a step in these coordinates to a point


def newton(
    step: EMStep,
    expand: Callable[[Floats], Quadratic],
    start: Ascent,
    *,
    tol: float,
    max_iter: int,
    stop: Checkpoint = never,
) -> Ascent:
    """Continue `start` by damped Newton steps, up to `max_iter` iterations in all.

    The ascent has converged when neither the least damped step nor a direction of upward
    curvature gains `tol`.
    """
    point, trace = start.point, list(start.trace)
    damping = _LEAST_DAMPING
    while len(trace) <= max_iter and not stop():
        threshold = float(resolvable(tol, trace[-1]))
        quadratic = expand(point)
        if not len(quadratic.gradient):
            return Ascent(point, np.array(trace), True)
        before = best = trace[-1]
        for shift, tried in _candidates(quadratic, damping, threshold):
            # One EM step pulls a straight move back onto a curved ridge.
            _, corrected = step(quadratic.move(shift)[None])
            (objective,), _ = step(corrected)
            if objective > best:
                point, best = corrected[0], objective
            if best - before > threshold:
                damping = max(tried / _DAMPING_GROWTH, _LEAST_DAMPING)
                break
        trace.append(best)
        if best - before <= threshold:
            return Ascent(point, np.array(trace), True)
    return Ascent(point, np.array(trace), False)


def _candidates(
    quadratic: Quadratic, damping: float, threshold: float
) -> Iterator[tuple[Floats, float]]:
    """Yield steps with their damping, the likeliest first, until no more could gain."""
    gradient, curvature = quadratic.gradient, quadratic.curvature
    identity = np.eye(len(gradient))
    concave = True
    # The damping that worked last comes first; only a sweep from the least proves the end.
    for trial in dict.fromkeys([damping, _LEAST_DAMPING]):
        while trial < _MOST_DAMPING:
            try:
                factor = cho_factor(curvature + trial * identity, check_finite=False)
            except LinAlgError:
                concave = False
            else:
                shift = cho_solve(factor, gradient, check_finite=False)
                yield shift, trial
                if gradient @ shift <= threshold:
                    break
            trial *= _DAMPING_GROWTH
    if concave:
        return
    (lowest,), direction = eigh(curvature, subset_by_index=(0, 0))
    length = 4.0
    while -lowest * length**2 > threshold:
        yield length * direction[:, 0], -lowest
        yield -length * direction[:, 0], -lowest
        length /= 4
