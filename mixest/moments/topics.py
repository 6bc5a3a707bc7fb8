"""Pure topic models by a multivariate Prony method (Section 2.6 of the thesis)."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import logsumexp

from mixest._input.parameters import check_integer, make_generator
from mixest._types import Floats, Seed
from mixest.moments.documents import Documents, TopicSpace, check_documents, find_topic_space
from mixest.moments.hankel import ROUNDING
from mixest.moments.quadrature import split_atoms
from mixest.moments.topic_points import Points, locate_points, refit_points

MAX_TOPICS = 32
# Limits on the designs that are tried after the first.
_MAX_DESIGNS = 16
_MAX_MONOMIALS = 500
_MAX_OPERATIONS = 2e9


@dataclass(frozen=True)
class TopicResult:
    """A mixture of k topics, in order of falling weight.

    Attributes
    ----------
    weights : ndarray of shape (k,)
    probabilities : ndarray of shape (k, n_words)
        Each row sums to 1. When the moments show fewer than k topics, one is repeated, with
        its weight shared.
    condition_number : float
        The first over the k-th singular value of the moment matrix that was decomposed.
    projected : bool
        Whether negative probabilities or eigenvalues had to be removed.
    """

    weights: Floats
    probabilities: Floats
    condition_number: float
    projected: bool


def identify_topics(
    counts: Any, n_components: int, *, sample_weight: Any = None, random_state: Seed = None
) -> TopicResult:
    """Find the k topics of documents that each draw all their words from one topic.

    The topics are located in d <= k - 1 coordinates from moments up to order 2t + 1. Several
    designs (d, t) are solved, and the one with the highest likelihood is kept. t = 1 is the
    usual tensor method; a larger t also separates topics that are linearly dependent. A small
    design is then refitted to its moments by weighted least squares. There is no EM step.

    Parameters
    ----------
    counts : {array-like, sparse matrix} of shape (n_documents, n_words)
        Lengths may differ. Independent topics need documents of 3 words, and 2k - 1 words are
        enough for any. Sparse counts stay sparse.
    n_components : int
        The number k of topics, at most `MAX_TOPICS`.
    sample_weight : array-like of shape (n_documents,), optional
        How many times each row was seen. For exact moments, pass every possible row, with its
        probability here.
    random_state : int, Generator or RandomState, optional
        Seeds the eigensolver and the directions that tell topics apart.

    Returns
    -------
    TopicResult
        Always a valid model.

    Examples
    --------
    >>> rows = [[3, 0], [2, 1], [1, 2], [0, 3]]
    >>> result = identify_topics(rows, 2, sample_weight=[386, 312, 168, 134], random_state=0)
    >>> result.weights, result.probabilities[:, 0]
    (array([0.75, 0.25]), array([0.8, 0.2]))
    """
    k = check_integer("n_components", n_components, 1, MAX_TOPICS)
    rng = make_generator(random_state)
    documents = check_documents(counts, sample_weight)
    pooled = documents.counts.T @ documents.copies
    if not pooled.any():
        raise ValueError("counts must hold at least one word; every document is empty.")
    pooled /= pooled.sum()
    dimension = min(k, int(np.count_nonzero(pooled))) - 1
    if dimension == 0:
        topics, weights = split_atoms(pooled[None], np.ones(1), k)
        return TopicResult(weights, topics, 1.0 if k == 1 else np.inf, projected=False)

    designs = _choose_designs(documents, k, dimension)
    space = find_topic_space(documents, dimension, rng)

    def score(points: Points) -> float:
        return _mean_log_likelihood(documents, _to_model(points, space, pooled, k))

    solutions = [locate_points(documents, space.scores[:, :d], k, t, rng) for d, t in designs]
    scores = np.array([score(points) for points in solutions])
    # On exact moments several designs are right, and only conditioning tells them apart.
    rounding = 1e-13 * (1 + abs(scores.max()))
    tied = np.flatnonzero(scores >= scores.max() - rounding)
    best = min((solutions[i] for i in tied), key=lambda points: points.condition_number)
    refitted = refit_points(best, documents, space.scores)
    if refitted is not best and score(refitted) > scores.max() + rounding:
        best = refitted
    return _to_model(best, space, pooled, k)


def _least_degree(k: int, dimension: int) -> int:
    """Return the least degree with k monomials, which separates k points in general position."""
    return next(t for t in range(1, k) if math.comb(dimension + t, t) >= k)


def _choose_designs(documents: Documents, k: int, dimension: int) -> list[tuple[int, int]]:
    """Return the pairs (d, t) to try: the full dimension, then others while the budget lasts."""
    first = (dimension, _least_degree(k, dimension))
    longest = documents.longest
    if longest < 2 * first[1] + 1:
        raise ValueError(
            f"n_components={k} needs documents of at least {2 * first[1] + 1} words with this "
            f"vocabulary; the longest in counts has {longest}."
        )
    n_rows, n_words = documents.counts.shape
    others = []
    for d in range(1, dimension + 1):
        least = _least_degree(k, d)
        for t in range(least, min(k - d, (longest - 1) // 2) + 1):
            n_monomials = math.comb(d + 2 * t, d)
            cost = (n_monomials + k) * (documents.counts.nnz + n_words)
            cost += 4 * n_rows * math.comb(2 * d + 2 * t, 2 * d)
            if n_monomials <= _MAX_MONOMIALS and (d, t) != first:
                others.append((t - least, cost, (d, t)))
    designs, budget = [first], _MAX_OPERATIONS
    for _, cost, design in sorted(others):
        if cost <= budget and len(designs) < _MAX_DESIGNS:
            designs.append(design)
            budget -= cost
    return designs


def _to_model(points: Points, space: TopicSpace, pooled: Floats, k: int) -> TopicResult:
    d = points.coordinates.shape[1]
    topics = space.origin + points.coordinates @ space.directions[:, :d].T
    deficit = -np.minimum(topics, 0).sum(axis=1, keepdims=True)
    # Zeros would make documents impossible. The floor follows the noise, so exact zeros stay.
    topics = np.maximum(topics, 0.1 * np.minimum(deficit, 1) * pooled)
    topics, weights = split_atoms(topics, points.weights, k)
    order = np.argsort(-weights, kind="stable")
    return TopicResult(
        weights[order],
        (topics / topics.sum(axis=1, keepdims=True))[order],
        points.condition_number,
        projected=bool(points.indefinite or deficit.max() > ROUNDING),
    )


def _mean_log_likelihood(documents: Documents, model: TopicResult) -> float:
    tiny = np.finfo(float).tiny
    log_topics = np.log(np.maximum(model.probabilities, tiny))
    joint = documents.counts @ log_topics.T + np.log(np.maximum(model.weights, tiny))
    return float(np.average(logsumexp(joint, axis=1), weights=documents.copies))
