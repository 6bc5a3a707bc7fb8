"""From near an optimum to the optimum: EM for as long as it is cheaper, then Newton."""

from collections.abc import Callable

from mixest._optimize.em import Ascent, EMStep, accelerated_em
from mixest._optimize.newton import Quadratic, newton
from mixest._types import Floats

# A Newton step costing fewer EM iterations than this is worth its proof of a maximum.
_CHEAP_NEWTON = 8
_FEWEST_EM_ITERATIONS = 3


def finish(
    step: EMStep,
    expand: Callable[[Floats], Quadratic],
    start: Ascent,
    *,
    newton_cost: float,
    tol: float,
    max_iter: int,
) -> Ascent:
    """Continue `start` to an optimum. `newton_cost` is one Newton step's, in EM iterations."""
    budget = int(min(max(3 * newton_cost, _FEWEST_EM_ITERATIONS), max_iter - start.n_iter))
    (sequel,) = accelerated_em(step, start.point[None], tol=tol, max_iter=budget)
    ascent = start.followed_by(sequel)
    if (ascent.converged and newton_cost > _CHEAP_NEWTON) or ascent.n_iter >= max_iter:
        return ascent
    return newton(step, expand, ascent, tol=tol, max_iter=max_iter)
