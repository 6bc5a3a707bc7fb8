"""Starts for long documents, whose posteriors are too sure for plain EM to move them."""

import numpy as np

from mixest._families.likelihood import CellLikelihood
from mixest._families.table import CellTable
from mixest._starts.random import central_starts, jitter
from mixest._types import Floats

_N_TEMPERATURES = 15
_STEPS_EACH = 3
_SMOOTHING = 0.1


def tempered_starts(table: CellTable, n_starts: int, k: int, rng: np.random.Generator) -> Floats:
    """Run EM on the log densities times a factor that rises to one (Ueda and Nakano 1998)."""
    likelihood = CellLikelihood(table, _SMOOTHING)
    parameters = central_starts(table, n_starts, k, rng)
    coldest = min(3 * table.totals[0] / table.totals[1:].sum(), 1)
    for factor in np.geomspace(coldest, 1, _N_TEMPERATURES):
        # Classes that have collapsed together need a nudge to part when it pays.
        parameters = table.cells.normalize(parameters * jitter(table, parameters.shape, rng))
        for _ in range(_STEPS_EACH):
            _, counts, _ = likelihood.expect(factor * np.log(parameters))
            counts[..., 0] += _SMOOTHING
            parameters = table.cells.normalize(counts)
    return parameters
