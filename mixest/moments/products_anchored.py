"""The classes that one choice of anchors implies, with the checks of Algorithm 3."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import hankel

from mixest._types import Floats
from mixest.moments import products_solvers as solvers
from mixest.moments.anchors import SINGULAR, Anchors
from mixest.moments.products_recovery import to_simplex
from mixest.moments.products_views import (
    Table,
    View,
    average,
    make_view,
    triple_moments,
)


class NoAnchorsError(ValueError):
    """Some sets of columns do not expose all the classes."""


@dataclass(frozen=True)
class AnchoredClasses:
    views: list[View]
    weights: Floats
    means: list[Floats]  # per view, (width, k): its Hadamard extension, standardised
    singular_values: Floats  # the top k of the worst observable matrix
    hankel_eigenvalue: float
    projected: bool


def solve_anchored(
    table: Table, anchors: Anchors, n_components: int, variant: str, rng: np.random.Generator
) -> AnchoredClasses:
    for members in anchors[: 3 if variant == "doubling" else 2]:
        if table.width(members) < n_components:
            raise NoAnchorsError(
                f"there are too few columns or categories. variant={variant!r} needs "
                + (
                    "three disjoint sets"
                    if variant == "doubling"
                    else "a pivot column and two sets"
                )
                + f" of columns with at least {n_components} answer combinations each"
            )
    views = [make_view(table, members) for members in anchors]
    tensor, coverage = triple_moments(table, views)
    if not coverage[1:, 1:, 1:].any():
        raise NoAnchorsError(f"no row has answers in all three of the column sets {anchors}")
    tensor = np.einsum("ai,bj,ck,ijk->abc", *(v.whitener for v in views), tensor, optimize=True)

    pencil = other = _full_rank_pencil(tensor, views, n_components)
    if variant == "doubling":
        swapped = [views[0], views[2], views[1]]
        other = _full_rank_pencil(tensor.transpose(0, 2, 1), swapped, n_components)
    pivot = solvers.choose_pivot(pencil, views[2], variant != "eigen", rng)
    real = not pivot.means.imag.any() or np.abs(pivot.means.imag).max() < SINGULAR**0.5
    if real and pivot.gap < SINGULAR**0.75:
        raise NoAnchorsError(
            f"two classes agree on the pivot, taken from columns {anchors[2]}, so it is not "
            "separated"
        )

    if variant == "doubling":
        lifted = solvers.lift_by_doubling(tensor, views, (pencil, other), pivot)
    else:
        lifted = solvers.lift_sequentially(tensor, views, pencil, pivot)
    if variant == "eigen":
        factors, projected = solvers.solve_eigen(tensor, pencil, pivot), False
    else:
        factors, projected = solvers.solve_prony(tensor, views, lifted, pivot)

    # The first feature of every view is the constant, which fixes the scale of each factor.
    scaled = [np.linalg.solve(v.whitener, f) for v, f in zip(views, factors, strict=True)]
    means = [average(factor * np.sign(factor[0]), np.abs(factor[0])) for factor in scaled]
    masses = np.prod([factor[0] for factor in scaled], axis=0)
    weights, clipped = to_simplex(masses, np.full(n_components, 1 / n_components))
    powers = lifted @ solvers.constant(views[0])
    return AnchoredClasses(
        views,
        weights,
        means,
        min(pencil.singular_values, other.singular_values, key=np.min),
        float(np.linalg.eigvalsh(hankel(powers[: n_components + 1], powers[n_components:]))[1]),
        projected or clipped or not coverage.all(),
    )


def _full_rank_pencil(tensor: Floats, views: list[View], n_components: int) -> solvers.Pencil:
    pencil = solvers.make_pencil(tensor, views[2], n_components)
    rank = np.sum(pencil.singular_values >= SINGULAR)
    if rank < n_components:
        raise NoAnchorsError(
            f"the moments between columns {views[0].members} and {views[1].members} have rank "
            f"{rank}. The data hold fewer classes, or too few columns separate them"
        )
    return pencil
