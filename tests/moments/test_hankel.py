from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binom

from mixest.moments.hankel import hankel_matrix, moments_from_histogram, rectify_weights


@st.composite
def coin_models(draw):
    """Coins far enough apart for their smallest eigenvalue to stand above rounding."""
    ticks = draw(st.lists(st.integers(0, 25), min_size=2, max_size=5, unique=True))
    masses = np.array([draw(st.integers(1, 100)) for _ in ticks])
    return np.sort(ticks) / 25, masses / masses.sum()


def hankel_of(atoms, weights, size):
    return hankel_matrix(atoms ** np.arange(2 * size - 1)[:, None] @ weights)


@given(coin_models())
def test_theorem_16_bounds_the_least_eigenvalue(model):
    atoms, weights = model
    k = len(atoms)
    bound = weights.min() / k * (np.diff(atoms).min() / 8) ** (2 * k - 2)
    assert np.linalg.eigvalsh(hankel_of(atoms, weights, k))[0] >= bound


@given(coin_models())
def test_corollary_17_bounds_the_gap_above_the_kernel(model):
    atoms, weights = model
    k = len(atoms)
    hankel = hankel_of(atoms, weights, k + 1)
    assert_allclose(hankel @ np.poly(atoms)[::-1], 0, atol=1e-13)
    bound = weights.min() * (np.diff(atoms).min() / 16) ** (2 * k - 2)
    assert np.linalg.eigvalsh(hankel)[1] > bound


@given(st.integers(1, 20))
def test_lemma_19_bounds_the_map_from_histogram_to_moments(k):
    size = 2 * k + 1
    pascal = np.column_stack([moments_from_histogram(unit) for unit in np.eye(size)])
    defined = [[comb(j, i) / comb(2 * k, i) for j in range(size)] for i in range(size)]
    assert_allclose(pascal, defined, rtol=1e-12)
    assert np.linalg.norm(pascal, 2) <= 6.0**k


@given(coin_models(), st.integers(1, 40))
def test_an_exact_histogram_gives_exact_moments(model, m):
    atoms, weights = model
    orders = np.arange(m + 1)[:, None]
    histogram = binom.pmf(orders, m, atoms) @ weights
    assert_allclose(moments_from_histogram(50 * histogram), atoms**orders @ weights, rtol=1e-10)


def test_rectification_is_algorithm_2():
    weights = np.array([0.7, -0.15, 0.5, -0.05])
    negative, positive = weights[weights < 0].sum(), weights[weights > 0].sum()
    expected = np.where(weights < 0, 0, weights * (1 + negative / positive))
    assert_allclose(rectify_weights(weights), expected)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="weights must"):
        rectify_weights([-1, 0])
    with pytest.raises(ValueError, match="size=3 needs 5 moments"):
        hankel_matrix([1, 0.5, 0.3], 3)
