import numpy as np
import pytest
from numpy.polynomial.legendre import leggauss
from numpy.testing import assert_allclose
from scipy import stats

from mixest.moments.quadrature import gauss_quadrature, wasserstein_distance


@pytest.mark.parametrize("k", [1, 2, 7, 40])
def test_a_fine_legendre_rule_reduces_to_the_coarse_one(k):
    assert_allclose(gauss_quadrature(*leggauss(60), k), leggauss(k), atol=1e-13)


@pytest.mark.parametrize("decades", [1, 30, 300])
def test_moments_are_kept_however_uneven_the_weights(decades):
    rng = np.random.default_rng(0)
    atoms, weights = rng.uniform(size=30), 10 ** -np.linspace(0, decades, 30)
    nodes, masses = gauss_quadrature(atoms, weights, 8)
    orders = np.arange(16)[:, None]
    assert len(nodes) == 8
    assert_allclose(nodes**orders @ masses, atoms**orders @ weights, atol=1e-13)


def test_a_measure_with_few_atoms_is_returned_whole():
    atoms, weights = gauss_quadrature([0.7, 0.2, 0.7, 0.9], [0.3, 0.4, 0.3, 0], 3)
    assert_allclose(atoms, [0.2, 0.7, 0.7])
    assert_allclose(weights, [0.4, 0.3, 0.3])


@pytest.mark.parametrize("seed", range(5))
def test_distance_agrees_with_scipy(seed):
    rng = np.random.default_rng(seed)
    (atoms, weights), (others, masses) = rng.uniform(size=(2, 4)), rng.uniform(size=(2, 7))
    expected = stats.wasserstein_distance(atoms, others, weights, masses)
    assert wasserstein_distance(atoms, weights, others, masses) == pytest.approx(expected)


def test_bad_input_is_named():
    with pytest.raises(ValueError, match="atoms must"):
        gauss_quadrature([], [], 1)
    with pytest.raises(ValueError, match="other_weights must"):
        wasserstein_distance([0.5], [1], [0.2, 0.3], [1, -1])
