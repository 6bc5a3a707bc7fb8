import numpy as np
import pytest

from mixest._statistics.identifiability import (
    binomial_identifiability,
    factor_identifiability,
    multinomial_identifiability,
    product_identifiability,
)
from mixest.moments.hadamard import hadamard_extension, hadamard_rank


def binary(means):
    return [np.column_stack([1 - column, column]) for column in np.asarray(means).T]


def random_model(k, sizes, seed=0):
    rng = np.random.default_rng(seed)
    return rng.dirichlet(np.full(k, 5)), [rng.dirichlet(np.ones(size), k) for size in sizes]


def outcome(report):
    return report.status, report.condition


@pytest.mark.parametrize("slack", [0, 1])
@pytest.mark.parametrize(
    ("weights", "coins", "condition"),
    [
        ([0, 1 / 2, 1 / 2], [1 / 2, 1 / 4, 3 / 4], "empty component"),
        ([1 / 3, 1 / 3, 1 / 3], [1 / 2, 1 / 2, 1 / 4], "duplicate components"),
    ],
)
def test_example_4_of_the_thesis_exact_or_as_fitted(weights, coins, condition, slack):
    weights = np.add(weights, [1e-8 * slack, 0, 0])
    coins = np.add(coins, [1e-6 * slack, 0, 0])[:, None]
    for report in (
        binomial_identifiability(weights, coins, [[100]]),
        product_identifiability(weights, binary(np.tile(coins, 9))),
        multinomial_identifiability(weights, np.hstack([coins, 1 - coins]), 100),
    ):
        assert outcome(report) == ("not identifiable", condition)


@pytest.mark.parametrize("k", [1, 2, 3, 6])
def test_coins_need_2k_minus_1_trials(k):
    model = np.full(k, 1 / k), np.linspace(0.1, 0.9, k)[:, None]
    assert binomial_identifiability(*model, [[1], [2 * k - 1]]).status == "identifiable"
    assert binomial_identifiability(*model, [[2 * k - 2]]).status == "not identifiable"


def test_a_billion_trials_separate_rare_rates():
    model = [0.5, 0.3, 0.2], [[1e-7, 0.5], [3e-6, 0.5], [0.4, 0.5]]
    assert binomial_identifiability(*model, [[10**9, 10**9]]).status == "identifiable"
    assert binomial_identifiability(*model, [[50, 50]]).condition == "duplicate components"


def test_binomial_features_count_only_when_observed_together():
    model = [0.4, 0.6], [[0.2, 0.3], [0.7, 0.9]]
    assert binomial_identifiability(*model, [[2, 1]]).status == "identifiable"
    assert binomial_identifiability(*model, [[2, 0], [0, 2]]).status == "not identifiable"
    assert binomial_identifiability(*model, [[9, 0]]).condition == "unobserved item"
    # With equal weights, nothing says which rate of one feature goes with which of the other.
    apart = binomial_identifiability([0.5, 0.5], model[1], [[9, 0], [0, 9]])
    assert apart.status == "locally identifiable"


def test_three_classes_over_four_binary_items_pass_the_count_and_fail():
    weights, items = random_model(3, [2] * 4)
    assert hadamard_rank(np.column_stack([item[:, 1] for item in items])) == 3
    report = product_identifiability(weights, items)
    assert outcome(report) == ("not identifiable", "Jacobian rank")
    assert "1 short" in report.reason


@pytest.mark.parametrize(
    ("k", "sizes", "expected"),
    [
        (1, [2], ("identifiable", "one component")),
        (2, [2, 2], ("not identifiable", "parameter count")),
        (2, [5, 5], ("not identifiable", "parameter count")),
        (3, [2] * 5, ("identifiable", "separated observables")),
        (4, [2] * 5, ("identifiable", "disjoint Hadamard extensions")),
        (3, [3, 3, 2], ("identifiable", "Kruskal")),
        (5, [4, 4, 4], ("identifiable", "Kruskal")),
        (5, [3, 4, 4], ("not identifiable", "Jacobian rank")),
        (5, [2] * 5, ("locally identifiable", "Jacobian rank")),
    ],
)
def test_known_generic_cases(k, sizes, expected):
    assert outcome(product_identifiability(*random_model(k, sizes))) == expected


