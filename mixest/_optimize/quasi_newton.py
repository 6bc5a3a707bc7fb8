"""L-BFGS with a caller's preconditioner, for objectives that are undefined outside a region.

SciPy's L-BFGS takes neither: it knows box bounds only, and starts from the identity.
"""

from collections import deque
from collections.abc import Callable
from functools import partial

import numpy as np

from mixest._optimize.em import Ascent, resolvable
from mixest._optimize.progress import Checkpoint, never
from mixest._types import Floats

_MEMORY = 30
_MOST_BACKTRACKS = 25

type Evaluate = Callable[[Floats], tuple[float, Floats]]
"""Maps a point to its objective, minus infinity outside the region, and its gradient."""

type Precondition = Callable[[Floats, Floats], Floats]
"""Multiplies a gradient by a guess at the inverse curvature at a point."""


def quasi_newton(
    evaluate: Evaluate,
    precondition: Precondition,
    point: Floats,
    *,
    tol: float,
    max_iter: int,
    stop: Checkpoint = never,
) -> Ascent:
    """Climb until two steps in a row promise less than `tol`; the objective never falls."""
    objective, gradient = evaluate(point)
    trace = [objective]
    history: deque[tuple[Floats, Floats]] = deque(maxlen=_MEMORY)
    small_steps = 0
    while len(trace) <= max_iter and not stop():
        direction = _direction(gradient, history, partial(precondition, point))
        promise = float(np.vdot(gradient, direction))
        negligible = promise <= resolvable(tol, objective)
        for length in 0.4 ** np.arange(1 if negligible else _MOST_BACKTRACKS):
            reached, new_gradient = evaluate(point + length * direction)
            if reached >= objective + 1e-4 * length * promise:
                break
        else:
            return Ascent(point, np.array(trace), bool(negligible))
        step, fall = length * direction, gradient - new_gradient
        if np.vdot(step, fall) > 0:
            history.append((step, fall))
        point, objective, gradient = point + step, reached, new_gradient
        trace.append(objective)
        small_steps = small_steps + 1 if negligible else 0
        if small_steps == 2:
            return Ascent(point, np.array(trace), True)
    return Ascent(point, np.array(trace), False)


def _direction(
    gradient: Floats, history: deque[tuple[Floats, Floats]], guess: Callable[[Floats], Floats]
) -> Floats:
    """Nocedal's (1980) two-loop recursion."""
    shares = []
    for step, fall in reversed(history):
        shares.append(np.vdot(step, gradient) / np.vdot(step, fall))
        gradient = gradient - shares[-1] * fall
    direction = guess(gradient)
    if history:
        step, fall = history[-1]
        direction = direction * (np.vdot(step, fall) / np.vdot(fall, guess(fall)))
    for (step, fall), share in zip(history, reversed(shares), strict=True):
        direction = direction + step * (share - np.vdot(fall, direction) / np.vdot(step, fall))
    return direction
