"""Where the residual correlation starts, and the fit from each start."""

from functools import partial
from typing import Any

import numpy as np

from mixest._input.matrices import check_correlation
from mixest._input.parameters import check_floats
from mixest._optimize.parallel import run_until_stopped
from mixest._types import Floats
from mixest.mash.correlation import random_correlation, with_structure
from mixest.mash.fitting import METHODS, MashFit, MashProblem
from mixest.mash.study import FIX_IT, Study

INITS = ["auto", "identity", "random"]
_NEARLY_SINGULAR = 1e-6


def correlation_starts(
    study: Study, given: Any, init: str, n_starts: int, structure: str, rng: np.random.Generator
) -> list[Floats]:
    """The given starts, or else the one that `init` names; then random ones up to `n_starts`."""
    size = study.effects.n_conditions
    rough = study.rough_correlation()
    if given is None:
        starts = [] if init == "random" else [rough if init == "auto" else np.eye(size)]
    else:
        name = "correlation_init"
        values = check_floats(name, given, "a number, a correlation matrix, or a list of either")
        listed = list(values) if values.ndim in {1, 3} and len(values) else [given]
        starts = [check_correlation(name, value, size, study.names) for value in listed]
    starts += [random_correlation(size, rng) for _ in range(n_starts - len(starts))]
    return [with_structure(start, structure) for start in starts]


def fit_from_each(
    study: Study, problem: MashProblem, method: str, starts: list[Floats], weights: Floats | None
) -> list[MashFit]:
    if len(starts) == 1:
        fits = [METHODS[method](problem, starts[0], weights)]
    else:
        tasks = (partial(METHODS[method], problem.serial(), start, weights) for start in starts)
        fits = run_until_stopped(tasks, problem.n_jobs, problem.stop)
    values, vectors = np.linalg.eigh(max(fits, key=lambda fit: fit.objective).correlation)
    if values[0] < _NEARLY_SINGULAR:
        condition = study.describe(int(np.abs(vectors[:, 0]).argmax()))
        raise ValueError(
            f"The residual correlation is singular: in too many rows, {condition} follows "
            f"exactly from the others. Drop it, add rows, {FIX_IT}."
        )
    return fits
