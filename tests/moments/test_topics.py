import tracemalloc
from itertools import combinations_with_replacement, permutations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose
from scipy import sparse
from scipy.optimize import linear_sum_assignment
from scipy.stats import multinomial

from mixest.moments.documents import check_documents
from mixest.moments.topic_moments import exponents, moment_matrices, moments_with_covariance
from mixest.moments.topic_points import Points, refit_points
from mixest.moments.topics import MAX_TOPICS, identify_topics

DEPENDENT = np.array([[0.8, 0.1, 0.1], [0.1, 0.8, 0.1], [0.1, 0.1, 0.8], [0.45, 0.45, 0.1]])
WEIGHTS = np.array([0.35, 0.3, 0.2, 0.15])


def every_document(weights, topics, lengths):
    n_words = topics.shape[1]
    bags = (bag for n in lengths for bag in combinations_with_replacement(range(n_words), n))
    rows = np.array([np.bincount(bag, minlength=n_words) for bag in bags])
    return rows, weights @ [multinomial.pmf(rows, rows.sum(axis=1), topic) for topic in topics]


def error(result, weights, topics):
    """Return the largest error in a weight, or total variation in a topic, once matched."""
    variation = np.abs(result.probabilities[:, None] - topics).sum(axis=2) / 2
    cost = np.maximum(variation, np.abs(result.weights[:, None] - weights))
    return cost[linear_sum_assignment(cost)].max()


def sample_dependent(seed, n_documents=10_000):
    rng = np.random.default_rng(seed)
    return rng.multinomial(7, DEPENDENT[rng.choice(4, n_documents, p=WEIGHTS)])


def test_moment_matrices_average_over_distinct_tokens():
    scores = np.random.default_rng(0).standard_normal((4, 2))
    tokens = scores[list(permutations([0, 0, 1, 2, 3, 3], 5)), :]
    monomials = [(), (0,), (1,), (0, 0), (0, 1), (1, 1)]

    def brute_force(prefix):
        products = [[prefix + a + b for b in monomials] for a in monomials]
        return [[tokens[:, range(len(p)), p].prod(axis=1).mean() for p in row] for row in products]

    gram, shifted = moment_matrices(check_documents([[2, 1, 1, 2]], None), scores, 2)
    assert_allclose(gram, brute_force(()), atol=1e-12)
    assert_allclose(shifted, [brute_force((0,)), brute_force((1,))], atol=1e-12)


def test_refitting_returns_to_the_points_that_have_the_moments():
    documents = check_documents(*every_document(WEIGHTS, DEPENDENT, [6, 7]))
    scores = np.random.default_rng(0).standard_normal((3, 2))
    truth = DEPENDENT @ scores
    moments, covariance = moments_with_covariance(documents, scores, 5)
    assert_allclose(moments, (truth ** exponents(2, 5)[:, None]).prod(axis=2) @ WEIGHTS)
    assert np.linalg.eigvalsh(covariance)[0] > -1e-12
    start = Points(1.05 * truth, np.full(4, 0.25), 5, condition_number=1, indefinite=False)
    refitted = refit_points(start, documents, scores)
    assert_allclose(refitted.coordinates, truth, atol=1e-6)
    assert_allclose(refitted.weights, WEIGHTS, atol=1e-6)


@pytest.mark.parametrize(
    ("topics", "lengths"),
    [
        (DEPENDENT, [5]),
        (DEPENDENT, [1, 2, 4, 7, 9]),
        (np.array([[0.1, 0.9], [0.35, 0.65], [0.6, 0.4], [0.95, 0.05]]), [7]),
        (np.outer([0, 0.3, 0.7, 1], [0.8, -0.1, -0.7]) + np.array([0.1, 0.2, 0.7]), [7]),
        (np.column_stack([np.eye(4) / 2, np.zeros(4), np.full(4, 0.5)]), [3]),
    ],
    ids=["planar", "unequal lengths", "two words", "collinear", "zeros"],
)
def test_exact_moments_are_recovered(topics, lengths):
    topics = topics.clip(0, 1)
    rows, seen = every_document(WEIGHTS, topics, lengths)
    result = identify_topics(rows, 4, sample_weight=seen, random_state=0)
    assert_allclose(result.weights, WEIGHTS, rtol=0, atol=1e-11)
    assert_allclose(result.probabilities, topics, rtol=0, atol=1e-11)
    assert not result.projected


