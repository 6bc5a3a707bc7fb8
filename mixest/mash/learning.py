"""Patterns learned from the rows with strong effects.

The penalised updates follow Yang, Carbonetto, Gerard and Stephens's udr; plain extreme
deconvolution is from Bovy, Hogg and Roweis (2011).
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import chdtrc, ndtr

from mixest._optimize.em import accelerated_em
from mixest._types import Floats, Ints
from mixest.mash.correlation import z_scores
from mixest.mash.likelihood import Prior, membership_of, second_moment
from mixest.mash.noise import Effects, noise_of
from mixest.mash.patterns import Factor

_UNIT_GRID = np.ones(1)
_BISECTIONS = 30


def find_strong_rows(effects: Effects, weights: Floats, correlation: Floats, fdr: float) -> Ints:
    """Return the rows that Benjamini and Hochberg's rule calls not null.

    A row is tested twice: as a whole, which finds shared effects, and by its largest z-score.
    """
    distances = np.empty(len(effects))
    for block in effects.blocks():
        distances[block.rows] = np.vecdot(block.estimates, noise_of(block, correlation).pull)
    n_cells = np.maximum(
        np.count_nonzero(effects.errors, axis=1) - (effects.baseline is not None), 1
    )
    largest = np.abs(z_scores(*effects.marginals(correlation))).max(axis=1)
    p_values = 2 * np.minimum(
        chdtrc(n_cells, np.maximum(distances, 0)), 2 * n_cells * ndtr(-largest)
    )
    order = p_values.argsort(kind="stable")
    passing = p_values[order] <= fdr * weights[order].cumsum() / weights.sum()
    return np.flatnonzero(p_values <= p_values[order][passing].max(initial=-1))


def principal_patterns(estimates: Floats, weights: Floats, n_components: int) -> dict[str, Floats]:
    """Each leading direction of the uncentred rows, then the covariance that they span."""
    values, vectors = np.linalg.eigh((estimates.T * weights) @ estimates / weights.sum())
    values, vectors = values[::-1][:n_components], vectors[:, ::-1][:, :n_components]
    patterns = {f"PCA_{rank}": np.outer(vector, vector) for rank, vector in enumerate(vectors.T, 1)}
    return patterns | {"tPCA": (vectors * np.maximum(values, 0)) @ vectors.T}


def _power(matrices: Floats, exponent: float) -> Floats:
    values, vectors = np.linalg.eigh(matrices)
    values = np.where(values > 1e-14 * values[..., -1:], values, 0)
    return (vectors * values[..., None, :] ** exponent) @ vectors.mT


@dataclass(frozen=True)
class Deconvolution:
    """A zero-mean mixture of patterns, seen through each row's noise.

    The penalty is inverse-Wishart, relative to the mean noise and with its scale maximised out.
    It pulls each pattern's eigenvalues together, so that none claims to know an exact direction.
    A point holds, for each pattern, the roots of its weight and of its whitened matrix.
    """

    effects: Effects
    weights: Floats
    correlation: Floats
    penalty: float

    @cached_property
    def shares_noise(self) -> bool:
        errors = self.effects.errors
        return bool(errors.all() and (errors == errors[0]).all())

    @cached_property
    def colouring(self) -> Floats:
        """The square root of the mean noise covariance."""
        total = sum(
            np.tensordot(
                self.weights[block.rows].sum(axis=1),
                noise_of(block, self.correlation).effect_precision,
                axes=1,
            )
            for block in self.effects.blocks()
        )
        precision = np.asarray(total) / self.weights.sum()
        # A condition that these rows never show has no precision of its own.
        return _power(precision + 1e-12 * np.trace(precision) * np.eye(len(precision)), -0.5)

    def pack(self, shares: Floats, whitened: Floats) -> Floats:
        roots = _power(whitened, 0.5).reshape(len(shares), -1)
        return np.column_stack([np.sqrt(shares / shares.sum()), roots])

    def unpack(self, point: Floats) -> tuple[Floats, Floats]:
        size = self.effects.n_effects
        roots, counts = point[:, 1:].reshape(-1, size, size), np.maximum(point[:, 0] ** 2, 1e-30)
        return counts / counts.sum(), roots @ roots.mT

    def step(self, points: Floats, *, truncate: bool) -> tuple[Floats, Floats]:
        """One EM step: with `truncate` by TED, which needs shared noise; else by deconvolution."""
        shares, whitened = self.unpack(points[0])
        size = self.effects.n_effects
        values = np.maximum(np.linalg.eigvalsh(whitened), 1e-100)
        levels = size / (1 / values).sum(axis=1)
        objective = -self.penalty / 2 * np.log(values / levels[:, None]).sum()

        factors = [Factor.of(matrix) for matrix in self.colouring @ whitened @ self.colouring]
        prior = Prior(factors, _UNIT_GRID, np.append(0, shares))
        counts, moments = np.zeros(len(shares)), np.zeros_like(whitened)
        for block in self.effects.blocks():
            noise, weights = noise_of(block, self.correlation), self.weights[block.rows]
            membership = membership_of(noise, prior)
            objective += np.vdot(weights, membership.log_ratios + noise.log_null)
            for number, spectrum in enumerate(membership.spectra):
                share, support = membership.shares[number] * weights, spectrum.factor.support
                counts[number] += share.sum()
                if truncate:
                    moments[number] += (noise.effect_pull.mT * share @ noise.effect_pull).sum(
                        axis=0
                    )
                else:
                    moments[number, support[:, None], support] += second_moment(
                        spectrum, share
                    ).sum(0)

        counts = np.maximum(counts, 1e-100)
        if truncate:
            moments = self.colouring @ moments @ self.colouring / counts[:, None, None]
            updates = _truncated(moments, counts, levels, self.penalty)
        else:
            whitening = np.linalg.inv(self.colouring)
            updates = whitening @ moments @ whitening + self.penalty * levels[
                :, None, None
            ] * np.eye(size)
            updates /= (counts + self.penalty)[:, None, None]
        return np.array([objective]), self.pack(counts, updates)[None]

    def start(self, patterns: Floats) -> Floats:
        whitening = np.linalg.inv(self.colouring)
        return self.pack(np.ones(len(patterns)), whitening @ patterns @ whitening)

    def patterns(self, point: Floats) -> Floats:
        return self.colouring @ self.unpack(point)[1] @ self.colouring

    def refine(self, patterns: Floats, *, truncate: bool, tol: float, max_iter: int) -> Floats:
        (ascent,) = accelerated_em(
            lambda points: self.step(points, truncate=truncate),
            self.start(patterns)[None],
            tol=tol,
            max_iter=max_iter,
        )
        return self.patterns(ascent.point)


def _truncated(moments: Floats, counts: Floats, levels: Floats, penalty: float) -> Floats:
    """The exact M-step under unit noise: keep the eigenvectors, and solve for each eigenvalue."""
    observed, vectors = np.linalg.eigh(moments)
    values = np.maximum(observed - 1, 1e-12)
    if penalty:
        # The best value lies between the unpenalised one and the level that the penalty favours.
        low, high = np.minimum(values, levels[:, None]), np.maximum(values, levels[:, None])
        for _ in range(_BISECTIONS):
            values = np.sqrt(low * high)
            slopes = counts[:, None] * (1 + values - observed) / (1 + values) ** 2
            rising = slopes + penalty * (values - levels[:, None]) / values**2 > 0
            low, high = np.where(rising, low, values), np.where(rising, values, high)
    return (vectors * values[:, None]) @ vectors.mT
