import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binom

from mixest.moments.coins import MAX_COINS, prony, prony_from_counts, prony_from_histogram
from mixest.moments.legendre import LegendreBasis
from mixest.moments.quadrature import wasserstein_distance
from mixest.moments.tosses import select_tosses

ATOMS, WEIGHTS = np.array([0.1, 0.45, 0.9]), np.array([0.2, 0.5, 0.3])
ROUTES = ["stable", "kernel"]


def exact_moments(atoms, weights, count):
    return np.asarray(atoms) ** np.arange(count)[:, None] @ weights


def exact_histogram(atoms, weights, m):
    return binom.pmf(np.arange(m + 1)[:, None], m, atoms) @ weights


def assert_recovers(result, atoms, weights, tolerance):
    assert_allclose(result.atoms, atoms, rtol=0, atol=tolerance)
    assert_allclose(result.weights, weights, rtol=0, atol=tolerance)
    assert not result.projected


def assert_valid(result, k):
    assert result.atoms.shape == result.weights.shape == (k,)
    assert (np.diff([0, *result.atoms, 1]) >= 0).all()
    assert result.weights.min() >= 0
    assert result.weights.sum() == pytest.approx(1)
    assert result.condition_number >= 1


@pytest.mark.parametrize(("route", "spare"), [("stable", 0), ("kernel", 1)])
@pytest.mark.parametrize("k", range(1, 7))
def test_exact_moments_are_recovered(k, route, spare):
    atoms, weights = (np.arange(k) + 0.5) / k, np.arange(k, 2 * k) / np.arange(k, 2 * k).sum()
    result = prony(3 * exact_moments(atoms, weights, 2 * k + spare), k, route=route)
    assert_recovers(result, atoms, weights, 1e-8)


@pytest.mark.parametrize("m", [31, 32, 100])
def test_an_exact_histogram_gives_sixteen_coins(m):
    atoms, weights = (np.arange(16) + 0.5) / 16, np.full(16, 1 / 16)
    result = prony_from_histogram(exact_histogram(atoms, weights, m), 16)
    assert_recovers(result, atoms, weights, 1e-5)


@pytest.mark.parametrize("route", ROUTES)
def test_coins_on_the_boundary_need_no_projection(route):
    result = prony(exact_moments([0, 0.4, 1], WEIGHTS, 7), 3, route=route)
    assert_recovers(result, [0, 0.4, 1], WEIGHTS, 1e-10)


@pytest.mark.parametrize("k", [4, 5, 6])
def test_asking_for_too_many_coins_gives_the_same_measure(k):
    from_moments = prony(exact_moments(ATOMS, WEIGHTS, 2 * k), k)
    for result in (from_moments, prony_from_histogram(exact_histogram(ATOMS, WEIGHTS, 12), k)):
        assert_valid(result, k)
        assert wasserstein_distance(result.atoms, result.weights, ATOMS, WEIGHTS) < 1e-7
        assert result.condition_number > 1e9
        assert not result.projected


@pytest.mark.parametrize("route", ROUTES)
@given(st.integers(1, 6), st.lists(st.floats(0, 1) | st.floats(-1e9, 1e9), min_size=12))
def test_any_moments_give_a_valid_model(route, k, moments):
    assert_valid(prony([1, *moments], k, route=route), k)


@given(st.integers(1, 6), st.lists(st.integers(0, 3), min_size=12).filter(any))
def test_any_histogram_gives_a_valid_model(k, counts):
    assert_valid(prony_from_histogram(counts, k), k)


@pytest.mark.parametrize("route", ROUTES)
def test_impossible_moments_are_flagged(route):
    assert prony(exact_moments([0.3, 1.2], [0.5, 0.5], 5), 2, route=route).projected


def test_projection_finds_the_nearest_moments():
    moments = np.array([1, 0.5, 0.22, 0.14])
    result = prony(moments, 2)
    grid = np.linspace(0, 1, 41)
    low, high, weight = (axis.ravel() for axis in np.meshgrid(grid, grid, grid))
    powers = np.arange(4)[:, None]
    searched = weight * low**powers + (1 - weight) * high**powers
    best = np.linalg.norm(searched - moments[:, None], axis=0).min()
    assert result.projected
    assert np.linalg.norm(exact_moments(result.atoms, result.weights, 4) - moments) <= best


