from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from mixest.moments.hadamard import (
    hadamard_basis,
    hadamard_extension,
    hadamard_rank,
    separation,
    spanning_features,
)
from mixest.moments.nae import nae_deficiency, nae_features, satisfies_nae


def small_matrices():
    """Few distinct values, so that ties and deficient ranks are common."""
    rng = np.random.default_rng(0)
    for _ in range(300):
        yield rng.integers(rng.integers(2, 5), size=(rng.integers(1, 7), rng.integers(0, 7))) / 4


def varying(matrix, components):
    return tuple(np.flatnonzero(np.ptp(matrix[list(components)], axis=0)))


def brute_deficiency(matrix):
    rows = range(len(matrix))
    sets = (subset for size in rows for subset in combinations(rows, size + 1))
    return min(len(varying(matrix, subset)) - len(subset) for subset in sets)


def brute_rank(matrix):
    return np.linalg.matrix_rank(hadamard_extension(matrix))


def test_extension_multiplies_the_features_of_each_bit_pattern():
    matrix = np.random.default_rng(0).random((3, 4))
    expected = [matrix[:, [b for b in range(4) if j >> b & 1]].prod(axis=1) for j in range(16)]
    np.testing.assert_allclose(hadamard_extension(matrix).T, expected)


def test_basis_and_theorem_45_against_brute_force():
    for matrix in small_matrices():
        rank, basis = brute_rank(matrix), hadamard_basis(matrix)
        extension = hadamard_extension(matrix)
        indices = [sum(2**feature for feature in subset) for subset in basis.subsets]
        np.testing.assert_allclose(basis.columns, extension[:, indices])
        assert hadamard_rank(matrix) == np.linalg.matrix_rank(basis.columns) == rank
        projected = basis.orthonormal @ basis.orthonormal.T @ extension
        np.testing.assert_allclose(projected, extension, atol=1e-12)
        features = spanning_features(matrix)
        assert len(features) < rank == brute_rank(matrix[:, features])


def test_nae_and_theorem_47_against_brute_force():
    outcomes = set()
    for matrix in small_matrices():
        found = nae_deficiency(matrix)
        assert found.deficiency == brute_deficiency(matrix)
        assert found.features == varying(matrix, found.components)
        assert found.deficiency == len(found.features) - len(found.components)
        outcomes.add(satisfies_nae(matrix))
        if satisfies_nae(matrix):
            subset = matrix[:, nae_features(matrix)]
            assert subset.shape[1] == len(matrix) - 1
            assert brute_deficiency(subset) == -1
            assert brute_rank(subset) == len(matrix)
        else:
            with pytest.raises(ValueError, match="must satisfy the NAE condition"):
                nae_features(matrix)
    assert outcomes == {True, False}


def test_separation_against_brute_force():
    for matrix in small_matrices():
        gaps = [np.abs(first - second) for first, second in combinations(matrix, 2)]
        np.testing.assert_array_equal(separation(matrix), np.min(gaps, axis=0, initial=np.inf))


@pytest.mark.parametrize("k", [3, 6, 40])
def test_vandermonde_needs_exactly_k_minus_1_features(k):
    matrix = np.tile(np.linspace(0.1, 0.9, k)[:, None], k - 1)
    assert (hadamard_rank(matrix), satisfies_nae(matrix)) == (k, True)
    assert (hadamard_rank(matrix[:, 1:]), satisfies_nae(matrix[:, 1:])) == (k - 1, False)


def test_staircase_has_full_rank_only_with_a_strict_inequality():
    component, feature = np.indices((6, 5))
    strict, printed = np.where(feature < component, 1, 0.5), np.where(feature <= component, 1, 0.5)
    assert (hadamard_rank(strict), nae_deficiency(strict).deficiency) == (6, -1)
    assert (hadamard_rank(printed), nae_deficiency(printed).components) == (5, (4, 5))


@pytest.mark.parametrize("bits", [2, 3, 4])
def test_hamming_matrix_has_full_rank_without_nae(bits):
    matrix = (-1.0) ** np.indices([2] * bits).reshape(bits, -1).T
    assert hadamard_rank(matrix) == 2**bits
    assert nae_deficiency(matrix).deficiency == bits - 2**bits


def test_forty_components_by_a_thousand_features():
    matrix = np.random.default_rng(0).random((40, 1000))
    assert hadamard_rank(matrix) == 40
    assert len(nae_features(matrix)) == 39
    matrix[[5, 9], 1:] = matrix[2, 1:]
    assert hadamard_rank(matrix) == 39
    assert nae_deficiency(matrix).components == (2, 5, 9)


def test_tolerance_merges_near_ties():
    matrix = [[0.2, 0.6], [0.2 + 1e-6, 0.6]]
    assert (hadamard_rank(matrix), satisfies_nae(matrix)) == (2, True)
    assert (hadamard_rank(matrix, tol=1e-5), satisfies_nae(matrix, tol=1e-5)) == (1, False)


@given(st.integers(2, 5), st.integers(0, 2**32), st.floats(0.2, 5))
def test_theorem_71_bounds_the_smallest_singular_value(k, seed, concentration):
    rng = np.random.default_rng(seed)
    matrix, weights = rng.beta(concentration, concentration, (k, k - 1)), rng.dirichlet(np.ones(k))
    zeta = separation(matrix).min()
    bound = weights.min() * (zeta / (2 * 5**0.5)) ** (k - 1) / (k * (k**2 + 1) ** (k - 1)) ** 0.5
    assert np.linalg.svdvals(weights[:, None] * hadamard_extension(matrix))[k - 1] >= bound


@pytest.mark.parametrize("bad", [[0.1, 0.2], [[np.nan]], "text", np.empty((0, 2))])
@pytest.mark.parametrize("function", [hadamard_extension, hadamard_rank, satisfies_nae, separation])
def test_bad_matrices_are_refused(function, bad):
    with pytest.raises(ValueError, match="probabilities must be"):
        function(bad)


def test_a_huge_extension_is_refused():
    with pytest.raises(ValueError, match="the limit is"):
        hadamard_extension(np.ones((2, 1000)))
