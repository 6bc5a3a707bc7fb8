"""A simulator for each model. Each returns `X` in its estimator's layout, and the truth."""

from typing import Any

import numpy as np

from mixest._families.multinomial import draw_documents
from mixest._families.product import draw_answers
from mixest._input.counts import LARGEST_COUNT
from mixest._input.effects import MOST_CONDITIONS
from mixest._input.matrices import check_correlation
from mixest._input.parameters import (
    check_floats,
    check_integer,
    check_number,
    check_probabilities,
    make_generator,
    reject,
)
from mixest._types import Floats, Ints, Seed
from mixest.mash.likelihood import Prior
from mixest.mash.patterns import Factor, canonical_patterns, check_grid, check_patterns
from mixest.mash.simulation import draw_effects, draw_noise
from mixest.moments.factors import factor_atoms

_MOST_ROWS = 10**9


def _matrix(name: str, value: Any, *, sum_to_one: bool) -> Floats:
    accepts = "an array with one row per class"
    array = check_floats(name, value, accepts)
    if array.ndim not in {1, 2} or not array.size:
        reject(name, accepts, value)
    array = array.reshape(len(array), -1)
    return check_probabilities(name, array, array.shape, sum_to_one=sum_to_one)


def _classes(n_samples: int, weights: Any, k: int, rng: np.random.Generator) -> Ints:
    if weights is not None:
        weights = check_probabilities("weights", weights, (k,), sum_to_one=True)
    return rng.choice(k, check_integer("n_samples", n_samples, 1, _MOST_ROWS), p=weights)


def _per_row(name: str, value: Any, n_samples: int) -> Ints:
    accepts = f"a whole number, or {n_samples} of them, one per row"
    counts = check_floats(name, value, accepts)
    invalid = (counts < 0) | (counts > LARGEST_COUNT) | (counts % 1 != 0)
    if counts.shape not in {(), (n_samples,)} or invalid.any():
        reject(name, accepts, value)
    return np.broadcast_to(counts.astype(np.int64), n_samples)


def _with_gaps(X: np.ndarray, missing_rate: float, rng: np.random.Generator) -> np.ndarray:
    if not check_number("missing_rate", missing_rate, 0, 1):
        return X
    return np.where(rng.random(X.shape) < missing_rate, np.nan, X)


def make_binomial_mixture(
    n_samples: int = 1000,
    probabilities: Any = (0.2, 0.7),
    *,
    weights: Any = None,
    n_trials: Any = 10,
    random_state: Seed = None,
) -> tuple[Ints, Ints]:
    """Simulate counts for `BinomialMixture`.

    Parameters
    ----------
    n_samples : int, default=1000
    probabilities : array-like of shape (k,) or (k, d)
    weights : array-like of shape (k,), optional
        Equal by default.
    n_trials : int or array-like of shape (n_samples,), default=10
        With one number per row, `X` is `[successes | trials]`, for `n_trials="columns"`.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, d) or (n_samples, 2 * d)
    labels : ndarray of shape (n_samples,)
    """
    rng = make_generator(random_state)
    chances = _matrix("probabilities", probabilities, sum_to_one=False)
    labels = _classes(n_samples, weights, len(chances), rng)
    trials = np.repeat(_per_row("n_trials", n_trials, n_samples)[:, None], chances.shape[1], axis=1)
    successes = rng.binomial(trials, chances[labels])
    return (np.hstack([successes, trials]) if np.ndim(n_trials) else successes), labels


def make_factor_binomial_mixture(
    n_samples: int = 1000,
    ratios: Any = (0.3, 0.7),
    *,
    scale: float = 0.95,
    n_trials: Any = 20,
    random_state: Seed = None,
) -> tuple[Ints, Ints]:
    """Simulate counts for `FactorBinomialMixture`.

    Each factor is on in half of the rows, where it multiplies the chance `scale` by its ratio.
    Bit i of a label says whether factor i is on. See `make_binomial_mixture` for the rest.
    """
    atoms = factor_atoms(scale, ratios)
    return make_binomial_mixture(n_samples, atoms, n_trials=n_trials, random_state=random_state)


