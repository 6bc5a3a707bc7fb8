"""Drawing from the mash model."""

import numpy as np

from mixest._types import Floats, Ints
from mixest.mash.likelihood import Prior


def draw_effects(
    prior: Prior, n_effects: int, n_rows: int, rng: np.random.Generator
) -> tuple[Floats, Ints]:
    """Return true effects, and each row's pattern: 0 for the null, then 1 to K."""
    components = rng.choice(len(prior.weights), n_rows, p=prior.weights / prior.weights.sum())
    patterns, steps = np.divmod(components - 1, len(prior.grid))
    effects = np.zeros((n_rows, n_effects))
    for number, factor in enumerate(prior.factors):
        rows = np.flatnonzero(patterns == number)
        draws = rng.standard_normal((len(rows), factor.loadings.shape[1])) @ factor.loadings.T
        effects[rows[:, None], factor.support] = draws * prior.grid[steps[rows], None]
    return effects, patterns + 1


def draw_noise(errors: Floats, correlation: Floats, rng: np.random.Generator) -> Floats:
    return errors * (rng.standard_normal(errors.shape) @ np.linalg.cholesky(correlation).T)
