import numpy as np
import pytest

from mixest.moments.coin_count import more_coins_test


def simulate(atoms, trials, rng):
    return rng.binomial(trials, rng.choice(atoms, len(trials))), trials


@pytest.mark.parametrize("atoms", [[0.3], [0.2, 0.7], [0.15, 0.5, 0.85]])
@pytest.mark.parametrize("sizes", [[10], range(1, 40)])
def test_the_statistic_is_standard_normal_under_the_null(atoms, sizes):
    rng = np.random.default_rng(0)
    samples = (simulate(atoms, rng.choice(sizes, 2000), rng) for _ in range(300))
    results = [more_coins_test(*sample, len(atoms)) for sample in samples]
    statistics = [result.statistic for result in results]
    assert abs(np.mean(statistics)) < 0.25
    assert 0.85 < np.std(statistics) < 1.15
    assert 0.01 < np.mean([result.pvalue < 0.05 for result in results]) < 0.09


def test_too_few_coins_are_rejected():
    sample = simulate([0.15, 0.5, 0.85], np.full(3000, 8), np.random.default_rng(0))
    rejected = [more_coins_test(*sample, r).pvalue < 0.01 for r in (1, 2, 3, 4)]
    assert rejected == [True, True, False, False]


def test_weights_count_rows():
    successes, trials, seen = np.array([0, 2, 5, 9]), np.array([4, 6, 7, 9]), [30, 10, 20, 40]
    weighted = more_coins_test(successes, trials, 1, sample_weight=seen)
    repeated = more_coins_test(successes.repeat(seen), trials.repeat(seen), 1)
    assert weighted.statistic == pytest.approx(repeated.statistic)


@pytest.mark.parametrize("successes", [0, 3, 8])
@pytest.mark.parametrize("r", [1, 2, 3])
def test_equal_rows_are_no_evidence(successes, r):
    assert more_coins_test([successes] * 50, 8, r).pvalue > 0.4


def test_short_rows_are_refused():
    with pytest.raises(ValueError, match="at least 4 trials"):
        more_coins_test([1, 2], 3, 2)
