"""The search for the best optimum of a cell table, to the precision that ranks the starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cached_property, partial
from itertools import batched, cycle, groupby, islice

import numpy as np

from mixest._families.likelihood import CellLikelihood
from mixest._families.table import CellTable
from mixest._optimize.em import accelerated_em, resolvable
from mixest._optimize.parallel import run_until_stopped
from mixest._optimize.progress import Checkpoint
from mixest._optimize.restarts import (
    Batch,
    Outcome,
    distinct_leaders,
    search_in_rounds,
)
from mixest._starts.merging import merge_down
from mixest._starts.random import central_starts, split_starts
from mixest._types import Floats

_TOL = 0.01
_MOST_ITERATIONS = 100
_LEAD = 2.0
# Cells held off zero can still grow, so a start is less often trapped on the boundary.
_LEAST_SMOOTHING = 1e-4
# Merging costs about 10 k EM steps; beyond this many classes, more random starts do better.
_MOST_MERGED_CLASSES = 40
# In multiplications per EM step: below the first, a round's time is mostly overhead.
_ROUND_WORK = 100_000
_STACK_WORK = 4_000_000
_SEARCH_WORK = 500_000_000
_MOST_REPEATS = 8
_MOST_ROUNDS = 12

type Maker = Callable[[CellTable, int, int, np.random.Generator], Floats]


@dataclass(frozen=True)
class Kind:
    """A way to start. A `pooled` start joins two draws, and merges their 2k classes down to k."""

    name: str
    make: Maker
    per_round: int = 2
    pooled: bool = False
    independent: bool = True
    repeatable: bool = True
    parameters: Floats | None = field(default=None, compare=False)


@dataclass(frozen=True)
class Plan:
    """The model to fit, and how to start it. With `refine`, later rounds rework the best optima."""

    n_components: int
    kinds: Sequence[Kind]
    smoothing: float
    likelihood: type[CellLikelihood] = CellLikelihood
    weights_init: Floats | None = None
    refine: bool = True


def given(name: str, parameters: Floats, *, loosen: bool = False) -> Kind:
    """The kind that starts from these parameters; with `loosen`, from nearby."""
    make = partial(_nearby if loosen else _copies, parameters)
    return Kind(name, make, per_round=1, repeatable=False, parameters=parameters)


def _copies(parameters: Floats, table: CellTable, n: int, k: int, rng: object) -> Floats:
    return np.repeat(parameters[None], n, axis=0)


def _nearby(
    parameters: Floats, table: CellTable, n: int, k: int, rng: np.random.Generator
) -> Floats:
    """A moment estimate can hold zeros and twin classes, which EM is slow to leave."""
    others = central_starts(table, n, k, rng)
    draws_per_row = max(table.totals[1:].sum() / table.totals[0] / len(table.cells.sizes), 1)
    return parameters + (others - parameters) * 0.05 / np.sqrt(draws_per_row)


def _halves(best: Floats, table: CellTable, n: int, k: int, rng: np.random.Generator) -> Floats:
    return split_starts(table, best, n // 2, rng).reshape(n, k, -1)


def _couples(optima: Floats, table: CellTable, n: int, k: int, rng: np.random.Generator) -> Floats:
    chosen = rng.integers(1, len(optima), n)
    chosen[::2] = 0
    return optima[chosen]


@dataclass(frozen=True)
class Search:
    table: CellTable
    plan: Plan
    max_iter: int
    n_jobs: int | None

    @cached_property
    def likelihood(self) -> CellLikelihood:
        table = self.table
        # Single precision doubles the speed, but blurs the totals of heavy rows or large counts.
        coarse = table.features.dtype == np.uint8 and table.weights.mean() < 10
        dtype = np.float32 if coarse and self.work > _ROUND_WORK else np.float64
        return self.plan.likelihood(table.astype(dtype), max(self.plan.smoothing, _LEAST_SMOOTHING))

    @cached_property
    def work(self) -> int:
        """About the multiplications in one start's EM step, an exponential counted as 20."""
        table = self.table
        return self.plan.n_components * (
            table.n_entries + 20 * (table.n_rows + len(table.cells.items))
        )

    @cached_property
    def margin(self) -> float:
        """How close two objectives must be to count as the same optimum."""
        draws = float(self.table.totals[1:].sum())
        return 3 * float(resolvable(_TOL, draws, self.likelihood.table.expansion.dtype))

    def run_exactly(
        self, n_starts: int, rng: np.random.Generator, stop: Checkpoint
    ) -> list[Outcome]:
        starts = sorted(islice(cycle(self.plan.kinds), n_starts), key=self.plan.kinds.index)
        batches = run_until_stopped(self._batches(starts, -np.inf, rng), self.n_jobs, stop)
        return [outcome for batch in batches for outcome in batch]

    def run_until_settled(
        self,
        rng: np.random.Generator,
        stop: Checkpoint,
        patience: int,
        earlier: Sequence[Outcome] = (),
    ) -> list[Outcome]:
        propose = partial(self._propose, rng)
        most_rounds = int(np.clip(_SEARCH_WORK // self.work, 2, _MOST_ROUNDS))
        return search_in_rounds(
            propose,
            earlier,
            margin=self.margin,
            patience=patience,
            most_rounds=most_rounds,
            n_jobs=self.n_jobs,
            stop=stop,
        )

    def _propose(self, rng: np.random.Generator, outcomes: list[Outcome]) -> list[Batch]:
        repeats = int(np.clip(_ROUND_WORK // self.work // 4, 1, _MOST_REPEATS))
        kinds = [kind for kind in self.plan.kinds if kind.repeatable or not outcomes]
        if outcomes and self.plan.refine and self.plan.n_components <= _MOST_MERGED_CLASSES:
            kinds = self._derived_kinds(outcomes) + kinds
        starts = [
            kind
            for kind in kinds
            for _ in range(kind.per_round * (repeats if kind.repeatable else 1))
        ]
        record = max((outcome.objective for outcome in outcomes), default=-np.inf)
        return self._batches(starts, record, rng)

    def _derived_kinds(self, outcomes: list[Outcome]) -> list[Kind]:
        """Split the best optimum's classes, or pool it with a runner-up; then merge."""
        leaders = distinct_leaders(outcomes, self.margin)[:5]
        optima = np.array([outcomes[leader].parameters for leader in leaders])
        optima = optima[..., : len(self.table.cells.items)]
        makers = {"split": partial(_halves, optima[0]), "crossed": partial(_couples, optima)}
        return [
            Kind(name, make, per_round=1, pooled=True, independent=False)
            for name, make in list(makers.items())[: len(optima)]
        ]

    def _batches(self, starts: list[Kind], record: float, rng: np.random.Generator) -> list[Batch]:
        stacks = list(batched(starts, max(_STACK_WORK // self.work, 1), strict=False))
        return [
            partial(self._climb, stack, record, np.random.default_rng(seed))
            for stack, seed in zip(stacks, rng.integers(2**63, size=len(stacks)), strict=True)
        ]

    def _climb(
        self, starts: Sequence[Kind], record: float, rng: np.random.Generator
    ) -> list[Outcome]:
        likelihood, k = self.likelihood, self.plan.n_components
        stacks = []
        for pooled, kinds in groupby(
            starts, lambda kind: kind.pooled and k <= _MOST_MERGED_CLASSES
        ):
            draws = [
                kind.make(likelihood.table, len(list(run)) * (1 + pooled), k, rng)
                for kind, run in groupby(kinds)
            ]
            parameters = np.concatenate(draws)
            if pooled:
                plain = CellLikelihood(likelihood.table, likelihood.smoothing)
                pools = plain.point(parameters.reshape(-1, 2 * k, parameters.shape[-1]))
                parameters = plain.parameters(merge_down(plain, pools, k))
            if self.plan.weights_init is not None:
                parameters[..., 0] = self.plan.weights_init
            stacks.append(likelihood.point(parameters))
        ascents = accelerated_em(
            likelihood.step,
            np.concatenate(stacks),
            tol=_TOL,
            max_iter=min(self.max_iter, _MOST_ITERATIONS),
            lead=_LEAD,
            record=record,
        )
        reached = likelihood.parameters(np.array([end.point for end in ascents], dtype=np.float64))
        return [
            Outcome(kind.name, parameters, ascent.objective, kind.independent)
            for kind, parameters, ascent in zip(starts, reached, ascents, strict=True)
        ]
