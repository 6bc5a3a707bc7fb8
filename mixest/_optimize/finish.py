"""From near an optimum to the optimum: EM for as long as it is cheaper, then Newton."""

from typing import Protocol

from mixest._optimize.em import Ascent, accelerated_em
from mixest._optimize.newton import Quadratic, newton
from mixest._optimize.progress import Checkpoint, never
from mixest._types import Floats

# A Newton step costing fewer EM iterations than this is worth its proof of a maximum.
_CHEAP_NEWTON = 8
_FEWEST_EM_ITERATIONS = 3


class Objective(Protocol):
    def step(self, points: Floats) -> tuple[Floats, Floats]: ...

    def expand(self, point: Floats) -> Quadratic: ...

    def newton_cost(self, point: Floats) -> float:
        """The time of one Newton step, in EM iterations."""


def finish(
    objective: Objective, start: Ascent, *, tol: float, max_iter: int, stop: Checkpoint = never
) -> Ascent:
    """Continue `start` to an optimum, up to `max_iter` iterations in all."""
    cost = objective.newton_cost(start.point)
    budget = int(min(max(3 * cost, _FEWEST_EM_ITERATIONS), max_iter - start.n_iter))
    (sequel,) = accelerated_em(
        objective.step, start.point[None], tol=tol, max_iter=budget, stop=stop
    )
    ascent = start.followed_by(sequel)
    if (ascent.converged and cost > _CHEAP_NEWTON) or ascent.n_iter >= max_iter:
        return ascent
    return newton(objective.step, objective.expand, ascent, tol=tol, max_iter=max_iter, stop=stop)
