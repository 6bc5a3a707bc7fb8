import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from mixest.moments.products import MAX_CLASSES, VARIANTS, identify_product


def binary(means):
    return [np.column_stack([1 - column, column]) for column in np.asarray(means).T]


def separated_model(k, d, seed=0):
    rng = np.random.default_rng(seed)
    grid = 0.1 + 0.8 * (np.arange(k)[:, None] + rng.uniform(0.25, 0.75, (k, d))) / k
    weights = rng.uniform(1, 2, k)
    return weights / weights.sum(), binary(rng.permuted(grid, axis=0))


def enumerate_patterns(weights, items):
    joint = weights[:, None]
    for item in items:
        joint = (joint[:, :, None] * item[:, None]).reshape(len(weights), -1)
    sizes = [item.shape[1] for item in items]
    return np.indices(sizes, dtype=np.int8).reshape(len(items), -1).T, joint.sum(axis=0)


def draw(weights, items, n_rows, rng, missing=0.0):
    labels = rng.choice(len(weights), n_rows, p=weights)
    columns = [(rng.random((n_rows, 1)) > item.cumsum(1)[labels, :-1]).sum(1) for item in items]
    answers = np.column_stack(columns).astype(np.int8)
    answers[rng.random(answers.shape) < missing] = -1
    return answers


def error(result, weights, items):
    truth = np.column_stack([weights, *items])
    found = np.column_stack([result.weights, *result.probabilities])
    costs = np.abs(truth[:, None] - found).max(axis=2)
    return costs[linear_sum_assignment(costs)].max()


def solve_exactly(weights, items, **options):
    patterns, mass = enumerate_patterns(weights, items)
    return identify_product(patterns, len(weights), sample_weight=mass, random_state=0, **options)


def fewest_columns(k, variant):
    return max(3 * k - 3 if variant == "doubling" else 2 * k - 1, 1)


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("k", range(1, 8))
def test_exact_moments_are_recovered(k, variant):
    model = separated_model(k, fewest_columns(k, variant))
    result = solve_exactly(*model, variant=variant)
    assert error(result, *model) < 1e-9
    assert not result.projected
    assert 0 < result.observable_singular_value <= 1 <= result.condition_number
    assert result.hankel_eigenvalue > 0


@pytest.mark.parametrize("variant", VARIANTS)
def test_identical_columns_need_all_their_products(variant):
    means = np.tile(np.linspace(0.1, 0.9, 5)[:, None], fewest_columns(5, variant))
    model = np.full(5, 0.2), binary(means)
    assert error(solve_exactly(*model, variant=variant), *model) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize(("k", "sizes"), [(3, [3, 3, 3]), (3, [3, 2, 2, 3]), (4, [5, 20, 4])])
def test_a_few_polytomous_columns_suffice(k, sizes, variant):
    rng = np.random.default_rng(1)
    model = rng.dirichlet(np.full(k, 5)), [rng.dirichlet(np.ones(size), k) for size in sizes]
    assert error(solve_exactly(*model, variant=variant), *model) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS)
def test_weak_separated_columns_are_found_among_strong_unseparated_ones(variant):
    tied = binary(np.tile([[0.05], [0.95], [0.95]], 6))
    weak = binary(np.tile([[0.4], [0.5], [0.6]], 6))
    model = np.array([0.5, 0.3, 0.2]), tied + weak
    assert error(solve_exactly(*model, variant=variant), *model) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS)
def test_correlated_missingness_keeps_exact_moments_exact(variant):
    model = separated_model(3, 7)
    patterns, mass = enumerate_patterns(*model)
    skipped = np.array([[0] * 7, [1, 1, 1, 0, 0, 0, 0], [0, 0, 1, 1, 0, 1, 1]], dtype=bool)
    answers = np.vstack([np.where(skip, -1, patterns) for skip in skipped])
    weight = np.concatenate([share * mass for share in (0.2, 0.5, 0.3)])
    result = identify_product(answers, 3, sample_weight=weight, variant=variant, random_state=0)
    assert error(result, *model) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS)
def test_sampled_error_falls_as_the_root_of_the_sample_size(variant):
    model = separated_model(3, 6)
    patterns, mass = enumerate_patterns(*model)
    rng = np.random.default_rng(0)

    options = {"variant": variant, "random_state": 0}
    options["anchors"] = solve_exactly(*model, variant=variant).anchors

    def median_error(n_rows):
        samples = rng.multinomial(n_rows, mass, size=21)
        fits = (identify_product(patterns, 3, sample_weight=n, **options) for n in samples)
        return np.median([error(result, *model) for result in fits])

    exponent = np.log(median_error(10**5) / median_error(10**9)) / np.log(1e4)
    assert exponent == pytest.approx(0.5, abs=0.08)


