"""Coins whose bias is a product: a scale, times a ratio for each latent factor that is on.

Parameters are (1 + n_factors,): the scale, then the ratios. A toss succeeds when it passes a gate
for each of these, so EM has a closed form. Points are angles, with parameter = sin(angle) ** 2.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from mixest._families.binomial import coin_parameters
from mixest._families.derivatives import Derivatives, derivatives
from mixest._families.likelihood import CellLikelihood, in_coordinates
from mixest._families.table import CellTable
from mixest._optimize.newton import Quadratic
from mixest._types import Floats

_MARGIN = 1e-14


def gates(n_factors: int) -> Floats:
    """Return (2 ** n_factors, 1 + n_factors): which parameters multiply into each coin."""
    bits = np.arange(2**n_factors)[:, None] >> np.arange(n_factors) & 1
    return np.column_stack([np.ones(len(bits)), bits])


def as_coins(parameters: Floats) -> Floats:
    """Return the cell parameters of the equally likely coins."""
    inside = np.clip(parameters, _MARGIN, 1 - _MARGIN)
    biases = np.exp(np.log(inside) @ gates(parameters.shape[-1] - 1).T)
    return coin_parameters(np.full(biases.shape, 1 / biases.shape[-1]), biases[..., None])


def factor_derivatives(
    table: CellTable, parameters: Floats, *, with_scores: bool = False
) -> Derivatives:
    """Differentiate in the logs of the parameters, by the chain rule from the coins' log-odds."""
    coins = as_coins(parameters)
    local = derivatives(table, coins, 0, with_scores=with_scores)
    classes, columns = np.divmod(local.free, coins.shape[1])
    # The weights are fixed, and a coin's free side may be either.
    signs = np.array([0, -1, 1])[columns]
    design, (failing, passing) = gates(len(parameters) - 1)[classes], coins[classes, 1:].T
    jacobian = design * (signs / failing)[:, None]
    bend = (design.T * (local.gradient * signs * passing / failing**2)) @ design
    return Derivatives(
        np.arange(len(parameters)),
        local.gradient @ jacobian,
        jacobian.T @ local.information @ jacobian - bend,
        None if local.score_products is None else jacobian.T @ local.score_products @ jacobian,
    )


@dataclass(frozen=True)
class FactorLikelihood(CellLikelihood):
    """It takes no smoothing."""

    @cached_property
    def pseudo_counts(self) -> Floats:
        return np.zeros(3)

    @property
    def _scale(self) -> float:
        return float(np.sqrt(self.table.totals[1:].sum()))

    def parameters(self, points: Floats) -> Floats:
        return np.clip(np.sin(points / self._scale) ** 2, _MARGIN, 1 - _MARGIN)

    def point(self, parameters: Floats) -> Floats:
        return self._scale * np.arcsin(np.sqrt(parameters))

    def smoothed(self, parameters: Floats) -> Floats:
        return parameters

    def penalties(self, parameters: Floats) -> Floats:
        return np.zeros(len(parameters))

    def objectives(self, parameters: Floats) -> Floats:
        return super().objectives(as_coins(parameters))

    def step(self, points: Floats) -> tuple[Floats, Floats]:
        parameters = self.parameters(points)
        coins, design = as_coins(parameters), gates(points.shape[-1] - 1)
        objectives, counts, _ = self.expect(np.log(coins))
        # Given a failure, a gate was shut with chance (1 - its parameter) / P(failure).
        shut = (1 - parameters) * ((counts[..., 1] / coins[..., 1]) @ design)
        tosses = np.maximum(counts[..., 1:].sum(axis=-1) @ design, 1e-100)
        return objectives, self.point(np.clip(1 - shut / tosses, _MARGIN, 1 - _MARGIN))

    def newton_cost(self, point: Floats) -> float:
        return 0

    def expand(self, point: Floats) -> Quadratic:
        parameters, step = self.parameters(point), 1 / (2 * self._scale)
        slopes = 2 * step * np.sqrt((1 - parameters) / parameters)
        local = factor_derivatives(self.table, parameters)
        return in_coordinates(local, self.point(parameters), slopes, -2 * step**2 / parameters)
