"""The simulated workloads. `RandomState` streams never change, so their optima stay valid."""

import numpy as np
from sklearn.datasets import load_digits


def binary_classes(n_rows, n_items, n_classes, seed, beta=(1.0, 1.0)):
    rng = np.random.RandomState(seed)
    weights = rng.dirichlet(np.full(n_classes, 5.0))
    probabilities = rng.beta(*beta, (n_classes, n_items))
    labels = rng.choice(n_classes, n_rows, p=weights)
    return (rng.random_sample((n_rows, n_items)) < probabilities[labels]).astype(np.int8)


def digits():
    pixels = (load_digits().data > 7).astype(np.int8)
    return pixels[:, pixels.std(axis=0) > 0]


def coins(n_rows, seed):
    """Return [successes | trials] from four coins, one of them rare."""
    rng = np.random.RandomState(seed)
    bias = rng.choice([0.05, 0.15, 0.3, 0.48], n_rows, p=[0.03, 0.17, 0.3, 0.5])
    trials = rng.poisson(80, n_rows) + 1
    return np.column_stack([rng.binomial(trials, bias), trials])


def equicorrelation(size, rho):
    return np.full((size, size), rho) + (1 - rho) * np.eye(size)


def effects(n_rows, n_conditions, seed, error_spread=0.0, rho=0.4):
    """Return [estimates | standard errors]; 60% of the rows are null."""
    rng = np.random.RandomState(seed)
    shape = (n_rows, n_conditions)
    pattern = rng.choice(5, n_rows, p=[0.6, 0.1, 0.1, 0.1, 0.1])[:, None]
    scale = rng.choice([1.0, 2.0, 4.0], n_rows)[:, None]
    own = rng.standard_normal(shape)
    shared = rng.standard_normal((n_rows, 1))
    single = np.eye(n_conditions)[rng.randint(n_conditions, size=n_rows)]
    true = scale * np.select(
        [pattern == i for i in (1, 2, 3, 4)],
        [own, shared, shared * single, np.sqrt(0.75) * shared + 0.5 * own],
    )
    errors = np.exp(rng.normal(0, error_spread, shape)) if error_spread else np.ones(shape)
    noise = rng.standard_normal(shape) @ np.linalg.cholesky(equicorrelation(n_conditions, rho)).T
    return np.hstack([true + errors * noise, errors])


WORKLOADS = {
    "digits": digits,
    "tall": lambda: binary_classes(500_000, 10, 4, seed=1),
    "registry": lambda: binary_classes(100_000, 40, 8, seed=2, beta=(0.4, 3.0)),
    "coins": lambda: coins(10_000, seed=4),
    "mash-common": lambda: effects(20_000, 20, seed=1),
    "mash-varying": lambda: effects(4_000, 10, seed=2, error_spread=0.3),
    "mash-rho": lambda: effects(4_000, 5, seed=3),
}
