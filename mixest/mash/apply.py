"""Applying a fitted model to any number of rows, in bounded memory."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from mixest._input.effects import Measurements
from mixest._optimize.parallel import run_tasks
from mixest._types import Floats, Ints
from mixest.mash.noise import Baseline, Block, Effects
from mixest.mash.posterior import Query

_CHUNK_CELLS = 2**20

type BlockFunction = Callable[[Block, Query], dict[str, Floats]]


@dataclass(frozen=True)
class Scaling:
    """How measurements become the effects that a model describes."""

    alpha: float
    baseline: Baseline
    typical_errors: Floats

    def chunks(self, data: Measurements) -> Iterator[tuple[int, Effects]]:
        n_rows, n_conditions = data.estimates.shape
        size = _CHUNK_CELLS // n_conditions
        for first in range(0, n_rows, size):
            chunk = data.take(slice(first, first + size))
            yield (
                first,
                Effects.from_measurements(chunk, self.alpha, self.baseline, self.typical_errors),
            )


def apply_by_block(
    function: BlockFunction,
    data: Measurements,
    scaling: Scaling,
    query: Query,
    n_jobs: int | None,
    row_cost: int = 1,
) -> dict[str, Floats]:
    """Gather a function's fields over all blocks, each as an array indexed by row first."""
    share = query.contrasts is None or scaling.alpha == 0
    tasks = (
        partial(_with_rows, function, replace(block, rows=block.rows + first), query)
        for first, effects in scaling.chunks(data)
        for block in effects.blocks(row_cost=row_cost, share=share)
    )
    fields: dict[str, Floats] = {}
    for rows, results in run_tasks(tasks, n_jobs):
        for name, values in results.items():
            if name not in fields:
                fields[name] = np.empty((len(data.estimates), *values.shape[2:]))
            fields[name][rows] = values
    return fields


def _with_rows(
    function: BlockFunction, block: Block, query: Query
) -> tuple[Ints, dict[str, Floats]]:
    return block.rows, function(block, query)
