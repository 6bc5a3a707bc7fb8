"""Unbiased moments of a topic's coordinates, from the words of its documents.

Give each word a vector of scores. Distinct tokens of a document are independent given its topic,
so the product of n of their scores estimates the n-th tensor power of the topic's mean score.
The sum over all sets of n tokens is an elementary symmetric polynomial, and Newton's identities
get it from power sums, which are sparse matrix products.
"""

import math
from collections import Counter
from collections.abc import Iterator
from functools import lru_cache
from itertools import combinations_with_replacement

import numpy as np

from mixest._types import Floats, Ints
from mixest.moments.documents import Documents

_BLOCK_ENTRIES = 2**20


@lru_cache(maxsize=256)
def _monomials(dimension: int, degree: int) -> dict[tuple[int, ...], int]:
    """Number the monomials of one degree, each written as its sorted variables."""
    monomials = combinations_with_replacement(range(dimension), degree)
    return {monomial: position for position, monomial in enumerate(monomials)}


@lru_cache(maxsize=1024)
def _products(dimension: int, left: int, right: int) -> Ints:
    """Return the number of each product of a monomial of degree `left` and one of `right`."""
    positions, others = _monomials(dimension, left + right), _monomials(dimension, right)
    return np.array(
        [[positions[tuple(sorted(a + b))] for b in others] for a in _monomials(dimension, left)]
    )


def _orderings(dimension: int, degree: int) -> Floats:
    """Return the multinomial coefficient of each monomial."""
    repeats = (Counter(monomial).values() for monomial in _monomials(dimension, degree))
    return np.array([math.factorial(degree) / math.prod(map(math.factorial, r)) for r in repeats])


def moment_matrices(documents: Documents, scores: Floats, degree: int) -> tuple[Floats, Floats]:
    """Estimate E[f f'] and each E[c_i f f'], for the monomials f up to `degree` in c."""
    d = scores.shape[1]
    moments = _coordinate_moments(documents, scores, 2 * degree + 1)
    degrees = range(degree + 1)

    def arrange(by_degree: list[Floats]) -> Floats:
        return np.block(
            [[by_degree[i + j][..., _products(d, i, j)] for j in degrees] for i in degrees]
        )

    shifted = [moments[n + 1][_products(d, 1, n)] for n in range(2 * degree + 1)]
    return arrange(moments), arrange(shifted)


def exponents(dimension: int, order: int) -> Ints:
    """Return one row of exponents per monomial of degree 1 to `order`."""
    monomials = (m for n in range(1, order + 1) for m in _monomials(dimension, n))
    return np.array([np.bincount(monomial, minlength=dimension) for monomial in monomials])


def moments_with_covariance(
    documents: Documents, scores: Floats, order: int
) -> tuple[Floats, Floats]:
    """Return the moments that `exponents` lists, and their covariance between documents."""
    d = scores.shape[1]
    orderings = np.concatenate([_orderings(d, n) for n in range(1, order + 1)])
    shares = documents.shares(order)
    mean, second = np.zeros(len(orderings)), np.zeros((len(orderings), len(orderings)))
    for rows, _, symmetric in _expand(documents, shares, _word_powers(scores, order)):
        lengths = documents.lengths[rows]
        estimates = np.vstack([symmetric[n] / _subsets(lengths, n) for n in range(1, order + 1)])
        estimates /= orderings[:, None]
        mean += estimates @ shares[rows]
        second += (estimates * shares[rows]) @ estimates.T
    return mean, second - np.outer(mean, mean)


def _coordinate_moments(documents: Documents, scores: Floats, order: int) -> list[Floats]:
    """Return the mean of every monomial in the coordinates, for each degree up to `order`."""
    d = scores.shape[1]
    word_powers = _word_powers(scores, order - 1)
    shares = documents.shares(order)
    totals = [np.zeros(len(_monomials(d, n))) for n in range(order + 1)]
    top_row_weights = np.zeros(len(shares))
    for rows, power_sums, symmetric in _expand(documents, shares, word_powers):
        lengths = documents.lengths[rows]
        for n in range(order):
            totals[n] += symmetric[n] @ (shares[rows] / _subsets(lengths, n))
        # The top degree has most of the monomials, so it is averaged without being formed.
        weights = shares[rows] / (order * _subsets(lengths, order))
        for n in range(1, order):
            terms = power_sums[n] @ (symmetric[order - n] * weights).T
            np.add.at(totals[order], _products(d, n, order - n), terms)
        top_row_weights[rows] = weights * lengths**-order

    top_power_sum = np.empty(len(totals[order]))
    weighted_scores = scores.T * (documents.counts.T @ top_row_weights)
    top_power_sum[_products(d, 1, order - 1)] = weighted_scores @ word_powers[-1]
    totals[order] += (-1) ** (order - 1) * _orderings(d, order) * top_power_sum
    return [total / _orderings(d, n) for n, total in enumerate(totals)]


def _expand(
    documents: Documents, shares: Floats, word_powers: list[Floats]
) -> Iterator[tuple[Ints, list[Floats], list[Floats]]]:
    """Yield blocks of rows with their signed power sums and elementary symmetric polynomials.

    Scores are divided by the document's length, so that long documents cannot overflow.
    """
    d = word_powers[1].shape[1]
    factors = [(-1) ** (n + 1) * _orderings(d, n)[:, None] for n in range(len(word_powers))]
    used = np.flatnonzero(shares)
    step = max(_BLOCK_ENTRIES // sum(map(len, factors)), 1)
    for rows in np.split(used, range(step, len(used), step)):
        counts, lengths = documents.counts[rows], documents.lengths[rows]
        power_sums = [
            factors[n] * (counts @ powers).T.copy() * lengths**-n
            for n, powers in enumerate(word_powers)
        ]
        symmetric: list[Floats] = [np.ones((1, len(rows)))]
        while len(symmetric) < len(power_sums):
            symmetric.append(_next_symmetric(power_sums, symmetric, d))
        yield rows, power_sums, symmetric


def _subsets(lengths: Floats, size: int) -> Floats:
    """Return C(length, size) / length^size."""
    return np.prod(1 - np.arange(size)[:, None] / lengths, axis=0) / float(math.factorial(size))


def _word_powers(scores: Floats, order: int) -> list[Floats]:
    """Return every monomial (columns) of every word's scores, for each degree up to `order`."""
    n_words, d = scores.shape
    powers: list[Floats] = [np.ones((n_words, 1))]
    for n in range(order):
        raised = np.empty((n_words, len(_monomials(d, n + 1))))
        for variable, positions in enumerate(_products(d, 1, n)):
            # Monomials are sorted, so those free of earlier variables come last, in one run.
            run = math.comb(d - variable + n - 1, n)
            target = raised[:, positions[-run] : positions[-1] + 1]
            np.multiply(scores[:, [variable]], powers[n][:, -run:], out=target)
        powers.append(raised)
    return powers


def _next_symmetric(power_sums: list[Floats], symmetric: list[Floats], d: int) -> Floats:
    """Apply Newton's identity to polynomials stored as (monomial, document) arrays."""
    degree = len(symmetric)
    total = np.zeros_like(power_sums[degree])
    for n in range(1, degree + 1):
        products = _products(d, n, degree - n)
        few, many = power_sums[n], symmetric[degree - n]
        if len(few) > len(many):
            few, many, products = many, few, products.T
        for positions, coefficient in zip(products, few, strict=True):
            total[positions] += coefficient * many
    return total / degree