@pytest.mark.parametrize(("low", "high"), [(0, 1), (0.2, 0.7), (0, 0.3)])
@pytest.mark.parametrize("m", [9, 40])
def test_legendre_estimates_are_unbiased(low, high, m):
    basis, biases = LegendreBasis(9, low, high), np.linspace(low, high, 5)
    _, estimates = basis.estimate(select_tosses(np.arange(m + 1), m, None, 9, "This test"))
    means = estimates @ binom.pmf(np.arange(m + 1)[:, None], m, biases)
    assert_allclose(means, basis.evaluate(biases), atol=1e-8)


def test_unequal_trials_are_exact_and_short_rows_are_left_out():
    sizes = [5, 6, 17, 300]
    successes = np.concatenate([[0, 4], *(np.arange(m + 1) for m in sizes)])
    trials = np.concatenate([[0, 4], *(np.full(m + 1, m) for m in sizes)])
    seen = np.concatenate([[9, 9], *(exact_histogram(ATOMS, WEIGHTS, m) for m in sizes)])
    result = prony_from_counts(successes, trials, 3, sample_weight=seen)
    assert_recovers(result, ATOMS, WEIGHTS, 1e-11)


def test_rare_events_in_many_trials():
    rng = np.random.default_rng(0)
    atoms, trials = np.array([1, 2, 4, 7]) * 1e-6, rng.integers(10**8, 10**9, 100_000)
    result = prony_from_counts(rng.binomial(trials, rng.choice(atoms, len(trials))), trials, 4)
    assert_allclose(result.atoms, atoms, rtol=0.01)
    assert_allclose(result.weights, 0.25, atol=0.01)


def test_one_huge_row_does_not_outweigh_the_rest():
    rng = np.random.default_rng(0)
    trials = np.append(np.full(5000, 30), 10**9)
    result = prony_from_counts(rng.binomial(trials, rng.choice(ATOMS, 5001, p=WEIGHTS)), trials, 3)
    assert_recovers(result, ATOMS, WEIGHTS, 0.03)


def test_weights_count_rows():
    successes, trials, seen = np.array([0, 2, 5, 9]), np.array([4, 6, 7, 9]), [3, 1, 2, 4]
    weighted = prony_from_counts(successes, trials, 2, sample_weight=seen)
    repeated = prony_from_counts(successes.repeat(seen), trials.repeat(seen), 2)
    assert_allclose(weighted.atoms, repeated.atoms, atol=1e-9)
    assert_allclose(weighted.weights, repeated.weights, atol=1e-9)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: prony([1, 0.5, 0.3], 2), "needs 4 moments"),
        (lambda: prony([1, 0.5, 0.3, 0.2], 2, route="kernel"), "needs 5 moments"),
        (lambda: prony([1, np.nan], 1), "moments must"),
        (lambda: prony([0, 0.5], 1), "moments must"),
        (lambda: prony([1, 0.5], 1, route="fast"), "route must"),
        (lambda: prony(np.ones(200), MAX_COINS + 1), "n_components must"),
        (lambda: prony_from_histogram([3, -1], 1), "counts must"),
        (lambda: prony_from_histogram([0, 0], 1), "counts must"),
        (lambda: prony_from_histogram([1, 2, 1], 2), "at least 3 trials"),
        (lambda: prony_from_counts([1, 1], [2, 9], 2, sample_weight=[1, 0]), "any row is 2"),
        (lambda: prony_from_counts([4], [3], 1), "must not exceed trials"),
        (lambda: prony_from_counts([0.5], [3], 1), "successes must"),
        (lambda: prony_from_counts([1, 2], [3, 3, 3], 1), "trials must"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()


def test_certain_success_in_many_trials_does_not_overflow():
    trials = [80_343_207, 604_217_848]
    result = prony_from_counts(trials, trials, MAX_COINS)
    assert_valid(result, MAX_COINS)
    assert result.atoms @ result.weights == pytest.approx(1)
