"""Mixtures of product distributions from multilinear moments: Chapter 4 of Gordon (2023)."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.parameters import check_choice, check_integer, make_generator
from mixest._input.weights import check_sample_weight
from mixest._types import Floats, Seed
from mixest.moments.anchors import Anchors
from mixest.moments.products_anchored import NoAnchorsError, solve_anchored
from mixest.moments.products_input import check_anchors, check_answers
from mixest.moments.products_recovery import (
    ColumnSolver,
    contiguous_columns,
    locate_rows,
    to_simplex,
)
from mixest.moments.products_selection import search_and_solve
from mixest.moments.products_views import encode_column, tabulate

MAX_CLASSES = 8
VARIANTS = ("eigen", "sequential", "doubling")


@dataclass(frozen=True)
class ProductResult:
    """A mixture of products, with the conditioning of the moments that gave it.

    Attributes
    ----------
    weights : ndarray of shape (n_components,)
        Falling. If `projected`, some may be zero.
    probabilities : list of ndarray of shape (n_components, n_categories)
        One array per column, whose rows sum to 1. Entries may be zero.
    anchors : tuple of three tuples of int
        The columns in the sets S and T, and in the set that holds the pivot.
    condition_number : float
        The largest singular value of the whitened observable matrix over the k-th.
    projected : bool
        Whether a moment was never observed, or an estimate had to be made valid.
    observable_singular_value : float
        The first check of Algorithm 3: that k-th singular value, between 0 and about 1.
        Sampling alone lifts it to a few times ``n_rows ** -0.5``.
    hankel_eigenvalue : float
        The second check: the second smallest eigenvalue of the Hankel matrix of the
        standardised pivot. Near or below zero, the pivot shows fewer than k classes.
    """

    weights: Floats
    probabilities: list[Floats]
    anchors: Anchors
    condition_number: float
    projected: bool
    observable_singular_value: float
    hankel_eigenvalue: float


def identify_product(
    answers: Any,
    n_components: int,
    *,
    n_categories: Any = None,
    sample_weight: Any = None,
    variant: str = "eigen",
    anchors: Any = None,
    random_state: Seed = None,
) -> ProductResult:
    """Estimate a mixture of product distributions from its moments, with no likelihood step.

    Parameters
    ----------
    answers : array-like of int of shape (n_rows, n_columns)
        Category codes from 0, with -1 for missing. Whether an answer is missing must not
        depend on the class or on any answer.
    n_components : int
        The number k of classes, at most 8, as the moments number 2 ** O(k).
    n_categories : array-like of int of shape (n_columns,), optional
        By default, one more than the largest code of each column.
    sample_weight : array-like of shape (n_rows,), optional
        Only ratios matter. For exact moments, pass every pattern with its probability.
    variant : {"eigen", "sequential", "doubling"}, default="eigen"
        "doubling" is Algorithm 3, on 3k - 3 separated binary columns. "sequential" needs
        2k - 1. "eigen" needs no more, and is the most accurate. Columns that differ from
        each other, or have more categories, lower these counts.
    anchors : three sequences of int, optional
        Disjoint sets of columns, as in the result; by default they are searched for. Outside
        "eigen", the pivot is the first column of the third set.
    random_state : int, Generator, RandomState or None
        Seeds the search for anchors.

    Returns
    -------
    ProductResult
        Always a valid model.

    Raises
    ------
    ValueError
        If the input is bad, or no anchors are found that expose k classes.

    Examples
    --------
    >>> patterns = np.indices((2, 2, 2)).reshape(3, -1).T
    >>> low, high = (np.where(patterns, p, 1 - p).prod(axis=1) for p in (0.2, 0.9))
    >>> result = identify_product(patterns, 2, sample_weight=0.7 * low + 0.3 * high)
    >>> result.weights, result.probabilities[0][:, 1]
    (array([0.7, 0.3]), array([0.2, 0.9]))
    """
    k = check_integer("n_components", n_components, 1, MAX_CLASSES)
    check_choice("variant", variant, VARIANTS)
    rng = make_generator(random_state)
    codes, sizes = check_answers(answers, n_categories)
    shares = check_sample_weight(sample_weight, len(codes))
    shares = shares / shares.max()
    shares /= shares.sum()

    columns, probabilities = {}, []
    for index, (column, size) in enumerate(zip(contiguous_columns(codes), sizes, strict=True)):
        mass = np.bincount(column.astype(np.intp) + 1, shares, size + 1)
        probabilities.append(np.tile(to_simplex(mass[1:], np.full(size, 1 / size))[0], (k, 1)))
        if np.count_nonzero(mass[1:]) > 1:
            columns[index] = encode_column(mass)
    sets = None if anchors is None or k == 1 else check_anchors(anchors, columns, variant)
    if k == 1:
        return ProductResult(np.ones(1), probabilities, ((), (), ()), 1.0, False, 1.0, 1.0)

    try:
        if sets is None:
            classes = search_and_solve(codes, shares, columns, k, variant, rng)
        else:
            table = tabulate(codes, shares, {i: columns[i] for members in sets for i in members})
            classes = solve_anchored(table, sets, k, variant, rng)
    except NoAnchorsError as error:
        subject = "No anchors were found that" if sets is None else "The given anchors do not"
        raise ValueError(f"{subject} expose n_components={k} classes: {error}.") from None

    solver = ColumnSolver(shares, [locate_rows(codes, v) for v in classes.views], classes.means)
    order = np.argsort(-classes.weights, kind="stable")
    projected = classes.projected
    for index, column in enumerate(contiguous_columns(codes)):
        if index in columns:
            rows, clipped = solver.solve(index, column, sizes[index])
            probabilities[index] = rows[order]
            projected |= clipped
    return ProductResult(
        classes.weights[order],
        probabilities,
        tuple(view.members for view in classes.views),
        float(classes.singular_values[0] / classes.singular_values[-1]),
        projected,
        float(classes.singular_values[-1]),
        classes.hankel_eigenvalue,
    )