def test_exact_moments_survive_the_randomised_eigensolver():
    rows, seen = every_document(WEIGHTS, DEPENDENT, [5])
    padded = np.pad(rows, [(0, 0), (500, 500)])
    result = identify_topics(padded, 4, sample_weight=seen, random_state=0)
    assert error(result, WEIGHTS, np.pad(DEPENDENT, [(0, 0), (500, 500)])) < 1e-11


def test_asking_for_too_many_topics_gives_the_same_distribution():
    rows, seen = every_document(np.array([0.6, 0.4]), DEPENDENT[:2], [5])
    result = identify_topics(rows, 3, sample_weight=seen, random_state=0)
    assert_allclose(every_document(result.weights, result.probabilities, [5])[1], seen, atol=1e-10)
    assert result.condition_number > 1e10


@pytest.mark.parametrize("seed", range(5))
def test_dependent_topics_are_recovered_from_a_sample(seed):
    result = identify_topics(sample_dependent(seed), 4, random_state=seed)
    assert error(result, WEIGHTS, DEPENDENT) < 0.05


@pytest.mark.parametrize("container", [np.asarray, sparse.csr_matrix, sparse.coo_array])
def test_weighted_rows_in_any_container_equal_repeated_ones(container):
    counts = sample_dependent(0, 2000)
    rows, seen = np.unique(counts, axis=0, return_counts=True)
    weighted = identify_topics(container(rows), 4, sample_weight=seen, random_state=0)
    repeated = identify_topics(counts, 4, random_state=0)
    assert error(weighted, repeated.weights, repeated.probabilities) < 1e-9


def test_a_large_vocabulary_stays_sparse():
    rng = np.random.default_rng(0)
    n_documents, n_words, length = 21_000, 50_000, 30
    topics = rng.dirichlet(np.full(n_words, 0.01), 3)
    words = np.concatenate([rng.choice(n_words, n_documents // 3 * length, p=p) for p in topics])
    starts = np.arange(n_documents + 1) * length
    counts = sparse.csr_array((np.ones(len(words)), words, starts), (n_documents, n_words))
    tracemalloc.start()
    result = identify_topics(counts, 3, random_state=0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 150e6
    assert error(result, np.full(3, 1 / 3), topics) < 0.05


@given(
    arrays(np.int64, st.tuples(st.integers(1, 6), st.integers(1, 5)), elements=st.integers(0, 9)),
    st.integers(1, 5),
)
def test_any_counts_give_a_valid_model(counts, k):
    counts[0, 0] += 9
    result = identify_topics(counts, k, random_state=0)
    assert result.probabilities.shape == (k, counts.shape[1])
    assert min(result.probabilities.min(), result.weights.min()) >= 0
    assert_allclose([*result.probabilities.sum(axis=1), result.weights.sum()], 1)


@pytest.mark.parametrize(
    ("counts", "k", "message"),
    [
        ([[1, 1, 0], [0, 1, 1]], 2, "at least 3 words"),
        ([[2, 1, 1], [0, 3, 1]], 4, "at least 5 words"),
        ([[0, 0]], 1, "every document is empty"),
        ([[3, -1]], 2, "counts must"),
        ([[3, 0.5]], 2, "counts must"),
        ([[3, np.nan]], 2, "counts must"),
        ([["a", "b"]], 2, "counts must"),
        ([3, 4], 2, "counts must"),
        ([[3, 4]], MAX_TOPICS + 1, "n_components must"),
    ],
)
def test_bad_input_is_named(counts, k, message):
    with pytest.raises(ValueError, match=message):
        identify_topics(counts, k)
