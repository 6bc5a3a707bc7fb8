"""Maximum likelihood for a cell table: search, on a sample if the table is tall, then finish."""

from dataclasses import dataclass, replace
from functools import partial
from itertools import batched

import numpy as np

from mixest._families.likelihood import CellLikelihood
from mixest._families.table import CellTable
from mixest._optimize.em import Ascent, accelerated_em
from mixest._optimize.finish import finish
from mixest._optimize.parallel import run_tasks
from mixest._optimize.progress import Checkpoint
from mixest._optimize.restarts import Outcome, distinct_leaders, starts_agree
from mixest._starts.search import Search
from mixest._types import Floats

_SAMPLE_ROWS_PER_CLASS = 600
_DRAWS_PER_CELL = 5
_FEWEST_SAMPLE_ROWS = 4000
_SECOND_SAMPLE_FACTOR = 16
_PATIENCE = 3
_MOST_FINALISTS = 4
_FINALIST_LEAD = 1.0
# Two optima can swap places by this much between a sample and the whole table.
_SAMPLED_FINALIST_LEAD = 30.0
_PLAYOFF_TOL = 1e-4
_PLAYOFF_ITERATIONS = 50


@dataclass(frozen=True)
class Fit:
    """The best parameters, the ascent that finished them, and what every start reached."""

    parameters: Floats
    ascent: Ascent
    outcomes: list[Outcome]


def maximize(
    search: Search, n_init: int | None, tol: float, rng: np.random.Generator, stop: Checkpoint
) -> Fit:
    """Fit `search.table` from `n_init` starts, or from as many as it takes when that is None."""
    size = _sample_size(search.table, search.plan.n_components)
    first = replace(search, table=_sample(search.table, size, rng))
    last = first
    if n_init is not None:
        outcomes = first.run_exactly(n_init, rng, stop)
    else:
        outcomes = first.run_until_settled(rng, stop, _PATIENCE)
        if first.table is not search.table and not (starts_agree(outcomes, first.margin) or stop()):
            # The sample could not tell the optima apart, so look again with more rows.
            last = replace(search, table=_sample(search.table, _SECOND_SAMPLE_FACTOR * size, rng))
            outcomes = _rescored(last.likelihood, outcomes, search.n_jobs)
            outcomes = last.run_until_settled(rng, stop, 1, outcomes)

    lead = _FINALIST_LEAD if last.table is search.table else _SAMPLED_FINALIST_LEAD
    leaders = distinct_leaders(outcomes, last.margin / 3)[:_MOST_FINALISTS]
    bar = outcomes[leaders[0]].objective - lead
    finalists = [leader for leader in leaders if outcomes[leader].objective >= bar]
    likelihood = search.plan.likelihood(search.table.astype(np.float64), search.plan.smoothing)
    outcomes = _rescored(likelihood, outcomes, search.n_jobs)
    # Whichever start scores best on the whole table must be among those that go on.
    finalists = list(dict.fromkeys([*finalists, distinct_leaders(outcomes, 0)[0]]))
    return _finish_best(likelihood, outcomes, finalists, tol, search.max_iter, stop)


def _sample_size(table: CellTable, k: int) -> int:
    rows_per_draw = table.totals[0] / table.totals[1:].sum()
    per_class = _DRAWS_PER_CELL * len(table.totals) * rows_per_draw
    return int(max(k * max(per_class, _SAMPLE_ROWS_PER_CLASS), _FEWEST_SAMPLE_ROWS))


def _sample(table: CellTable, size: int, rng: np.random.Generator) -> CellTable:
    """Draw about `size` rows by weight; heavy rows are certain, and keep their share."""
    if table.n_rows <= 1.5 * size:
        return table
    expected = table.weights * (size / table.weights.sum())
    rows = np.flatnonzero(rng.random(table.n_rows) < expected)
    return table.take(rows, np.maximum(expected[rows], 1))


def _rescored(
    likelihood: CellLikelihood, outcomes: list[Outcome], n_jobs: int | None
) -> list[Outcome]:
    stack_size = max(2**16 // outcomes[0].parameters.size, 1)
    tasks = [
        partial(likelihood.objectives, np.array([outcome.parameters for outcome in stack]))
        for stack in batched(outcomes, stack_size, strict=False)
    ]
    objectives = np.concatenate(list(run_tasks(tasks, n_jobs)))
    return [
        replace(outcome, objective=float(objective))
        for outcome, objective in zip(outcomes, objectives, strict=True)
    ]


def _finish_best(
    likelihood: CellLikelihood,
    outcomes: list[Outcome],
    finalists: list[int],
    tol: float,
    max_iter: int,
    stop: Checkpoint,
) -> Fit:
    points = likelihood.point(np.array([outcomes[position].parameters for position in finalists]))
    ascents = accelerated_em(
        likelihood.step,
        points,
        tol=max(tol, _PLAYOFF_TOL),
        max_iter=min(_PLAYOFF_ITERATIONS, max_iter // 2) if len(finalists) > 1 else 0,
        lead=10 * _PLAYOFF_TOL,
        stop=stop,
    )
    winner = int(np.argmax([ascent.objective for ascent in ascents]))
    ascents[winner] = finish(likelihood, ascents[winner], tol=tol, max_iter=max_iter, stop=stop)
    outcomes = outcomes.copy()
    for position, ascent in zip(finalists, ascents, strict=True):
        outcomes[position] = replace(outcomes[position], objective=ascent.objective)
    return Fit(likelihood.parameters(ascents[winner].point), ascents[winner], outcomes)
