"""The search for the best optimum of a cell table, to the precision that ranks the starts."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import batched, cycle, groupby, islice

import numpy as np

from mixest._families.likelihood import CellLikelihood
from mixest._families.table import CellTable
from mixest._optimize.em import accelerated_em, resolvable
from mixest._optimize.parallel import run_tasks
from mixest._optimize.restarts import (
    Batch,
    Outcome,
    distinct_leaders,
    search_in_rounds,
)
from mixest._starts.merging import merge_down
from mixest._starts.random import split_starts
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
_MOST_REPEATS = 8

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


def given(name: str, parameters: Floats) -> Kind:
    """The kind that always starts from these parameters."""
    return Kind(name, partial(_copies, parameters), per_round=1, repeatable=False)


def _copies(parameters: Floats, table: CellTable, n: int, k: int, rng: object) -> Floats:
    return np.repeat(parameters[None], n, axis=0)


def _halves(best: Floats, table: CellTable, n: int, k: int, rng: np.random.Generator) -> Floats:
    return split_starts(table, best, n // 2, rng).reshape(n, k, -1)


def _couples(optima: Floats, table: CellTable, n: int, k: int, rng: np.random.Generator) -> Floats:
    chosen = rng.integers(1, len(optima), n)
    chosen[::2] = 0
    return optima[chosen]


@dataclass(frozen=True)
class Search:
    table: CellTable
    n_components: int
    kinds: Sequence[Kind]
    smoothing: float
    max_iter: int
    n_jobs: int | None
    weights_init: Floats | None = None

    @cached_property
    def likelihood(self) -> CellLikelihood:
        table = self.table
        # Single precision doubles the speed, but blurs the totals of heavy rows or large counts.
        coarse = table.features.dtype == np.uint8 and table.weights.mean() < 10
        dtype = np.float32 if coarse and self.work > _ROUND_WORK else np.float64
        return CellLikelihood(table.astype(dtype), max(self.smoothing, _LEAST_SMOOTHING))

    @cached_property
    def work(self) -> int:
        """About the multiplications in one start's EM step, an exponential counted as 20."""
        table = self.table
        return self.n_components * (table.n_entries + 20 * (table.n_rows + len(table.cells.items)))

    @cached_property
    def margin(self) -> float:
        """How close two objectives must be to count as the same optimum."""
        draws = self.table.totals[1:].sum()
        return 3 * float(resolvable(_TOL, draws, self.likelihood.table.expansion.dtype))

    def run_exactly(self, n_starts: int, rng: np.random.Generator) -> list[Outcome]:
        starts = sorted(islice(cycle(self.kinds), n_starts), key=self.kinds.index)
        batches = run_tasks(self._batches(starts, -np.inf, rng), self.n_jobs)
        return [outcome for batch in batches for outcome in batch]

    def run_until_settled(
        self, rng: np.random.Generator, patience: int, earlier: Sequence[Outcome] = ()
    ) -> list[Outcome]:
        propose = partial(self._propose, rng)
        return search_in_rounds(
            propose, earlier, margin=self.margin, patience=patience, n_jobs=self.n_jobs
        )

    def _propose(self, rng: np.random.Generator, outcomes: list[Outcome]) -> list[Batch]:
        repeats = int(np.clip(_ROUND_WORK // self.work // 4, 1, _MOST_REPEATS))
        kinds = [kind for kind in self.kinds if kind.repeatable or not outcomes]
        if outcomes and self.n_components <= _MOST_MERGED_CLASSES:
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
        likelihood, k = self.likelihood, self.n_components
        stacks = []
        for pooled, kinds in groupby(
            starts, lambda kind: kind.pooled and k <= _MOST_MERGED_CLASSES
        ):
            draws = [
                kind.make(likelihood.table, len(list(run)) * (1 + pooled), k, rng)
                for kind, run in groupby(kinds)
            ]
            parameters = np.concatenate(draws).reshape(-1, (1 + pooled) * k, draws[0].shape[-1])
            if pooled:
                merged = merge_down(likelihood, likelihood.point(parameters), k)
                parameters = likelihood.parameters(merged)
            if self.weights_init is not None:
                parameters[..., 0] = self.weights_init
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
