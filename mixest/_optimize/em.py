"""The accelerated EM loop: SQUAREM (Varadhan and Roland 2008), guarded and stacked."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from mixest._optimize.progress import Checkpoint, never
from mixest._types import Floats

type EMStep = Callable[[Floats], tuple[Floats, Floats]]
"""Maps a stack of points to their objectives and their EM updates.

Every real array must be a valid point, or else score minus infinity.
"""

_STRIDE_GROWTH = 4.0
_WINDOW = 3
_CATCH_UP_WINDOWS = 4.0


@dataclass(frozen=True)
class Ascent:
    """Where one start ended. `trace` holds its objective at the start and after each iteration."""

    point: Floats
    trace: Floats
    converged: bool

    @property
    def objective(self) -> float:
        return float(self.trace[-1])

    @property
    def n_iter(self) -> int:
        return len(self.trace) - 1

    def followed_by(self, sequel: Ascent) -> Ascent:
        return Ascent(sequel.point, np.append(self.trace, sequel.trace[1:]), sequel.converged)


def resolvable(
    tol: float, objective: Floats | float, dtype: np.dtype | type = np.float64
) -> Floats:
    """Raise a tolerance to what rounding lets the objective show."""
    return np.maximum(tol, 4 * float(np.finfo(dtype).eps) * np.abs(objective))


def accelerated_em(
    step: EMStep,
    points: Floats,
    *,
    tol: float,
    max_iter: int,
    lead: float = np.inf,
    record: float = -np.inf,
    stop: Checkpoint = never,
) -> list[Ascent]:
    """Climb from each of the stacked `points`; no objective ever falls.

    A start has converged when its recent gains, plus what its rate of convergence says is
    left, are below `tol`. It is abandoned when it trails the best of the stack, or an
    earlier `record`, by more than `lead` and is gaining too slowly to catch up.
    """
    n_starts = len(points)
    ends = points.copy()
    lengths = np.full(n_starts, max_iter)
    converged = np.zeros(n_starts, dtype=bool)
    running = np.arange(n_starts)
    longest_allowed = np.full(n_starts, _STRIDE_GROWTH)
    longest_taken = np.ones(n_starts)
    objectives, updates = step(points)
    history = [objectives]

    for iteration in range(1, max_iter + 1):
        once, twice = step(updates)
        jumps, strides = _extrapolate(points, updates, twice, longest_allowed)
        _, landings = step(jumps)
        landed, after_landing = step(landings)

        plain_gain = np.maximum(once - objectives, 0)
        accepted = landed >= np.maximum(once, objectives)
        # Rounding can make even a plain step lose; such a start stays where it is.
        plain = ~accepted & (once >= objectives)
        points = _choose(accepted, landings, _choose(plain, updates, points))
        updates = _choose(accepted, after_landing, _choose(plain, twice, updates))
        objectives = np.where(accepted, landed, np.where(plain, once, objectives))
        longest_taken = np.maximum(longest_taken, strides * accepted)
        longest_allowed = np.where(
            accepted,
            np.maximum(longest_allowed, _STRIDE_GROWTH * strides * (strides >= longest_allowed)),
            np.maximum(strides / _STRIDE_GROWTH, 1),
        )

        history.append(history[-1].copy())
        history[-1][running] = objectives
        recent_gain = objectives - history[max(iteration - _WINDOW, 0)][running]
        # A stride is 1 / (1 - rate), which turns one plain gain into the sum of all to come.
        left = recent_gain + plain_gain * longest_taken
        arrived = left <= resolvable(tol, objectives, points.dtype)
        hopeless = (
            objectives + _CATCH_UP_WINDOWS * recent_gain < history[-1].max(initial=record) - lead
        )
        stopped = arrived | hopeless | (stop() or iteration == max_iter)
        if stopped.any():
            ends[running[stopped]] = points[stopped]
            lengths[running[stopped]] = iteration
            converged[running[arrived]] = True
            going = ~stopped
            running, points, updates = running[going], points[going], updates[going]
            objectives = objectives[going]
            longest_allowed, longest_taken = longest_allowed[going], longest_taken[going]
            if not len(running):
                break

    traces = np.array(history).T
    return [
        Ascent(end, trace[: length + 1], bool(flag))
        for end, trace, length, flag in zip(ends, traces, lengths, converged, strict=True)
    ]


def _extrapolate(
    points: Floats, once: Floats, twice: Floats, longest: Floats
) -> tuple[Floats, Floats]:
    change = once - points
    bend = twice - once - change
    flat_change, flat_bend = change.reshape(len(points), -1), bend.reshape(len(points), -1)
    bend_norms = np.vecdot(flat_bend, flat_bend).astype(np.float64) + 1e-200
    strides = np.sqrt(np.vecdot(flat_change, flat_change) / bend_norms)
    strides = np.maximum(np.minimum(strides, longest), 1)
    factor = _per_start(strides.astype(points.dtype), points)
    return points + factor * (2 * change + factor * bend), strides


def _per_start(values: np.ndarray, stack: Floats) -> np.ndarray:
    return values.reshape(-1, *[1] * (stack.ndim - 1))


def _choose(condition: np.ndarray, where_true: Floats, otherwise: Floats) -> Floats:
    return np.where(_per_start(condition, where_true), where_true, otherwise)