def make_product_mixture(
    n_samples: int = 1000,
    probabilities: Any = ((0.9, 0.8, 0.9, 0.2, 0.3), (0.1, 0.3, 0.2, 0.7, 0.9)),
    *,
    weights: Any = None,
    missing_rate: float = 0.0,
    random_state: Seed = None,
) -> tuple[np.ndarray, Ints]:
    """Simulate answers, coded 0, 1, ..., for `ProductMixture`.

    Parameters
    ----------
    n_samples : int, default=1000
    probabilities : array-like of shape (k, d), or list of d arrays of shape (k, n_categories)
        Each binary item's chance of a 1, or each item's distribution, by class.
    weights : array-like of shape (k,), optional
        Equal by default.
    missing_rate : float, default=0.0
        The chance that a cell is NaN.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, d)
    labels : ndarray of shape (n_samples,)
    """
    rng = make_generator(random_state)
    if np.iterable(probabilities) and all(np.ndim(item) == 2 for item in probabilities):
        items = [_matrix("probabilities", item, sum_to_one=True) for item in probabilities]
    else:
        chances = _matrix("probabilities", probabilities, sum_to_one=False)
        items = [np.column_stack([1 - chance, chance]) for chance in chances.T]
    if len({len(item) for item in items}) != 1:
        reject("probabilities", "arrays with the same number of classes", probabilities)
    labels = _classes(n_samples, weights, len(items[0]), rng)
    X = np.column_stack([draw_answers(item, labels, rng) for item in items])
    return _with_gaps(X, missing_rate, rng), labels


def make_multinomial_mixture(
    n_samples: int = 1000,
    probabilities: Any = ((0.6, 0.3, 0.05, 0.05), (0.05, 0.15, 0.3, 0.5)),
    *,
    weights: Any = None,
    n_words: Any = 20,
    random_state: Seed = None,
) -> tuple[Any, Ints]:
    """Simulate documents for `MultinomialMixture`.

    Parameters
    ----------
    n_samples : int, default=1000
    probabilities : array-like of shape (k, vocabulary size)
    weights : array-like of shape (k,), optional
        Equal by default.
    n_words : int or array-like of shape (n_samples,), default=20
        The length of each document.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : sparse array of shape (n_samples, vocabulary size)
    labels : ndarray of shape (n_samples,)
    """
    rng = make_generator(random_state)
    topics = _matrix("probabilities", probabilities, sum_to_one=True)
    labels = _classes(n_samples, weights, len(topics), rng)
    return draw_documents(topics, labels, _per_row("n_words", n_words, n_samples), rng), labels


def make_effects(
    n_samples: int = 1000,
    n_conditions: int = 5,
    *,
    rho: Any = 0.0,
    covariances: Any = None,
    scales: Any = (1.0, 2.0, 4.0),
    null_share: float = 0.6,
    error_spread: float = 0.0,
    missing_rate: float = 0.0,
    random_state: Seed = None,
) -> tuple[Floats, Floats]:
    """Simulate `[estimates | standard errors]` for `MashRhoEM`.

    Parameters
    ----------
    n_samples : int, default=1000
    n_conditions : int, default=5
    rho : float or array-like of shape (n_conditions, n_conditions), default=0.0
        The residual correlation.
    covariances : list or dict of matrices, optional
        The patterns, all equally likely. By default the canonical ones.
    scales : array-like, default=(1, 2, 4)
        The sizes of effects, all equally likely.
    null_share : float, default=0.6
    error_spread : float, default=0.0
        The standard deviation of the log standard errors.
    missing_rate : float, default=0.0
        The chance that an estimate is NaN.
    random_state : int, Generator or RandomState, optional

    Returns
    -------
    X : ndarray of shape (n_samples, 2 * n_conditions)
    true_effects : ndarray of shape (n_samples, n_conditions)
    """
    rng = make_generator(random_state)
    size = check_integer("n_conditions", n_conditions, 1, MOST_CONDITIONS)
    n_samples = check_integer("n_samples", n_samples, 1, _MOST_ROWS // size)
    patterns = canonical_patterns(size) if covariances is None else covariances
    factors = list(map(Factor.of, check_patterns("covariances", patterns, size, None).values()))
    grid, null_share = check_grid(scales, "scales"), check_number("null_share", null_share, 0, 1)
    n_others = len(factors) * len(grid)
    weights = np.append(null_share, np.full(n_others, (1 - null_share) / n_others))
    effects, _ = draw_effects(Prior(factors, grid, weights), size, n_samples, rng)
    errors = rng.lognormal(0, check_number("error_spread", error_spread, 0, 10), effects.shape)
    estimates = effects + draw_noise(errors, check_correlation("rho", rho, size), rng)
    return np.hstack([_with_gaps(estimates, missing_rate, rng), errors]), effects