@pytest.mark.parametrize("noise", [0, 1e-6])
@pytest.mark.parametrize("k", [2, 3, 4])
def test_full_rank_of_the_extension_proves_nothing(k, noise):
    # The two-coin family of Section 3.1, whose last item is the same in every class.
    means = np.where(np.arange(2 * k - 1) < 2 * np.arange(k)[:, None], 0.2, 0.7)
    assert hadamard_rank(means) == k
    means += np.random.default_rng(0).uniform(0, noise, means.shape)
    assert product_identifiability(np.full(k, 1 / k), binary(means)).status == "undetermined"


def test_dependent_classes_can_trade_weight():
    means = np.full((3, 6), 0.4)
    means[:, 0] = 0.1, 0.5, 0.9
    report = product_identifiability([0.2, 0.3, 0.5], binary(means))
    assert outcome(report) == ("not identifiable", "Hadamard rank")


def test_missingness_patterns():
    model = random_model(2, [2] * 5)

    def status(*patterns):
        observed = [[item in pattern for item in range(5)] for pattern in patterns]
        return product_identifiability(*model, observed).status

    assert status({0, 1, 2}, {2, 3}, {3, 4}) == "identifiable"
    assert status({0, 1, 2}, {3, 4}) == "not identifiable"
    assert status(*({i, j} for i in range(5) for j in range(i))) == "not identifiable"


def test_wide_models():
    weights, items = random_model(10, [2] * 1000)
    observed = np.random.default_rng(0).random((2000, 1000)) < 0.8
    assert product_identifiability(weights, items, observed).status == "identifiable"
    flat = items[:4] + [np.full((10, 2), 0.5)] * 500
    assert outcome(product_identifiability(weights, flat)) == (
        "undetermined",
        "too many parameters",
    )


def test_topics_by_document_length():
    weights, (topics,) = random_model(8, [50_000])
    statuses = [multinomial_identifiability(weights, topics, n).status for n in (2, 3, 10**9)]
    assert statuses == ["not identifiable", "identifiable", "identifiable"]
    weights, (topics,) = random_model(4, [3])
    statuses = [multinomial_identifiability(weights, topics, n).status for n in (3, 4, 5)]
    assert statuses == ["not identifiable", "identifiable", "identifiable"]


def test_margins_match_the_explicit_distributions():
    weights, items = random_model(3, [2] * 5)
    means = np.column_stack([item[:, 1] for item in items])
    odds = hadamard_extension(means / (1 - means))
    report = product_identifiability(weights, items, item_names="abcde")
    expected = np.linalg.svdvals(odds / np.linalg.norm(odds, axis=1, keepdims=True))[-1]
    assert report.smallest_singular_value == pytest.approx(expected)
    assert report.smallest_weight == pytest.approx(weights.min())
    gaps = [np.abs(means[u] - means[v]).max() for u in range(3) for v in range(u)]
    assert report.separation == pytest.approx(min(gaps))
    assert "(a, b, c, d, e)" in report.reason
    assert str(report).startswith("Identifiable (separated observables)")


@pytest.mark.parametrize(
    ("scale", "ratios", "trials", "status"),
    [
        (0.9, [0.3, 0.7], 2, "not identifiable"),
        (0.0, [0.3, 0.7], 30, "not identifiable"),
        (0.9, [0.5, 0.5], 3, "identifiable"),
        (0.9, np.linspace(0.1, 0.9, 6), 7, "identifiable"),
        (0.9, np.linspace(0.1, 0.9, 7), 8, "locally identifiable"),
        (0.9, np.full(7, 0.5), 8, "undetermined"),
        (0.9, np.full(7, 0.5), 10**9, "identifiable"),
    ],
)
def test_factors(scale, ratios, trials, status):
    assert factor_identifiability(scale, ratios, trials).status == status


@pytest.mark.parametrize(
    ("function", "arguments", "name"),
    [
        (binomial_identifiability, ([0.5, 0.2], [[0.1], [0.2]], [[3]]), "weights"),
        (binomial_identifiability, ([0.5, 0.5], [[0.1], [1.2]], [[3]]), "probabilities"),
        (binomial_identifiability, ([0.5, 0.5], [[0.1], [0.2]], [[2.5]]), "trials"),
        (product_identifiability, ([1], []), "probabilities"),
        (product_identifiability, ([1], [[[0.5, 0.5]]], [[True, False]]), "observed"),
        (product_identifiability, ([1], [[[0.5, 0.5]]], None, ["a", "b"]), "item_names"),
        (multinomial_identifiability, ([1], [[0.5, 0.5]], -1), "longest_document"),
        (factor_identifiability, (0.5, [1.5], 3), "ratios"),
    ],
)
def test_bad_input_is_named(function, arguments, name):
    with pytest.raises(ValueError, match=f"^{name} must"):
        function(*arguments)
