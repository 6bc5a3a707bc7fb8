"""Rows of effects and their noise, as precisions: a missing cell simply has none."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from mixest._input.effects import Measurements
from mixest._input.rows import group_rows
from mixest._types import Bools, Floats, Ints

type Baseline = int | Literal["mean"] | None

_BLOCK_CELLS = 2**16
# Fewer rows than this do not repay the overhead of a block of their own.
_FEWEST_SHARING = 64


def embedding(baseline: Baseline, n_conditions: int) -> Floats:
    """The matrix that turns the modelled effects into one effect per condition."""
    if baseline is None:
        return np.eye(n_conditions)
    if baseline == "mean":
        return np.vstack([np.eye(n_conditions - 1), -np.ones(n_conditions - 1)])
    return np.delete(np.eye(n_conditions), baseline, axis=1)


@dataclass(frozen=True)
class Block:
    """Some rows of effects, indexed by group and then by member. A group shares its errors."""

    rows: Ints  # (n_groups, n_members)
    estimates: Floats
    errors: Floats  # (n_groups, n_conditions)
    scales: Floats | None
    baseline: Baseline


@dataclass(frozen=True)
class Effects:
    """Estimates divided by their standard errors to the power alpha. Missing cells hold zeros."""

    estimates: Floats
    errors: Floats
    scales: Floats | None  # what the estimates were divided by; None for alpha = 0
    baseline: Baseline = None

    @classmethod
    def from_measurements(
        cls,
        data: Measurements,
        alpha: float,
        baseline: Baseline,
        typical_errors: Floats | float = 1,
    ) -> Effects:
        observed = data.observed
        estimates, errors = (
            np.where(observed, data.estimates, 0),
            np.where(observed, data.errors, 0),
        )
        if alpha == 0:
            return cls(estimates, errors, None, baseline)
        scales = np.where(observed, errors, typical_errors) ** alpha
        return cls(estimates / scales, errors ** (1 - alpha) * observed, scales, baseline)

    def __len__(self) -> int:
        return len(self.estimates)

    @property
    def n_conditions(self) -> int:
        return self.estimates.shape[1]

    @property
    def n_effects(self) -> int:
        return self.n_conditions - (self.baseline is not None)

    @cached_property
    def informative(self) -> Bools:
        """Whether each row says anything; a contrast needs two cells."""
        return np.count_nonzero(self.errors, axis=1) > (self.baseline is not None)

    @cached_property
    def log_jacobians(self) -> Floats:
        """What puts each row's log density on the user's scale, whatever alpha is."""
        if self.scales is None:
            return np.zeros(len(self))
        return -np.log(self.scales).sum(axis=1, where=self.errors > 0)

    def take(self, rows: Ints | Bools) -> Effects:
        scales = None if self.scales is None else self.scales[rows]
        return replace(
            self, estimates=self.estimates[rows], errors=self.errors[rows], scales=scales
        )

    def marginals(self, correlation: Floats) -> tuple[Floats, Floats]:
        """The estimate and standard error of each modelled effect; zeros where it is unseen."""
        if self.baseline is None:
            return self.estimates, self.errors
        observed = self.errors > 0
        if self.baseline == "mean":
            shares = observed / np.maximum(observed.sum(axis=1, keepdims=True), 1)
        else:
            shares = observed * np.eye(self.n_conditions)[self.baseline]
        observed = observed & (shares.any(axis=1) & self.informative)[:, None]
        spread = shares * self.errors
        with_baseline = spread @ correlation
        variances = self.errors * (self.errors - 2 * with_baseline)
        variances += np.vecdot(spread, with_baseline)[:, None]
        differences = self.estimates - np.vecdot(shares, self.estimates)[:, None]
        dropped = -1 if self.baseline == "mean" else self.baseline
        return (
            np.delete(differences * observed, dropped, axis=1),
            np.delete(np.sqrt(np.maximum(variances, 0)) * observed, dropped, axis=1),
        )

    @cached_property
    def _groups(self) -> tuple[list[Ints], Ints]:
        """The large sets of rows that share their errors, and all other rows."""
        _, groups = group_rows(self.errors.T, len(self))
        sizes = np.bincount(groups)
        large = sizes >= min(_FEWEST_SHARING, len(self))
        sharing = np.flatnonzero(large[groups])
        by_group = sharing[groups[sharing].argsort(kind="stable")]
        return np.split(by_group, sizes[large].cumsum()[:-1]), np.flatnonzero(~large[groups])

    def blocks(self, *, row_cost: int = 1, share: bool = True) -> Iterator[Block]:
        """Yield every row once, in blocks that fit in cache at `row_cost` numbers per cell."""
        for rows in self._layout(row_cost, share):
            scales = None if self.scales is None else self.scales[rows]
            yield Block(rows, self.estimates[rows], self.errors[rows[:, 0]], scales, self.baseline)

    def _layout(self, row_cost: int, share: bool) -> Iterator[Ints]:
        shared, others = self._groups if share else ([], np.arange(len(self)))
        width = max(self.n_conditions, 16)
        size = max(_BLOCK_CELLS // (width * row_cost), 1)
        for rows in shared:
            for first in range(0, len(rows), size):
                yield rows[None, first : first + size]
        size = max(4 * _BLOCK_CELLS // (width * max(width, row_cost)), 1)
        for first in range(0, len(others), size):
            yield others[first : first + size, None]


@dataclass(frozen=True)
class Noise:
    """A block of rows under a residual correlation.

    With noise covariance C, `precision` is C^-1 on the observed cells and `pull` is C^-1 x.
    Under a baseline, each row's common level is integrated out of both.
    """

    precision: Floats  # (n_groups, n_conditions, n_conditions)
    pull: Floats  # (n_groups, n_members, n_conditions)
    log_null: Floats  # the log density of each row if it has no effect
    embedding: Floats | None

    @cached_property
    def effect_precision(self) -> Floats:
        if self.embedding is None:
            return self.precision
        return self.embedding.T @ self.precision @ self.embedding

    @cached_property
    def effect_pull(self) -> Floats:
        return self.pull if self.embedding is None else self.pull @ self.embedding


def noise_of(block: Block, correlation: Floats) -> Noise:
    errors, estimates, size = block.errors, block.estimates, len(correlation)
    observed = errors > 0
    inverse_errors = np.divide(1, errors, out=np.zeros_like(errors), where=observed)
    if not observed.all():
        # Identity rows for the missing cells leave the observed block's inverse exact.
        correlation = np.where(observed[:, :, None] & observed[:, None], correlation, np.eye(size))
    precision = np.linalg.inv(correlation) * inverse_errors[:, None] * inverse_errors[:, :, None]
    log_volumes = np.linalg.slogdet(correlation).logabsdet + observed.sum(axis=1) * np.log(
        2 * np.pi
    )
    log_volumes += 2 * np.log(np.where(observed, errors, 1)).sum(axis=1)

    to_conditions = None
    if block.baseline is not None:
        to_conditions = embedding(block.baseline, size)
        # Centring first keeps a large common level from cancelling the digits of the contrasts.
        levels = estimates.sum(axis=2) / np.maximum(observed.sum(axis=1), 1)[:, None]
        estimates = estimates - levels[..., None]
        on_level = precision.sum(axis=2)
        level_precisions = np.where(observed.any(axis=1), on_level.sum(axis=1), 1)
        precision -= on_level[:, None] * (on_level / level_precisions[:, None])[:, :, None]
        log_volumes += np.log(level_precisions / (2 * np.pi))
        if block.baseline == "mean":
            log_volumes -= 2 * np.log(size)

    pull = estimates @ precision
    log_null = -(np.vecdot(estimates, pull) + log_volumes[:, None]) / 2
    return Noise(precision, pull, log_null, to_conditions)
