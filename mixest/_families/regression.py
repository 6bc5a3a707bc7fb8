"""Latent class regression: class membership is a multinomial logit in covariates."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from mixest._families.derivatives import derivatives
from mixest._families.likelihood import LEAST_COUNT, CellLikelihood, in_coordinates
from mixest._optimize.newton import Quadratic
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints

_BLOCK_ROWS = 4096


def class_priors(coefficients: Floats, covariates: Floats) -> Floats:
    """Return (k, ..., n_rows) probabilities from (k, ..., n_covariates) coefficients."""
    priors = coefficients @ covariates
    return priors / softmax_in_place(priors)[0]


def draw_classes(coefficients: Floats, covariates: Floats, rng: np.random.Generator) -> Ints:
    thresholds = class_priors(coefficients, covariates).cumsum(axis=0)[:-1]
    return (thresholds < rng.random(covariates.shape[1])).sum(axis=0)


@dataclass(frozen=True)
class RegressionLikelihood(CellLikelihood):
    """The first covariate is a constant, and the rest are standardised.

    Column 0 of the parameters is flat, since the intercepts take the weights' place. Smoothing
    also acts as a ridge on the slopes, which keeps them finite under separation.
    """

    @property
    def _covariates(self) -> Floats:
        assert self.table.covariates is not None
        return self.table.covariates

    @property
    def _scale(self) -> float:
        """Makes a coefficient's curvature about that of a root count."""
        return float(np.sqrt(self.table.totals[0])) / 4

    @cached_property
    def _ridge(self) -> Floats:
        return np.append(0, np.full(len(self._covariates) - 1, self.smoothing))

    @cached_property
    def _inverse_bound(self) -> Floats:
        """The inverse of Böhning's (1992) bound on the curvature, under which a step must gain."""
        gram = (self._covariates * self.table.weights) @ self._covariates.T
        return np.linalg.pinv(gram / 2 + np.diag(self._ridge), hermitian=True)

    def _split(self, stack: Floats) -> list[Floats]:
        return np.split(stack, [len(self.pseudo_counts)], axis=-1)

    def parameters(self, points: Floats) -> Floats:
        roots, coefficients = self._split(points)
        shares = super().parameters(roots)
        shares[..., 0] = 1 / points.shape[-2]
        centred = coefficients - coefficients.mean(axis=-2, keepdims=True)
        return np.concatenate([shares, centred / self._scale], axis=-1)

    def point(self, parameters: Floats) -> Floats:
        """Parameters with no coefficients start with flat slopes."""
        shares, coefficients = self._split(parameters.copy())
        if coefficients.size:
            shares[..., 0] = np.moveaxis(self._prior_sums(coefficients)[..., 0], 0, -1)
            shares[..., 0] /= self.table.totals[0]
        else:
            coefficients = np.zeros((*shares.shape[:-1], len(self._covariates)))
            coefficients[..., 0] = np.log(np.maximum(shares[..., 0], 1e-8))
        roots = super().point(shares)
        return np.concatenate([roots, (self._scale * coefficients).astype(roots.dtype)], axis=-1)

    def _prior_sums(self, coefficients: Floats) -> Floats:
        """Each class's expected sums of the covariates, with classes moved to the first axis."""
        by_class = np.moveaxis(coefficients, -2, 0)
        sums = np.zeros(by_class.shape)
        for first in range(0, self.table.n_rows, _BLOCK_ROWS):
            rows = slice(first, first + _BLOCK_ROWS)
            covariates = self._covariates[:, rows]
            sums += class_priors(by_class, covariates) @ (covariates * self.table.weights[rows]).T
        return sums

    def _ridge_penalties(self, coefficients: Floats) -> Floats:
        centred = coefficients - coefficients.mean(axis=1, keepdims=True)
        return -(centred**2 @ self._ridge).sum(axis=1) / 2

    def penalties(self, parameters: Floats) -> Floats:
        return super().penalties(parameters) + self._ridge_penalties(self._split(parameters)[1])

    def step(self, points: Floats) -> tuple[Floats, Floats]:
        shares, coefficients = self._split(self.parameters(points))
        objectives, counts, sums = self.expect(np.log(shares), coefficients)
        gradient = sums - self._prior_sums(coefficients).swapaxes(0, 1) - self._ridge * coefficients
        updated = self._scale * (coefficients + gradient @ self._inverse_bound)
        updates = np.concatenate([np.sqrt(counts), updated.astype(counts.dtype)], axis=-1)
        return objectives + self._ridge_penalties(coefficients), updates

    def expand(self, point: Floats) -> Quadratic:
        parameters, n_cells = self.parameters(point), len(self.pseudo_counts)
        local = derivatives(self.table, parameters, self.smoothing)
        classes, columns = np.divmod(local.free, point.shape[1])
        ridge = np.append(np.zeros(n_cells), self._ridge)[columns]
        centring = (classes[:, None] == classes) - 1 / len(point)
        local = replace(
            local,
            gradient=local.gradient - ridge * parameters.ravel()[local.free],
            information=local.information + ridge * centring * (columns[:, None] == columns),
        )
        centre = point.copy()
        centre[:, :n_cells] = np.sqrt(np.maximum(point[:, :n_cells] ** 2, LEAST_COUNT))
        is_cell = columns < n_cells
        slopes = 1 / np.where(is_cell, centre.ravel()[local.free], 2 * self._scale)
        return in_coordinates(local, centre, slopes, -(slopes**2) / 2 * is_cell)
