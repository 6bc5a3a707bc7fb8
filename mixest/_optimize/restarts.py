"""Restarts: batches of starts over joblib, in rounds that end when the starts agree."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from mixest._optimize.parallel import run_until_stopped
from mixest._optimize.progress import Checkpoint
from mixest._types import Floats

_FEWEST_AGREEING = 4
_AGREEING_SHARE = 0.25


@dataclass(frozen=True)
class Outcome:
    """What one start reached. A start derived from earlier outcomes is not `independent`."""

    kind: str
    parameters: Floats
    objective: float
    independent: bool = True


type Batch = Callable[[], list[Outcome]]


def starts_agree(outcomes: Sequence[Outcome], margin: float) -> bool:
    """Whether the best optimum is so easy to reach that a better one is unlikely to hide."""
    best = max(outcome.objective for outcome in outcomes)
    hits = [outcome.objective >= best - margin for outcome in outcomes if outcome.independent]
    return sum(hits) >= max(_FEWEST_AGREEING, _AGREEING_SHARE * len(hits))


def search_in_rounds(
    propose: Callable[[list[Outcome]], list[Batch]],
    outcomes: Sequence[Outcome] = (),
    *,
    margin: float,
    patience: int,
    most_rounds: int,
    n_jobs: int | None,
    stop: Checkpoint,
) -> list[Outcome]:
    """Add rounds until the starts agree, or `patience` rounds in a row gain under `margin`."""
    outcomes = list(outcomes)
    idle_rounds = 0
    for _ in range(most_rounds):
        before = max((outcome.objective for outcome in outcomes), default=-np.inf)
        for batch in run_until_stopped(propose(outcomes), n_jobs, stop):
            outcomes += batch
        gained = max(outcome.objective for outcome in outcomes) > before + margin
        idle_rounds = 0 if gained else idle_rounds + 1
        if idle_rounds >= patience or starts_agree(outcomes, margin) or stop():
            break
    return outcomes


def distinct_leaders(outcomes: Sequence[Outcome], margin: float) -> list[int]:
    """Return the position of one outcome for each optimum, best first."""
    leaders: list[int] = []
    for position in np.argsort(
        [-outcome.objective for outcome in outcomes], kind="stable"
    ).tolist():
        if not leaders or outcomes[position].objective < outcomes[leaders[-1]].objective - margin:
            leaders.append(position)
    return leaders
