"""The classes that given or searched anchors imply, with the checks of Algorithm 3."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import hankel

from mixest._types import Floats, Ints
from mixest.moments import products_solvers as solvers
from mixest.moments.anchors import SINGULAR, Anchors, search_anchors
from mixest.moments.products_recovery import recover_columns, to_simplex
from mixest.moments.products_screening import shortlist_columns
from mixest.moments.products_views import (
    Column,
    Table,
    View,
    average,
    make_view,
    tabulate,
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


def search_and_solve(
    codes: Ints,
    shares: Floats,
    columns: dict[int, Column],
    k: int,
    variant: str,
    rng: np.random.Generator,
) -> AnchoredClasses:
    """Solve on the best anchors that can be found."""
    if len(columns) < 3:
        raise NoAnchorsError(f"three columns must vary, and only {len(columns)} do")
    shortlist = shortlist_columns(codes, shares, columns, k, rng)
    table = tabulate(codes, shares, {index: columns[index] for index in shortlist})

    def solver(variant: str) -> Callable[[int | None], AnchoredClasses]:
        return lambda pivot: solve_anchored(
            table, search_anchors(table, k, variant, pivot, rng), k, variant, rng
        )

    pilot = _first_success(solver("eigen"), [None, *shortlist])
    if variant == "eigen":
        return pilot
    # The other variants rest on one column, and pairs of columns cannot show its separation.
    uniform = {i: np.full(len(columns[i].level_of) - 1, 1.0) for i in sorted(shortlist)}
    profiles = recover_columns(codes, shares, uniform, pilot.views, pilot.means)[0]
    gaps = {
        index: np.abs(rows[:, None] - rows).sum(axis=2)[np.triu_indices(k, 1)].min()
        for index, rows in zip(uniform, profiles, strict=True)
    }
    return _first_success(solver(variant), sorted(gaps, key=lambda index: -gaps[index]))


def _first_success(
    solve: Callable[[int | None], AnchoredClasses], pivots: Iterable[int | None]
) -> AnchoredClasses:
    failures = []
    for pivot in pivots:
        try:
            return solve(pivot)
        except NoAnchorsError as error:
            failures.append(error)
    raise failures[0]
