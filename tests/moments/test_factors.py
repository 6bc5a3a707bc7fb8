from functools import cache
from math import comb

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.stats import binom

from mixest.moments.factors import (
    MAX_FACTORS,
    factor_atoms,
    identify_factors,
    identify_factors_from_counts,
)


def exact_moments(scale, ratios):
    return (factor_atoms(scale, ratios) ** np.arange(len(ratios) + 2)[:, None]).mean(axis=1)


def test_atoms_follow_the_bits():
    ratios = [0.2, 0.3, 0.7]
    expected = [0.9 * np.prod([r for i, r in enumerate(ratios) if j >> i & 1]) for j in range(8)]
    assert_allclose(factor_atoms(0.9, ratios), expected)


@pytest.mark.parametrize("n_factors", range(1, MAX_FACTORS + 1))
def test_exact_moments_are_recovered(n_factors):
    rng = np.random.default_rng(n_factors)
    for _ in range(10):
        ratios = (np.arange(n_factors) + rng.uniform(0.1, 0.9, n_factors)) / n_factors
        result = identify_factors(exact_moments(0.9, ratios), n_factors)
        assert_allclose([result.scale, *result.ratios], [0.9, *ratios], rtol=0, atol=1e-8)
        assert not result.projected


@pytest.mark.parametrize("ratios", [[0, 0.5], [0.5, 1], [0.5, 0.5], [0, 0], [1, 1], [0, 0.4, 1]])
def test_ties_and_boundaries_are_recovered(ratios):
    result = identify_factors(exact_moments(1, ratios), len(ratios))
    assert_allclose([result.scale, *result.ratios], [1, *ratios], atol=1e-6)
    assert not result.projected
    assert (result.condition_number > 1e6) == (ratios[0] == ratios[1])


def test_one_more_trial_than_factors_is_enough():
    ratios, successes = [0.25, 0.5, 0.8], np.arange(5)
    seen = binom.pmf(successes[:, None], 4, factor_atoms(0.95, ratios)).mean(axis=1)
    result = identify_factors_from_counts(successes, 4, 3, sample_weight=seen)
    assert_allclose([result.scale, *result.ratios], [0.95, *ratios], atol=1e-10)


def test_a_sample_with_unequal_trials():
    rng = np.random.default_rng(0)
    trials = rng.integers(0, 20, 50_000)
    successes = rng.binomial(trials, rng.choice(factor_atoms(0.9, [0.3, 0.7]), len(trials)))
    result = identify_factors_from_counts(successes, trials, 2)
    assert_allclose([result.scale, *result.ratios], [0.9, 0.3, 0.7], atol=0.02)


@given(st.lists(st.floats(0, 1) | st.floats(-10, 10), min_size=2, max_size=MAX_FACTORS + 1))
def test_any_moments_give_a_valid_model(moments):
    result = identify_factors([1, *moments], len(moments) - 1)
    assert len(result.ratios) == len(moments) - 1
    assert (np.diff([0, *result.ratios, 1]) >= 0).all()
    assert 0 <= result.scale <= 1


def test_a_negative_variance_is_projected_to_one_coin():
    result = identify_factors([1, 0.5, 0.24, 0.11], 2)
    assert result.projected
    assert_allclose([result.scale, *result.ratios], [0.5, 1, 1], atol=1e-6)


def wronskian_numerator(n_factors):
    """Return the Wronskian of the (log f_n)', times each f_n^l, as exact integer coefficients."""
    columns = []
    for n in range(2, n_factors + 2):
        f = np.poly1d(np.array([comb(n, s) for s in range(0, n + 1, 2)][::-1], dtype=object))
        numerators = [f.deriv()]
        for i in range(1, n_factors):
            numerators.append(numerators[-1].deriv() * f - numerators[-1] * f.deriv() * i)
        for i in range(1, n_factors):
            numerators[:i] = [numerator * f for numerator in numerators[:i]]
        columns.append(numerators)

    @cache
    def minor(kept):
        if len(kept) == 1:
            return columns[kept[0]][0]
        terms = [
            columns[c][len(kept) - 1] * minor(kept[:i] + kept[i + 1 :]) * (-1) ** i
            for i, c in enumerate(kept)
        ]
        return sum(terms[1:], terms[0])

    return list(minor(tuple(range(n_factors))).coeffs[::-1])


def keeps_its_sign(coefficients, pieces=16):
    """Prove that a polynomial has no root in [0, 1], by the rule of signs on each piece."""
    signs = set()
    for piece in range(pieces):
        # x = (piece + (piece + 1) u) / (pieces (1 + u)) covers the piece as u runs over u >= 0.
        top, bottom = np.array([[piece, piece + 1], [pieces, pieces]], dtype=object)
        moved, power = np.array(coefficients[-1:], dtype=object), np.ones(1, dtype=object)
        for coefficient in coefficients[-2::-1]:
            power = np.convolve(power, bottom)
            moved = np.convolve(moved, top) + coefficient * power
        signs |= {(value > 0) - (value < 0) for value in moved}
    return signs in ({1}, {-1})


@pytest.mark.parametrize("n_factors", range(2, 7))
def test_the_equations_form_a_chebyshev_system_up_to_six_factors(n_factors):
    coefficients = wronskian_numerator(n_factors)
    assert all(type(coefficient) is int for coefficient in coefficients)
    assert keeps_its_sign(coefficients)


def test_the_wronskian_changes_sign_at_seven_factors():
    coefficients = wronskian_numerator(7)
    signs = [
        sum(c * percent**i * 100 ** (len(coefficients) - i) for i, c in enumerate(coefficients)) > 0
        for percent in (20, 22, 25)
    ]
    assert signs[0] == signs[2] != signs[1]
    assert not keeps_its_sign(coefficients)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: identify_factors([1, 0.5, 0.3], 2), "needs 4 moments"),
        (lambda: identify_factors(np.ones(50), MAX_FACTORS + 1), "n_factors must"),
        (lambda: identify_factors_from_counts([1, 2], 2, 2), "at least 3 trials"),
        (lambda: factor_atoms(1.5, [0.5]), "scale must"),
        (lambda: factor_atoms(1, [-0.5]), "ratios must"),
        (lambda: factor_atoms(1, np.ones(60)), "ratios must"),
    ],
)
def test_bad_input_is_named(call, message):
    with pytest.raises(ValueError, match=message):
        call()