def test_anchors_are_found_in_a_wide_table_with_missing_answers():
    weights, useful = separated_model(3, 9)
    items = binary(np.full((3, 300), 0.3))
    items[100:190:10] = useful
    answers = draw(weights, items, 25_000, np.random.default_rng(0), missing=0.2)
    result = identify_product(answers, 3, random_state=0)
    assert set(result.anchors[0]) & set(range(100, 190, 10))
    assert error(result, weights, items) < 0.1


def test_constant_columns_and_unused_categories():
    weights, items = separated_model(2, 3)
    items[0] = np.insert(items[0], [1, 2], 0, axis=1)
    items.append(np.array([[0.0, 1.0], [0.0, 1.0]]))
    patterns, mass = enumerate_patterns(weights, items)
    answers = np.column_stack([patterns, np.full(len(mass), -1)])[mass > 0]
    result = identify_product(
        answers, 2, n_categories=[4, 2, 2, 2, 4], sample_weight=mass[mass > 0], random_state=0
    )
    assert error(result, weights, [*items, np.full((2, 4), 0.25)]) < 1e-9


@pytest.mark.parametrize("variant", VARIANTS)
@pytest.mark.parametrize("seed", range(4))
def test_noise_gives_a_valid_model(seed, variant):
    answers = np.random.default_rng(seed).integers(-1, 3, size=(40, 6))
    result = identify_product(answers, 4, variant=variant, random_state=0)
    assert result.projected
    for rows in (result.weights, *result.probabilities):
        assert rows.min() >= 0
        np.testing.assert_allclose(rows.sum(axis=-1), 1)


def test_weights_count_rows_at_any_scale_and_dtype():
    answers = draw(*separated_model(3, 6), 3000, np.random.default_rng(0))
    expected = identify_product(answers, 3, random_state=0)
    patterns, counts = np.unique(answers, axis=0, return_counts=True)
    for dtype, scale in ((np.uint64, 1), (bool, 1e-200), (np.int8, 1e12)):
        weight = counts * scale
        result = identify_product(patterns.astype(dtype), 3, sample_weight=weight, random_state=0)
        assert error(result, expected.weights, expected.probabilities) < 1e-7


def test_given_anchors_are_used_and_checked():
    weights, items = separated_model(2, 4)
    items[3] = np.full((2, 2), 0.5)
    result = solve_exactly(weights, items, anchors=[[2], [0, 3], [1]])
    assert result.anchors == ((2,), (0, 3), (1,))
    assert error(result, weights, items) < 1e-9
    with pytest.raises(ValueError, match=r"given anchors do not .* have rank 1"):
        solve_exactly(weights, items, anchors=[[3], [0], [1]])
    with pytest.raises(ValueError, match="not separated"):
        solve_exactly(weights, items, anchors=[[0], [1], [3]])


@pytest.mark.parametrize(
    ("classes", "d", "k", "reason"),
    [(2, 2, 2, "three columns must vary"), (3, 4, 3, "too few columns"), (2, 6, 3, "have rank 2")],
)
@pytest.mark.parametrize("variant", VARIANTS)
def test_lack_of_anchors_is_explained(classes, d, k, reason, variant):
    patterns, mass = enumerate_patterns(*separated_model(classes, d))
    with pytest.raises(ValueError, match=f"No anchors .*{reason}"):
        identify_product(patterns, k, sample_weight=mass, variant=variant, random_state=0)


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("answers", [[0.5, 1, 0]]),
        ("answers", [[0, -2, 0]]),
        ("answers", [0, 1]),
        ("n_components", MAX_CLASSES + 1),
        ("n_categories", [2, 2, 1]),
        ("sample_weight", [1, 1]),
        ("variant", "fast"),
        ("anchors", [[0], [0], [1]]),
        ("anchors", [0, 1, 2]),
        ("random_state", -1),
    ],
)
def test_bad_input_is_named(name, value):
    with pytest.raises(ValueError, match=f"^{name} must"):
        identify_product(**{"answers": np.eye(3, dtype=int), "n_components": 2, name: value})
