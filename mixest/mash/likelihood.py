"""The likelihood of each component. One eigendecomposition per pattern serves the whole grid.

Components are numbered with the null first, then pattern by pattern along the grid.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from mixest._optimize.parallel import run_tasks
from mixest._optimize.softmax import exponentiate_in_place, softmax_in_place
from mixest._types import Floats
from mixest.mash.noise import Block, Effects, Noise, noise_of
from mixest.mash.patterns import Factor

# Components lighter than this are left out of posteriors, as in mashr.
LEAST_WEIGHT = 1e-10


@dataclass(frozen=True)
class Spectrum:
    """A pattern at some scales, in coordinates where its posterior is diagonal.

    At scale l, a row's effects on `factor.support` are `basis @ c`, where the coefficients c
    are independent with variances `variances[l]` and means `variances[l] * pull`.
    """

    factor: Factor
    rotation: Floats  # (n_groups, rank, rank)
    pull: Floats  # (n_groups, n_members, rank)
    variances: Floats  # (n_scales, n_groups, rank)
    log_ratios: Floats  # (n_scales, n_groups, n_members): log likelihoods over the null's

    @cached_property
    def basis(self) -> Floats:
        return self.factor.loadings @ self.rotation

    def mean_variances(self, shares: Floats) -> Floats:
        """The coefficients' variances, summed over scales by each row's shares."""
        return np.moveaxis(shares, 0, -1) @ self.variances.swapaxes(0, 1)

    def mean_coefficients(self, shares: Floats) -> Floats:
        return self.mean_variances(shares) * self.pull


def spectrum_of(noise: Noise, factor: Factor, scales: Floats) -> Spectrum:
    support, loadings = factor.support, factor.loadings
    precision, pull = noise.effect_precision, noise.effect_pull
    if len(support) < pull.shape[-1]:
        precision, pull = precision[:, support[:, None], support], pull[..., support]
    information = loadings.T @ precision @ loadings
    pull = pull @ loadings
    if loadings.shape[1] > 1:
        gains, rotation = np.linalg.eigh(information)
        pull = pull @ rotation
    else:
        gains, rotation = information.sum(axis=2), np.ones_like(information)
    prior_variances = scales[:, None, None] ** 2
    inflations = 1 + prior_variances * np.maximum(gains, 0)
    variances = prior_variances / inflations
    log_ratios = (variances.swapaxes(0, 1) @ (pull**2).mT).swapaxes(0, 1)
    log_ratios -= np.log(inflations) @ np.ones((loadings.shape[1], 1))
    log_ratios /= 2
    return Spectrum(factor, rotation, pull, variances, log_ratios)


@dataclass(frozen=True)
class Prior:
    factors: list[Factor]
    grid: Floats
    weights: Floats  # one per component

    @property
    def grid_weights(self) -> Floats:
        return self.weights[1:].reshape(len(self.factors), len(self.grid))

    @property
    def log_null_weight(self) -> float:
        return float(np.log(self.weights[0])) if self.weights[0] else -np.inf

    def spectra(self, noise: Noise) -> Iterator[tuple[int, Spectrum, Floats]]:
        """Yield the patterns in use: number, spectrum at the scales in use, and their weights."""
        for number, weights in enumerate(self.grid_weights):
            if (used := weights > 0).any():
                yield (
                    number,
                    spectrum_of(noise, self.factors[number], self.grid[used]),
                    weights[used],
                )


@dataclass(frozen=True)
class Membership:
    """Each row's posterior over the components in use."""

    patterns: list[int]
    spectra: list[Spectrum]
    shares: list[Floats]  # for each pattern, (n_scales, n_groups, n_members)
    null_shares: Floats
    log_ratios: Floats  # log of the mixture's density over the null's
    log_alternative_ratios: Floats  # the same without the null's term


def membership_of(noise: Noise, prior: Prior) -> Membership:
    patterns, spectra = [], []
    terms = []
    for pattern, spectrum, weights in prior.spectra(noise):
        patterns.append(pattern)
        spectra.append(spectrum)
        terms.append(spectrum.log_ratios + np.log(weights)[:, None, None])
    if not terms:
        zeros = np.zeros(noise.log_null.shape)
        return Membership([], [], [], zeros + 1, zeros, zeros - np.inf)
    joint = np.concatenate(terms)
    sums, alternative = softmax_in_place(joint)
    log_ratios = np.logaddexp(alternative, prior.log_null_weight)
    joint *= np.exp(alternative - log_ratios) / sums
    shares = np.split(joint, np.cumsum([len(term) for term in terms[:-1]], dtype=int))
    null_shares = np.exp(prior.log_null_weight - log_ratios)
    return Membership(patterns, spectra, shares, null_shares, log_ratios, alternative)


def second_moment(spectrum: Spectrum, shares: Floats) -> Floats:
    """Sum E[effect effect'] on the support over scales and members: (n_groups, size, size)."""
    means = spectrum.variances[:, :, None] * spectrum.pull * np.sqrt(shares)[..., None]
    means = means.swapaxes(0, 1).reshape(means.shape[1], -1, means.shape[-1])
    moment = means.mT @ means
    diagonal = np.arange(moment.shape[-1])
    moment[:, diagonal, diagonal] += (shares.sum(axis=2)[..., None] * spectrum.variances).sum(
        axis=0
    )
    return spectrum.basis @ moment @ spectrum.basis.mT


def likelihood_matrix(
    effects: Effects, correlation: Floats, factors: list[Factor], grid: Floats, n_jobs: int | None
) -> tuple[Floats, Floats]:
    """Return (n_components, n_rows) likelihoods scaled to peak at one, and the logs of the peaks.

    Columns follow `effects.blocks()`, so that every block is written in one stretch.
    """
    likelihoods = np.empty((1 + len(factors) * len(grid), len(effects)))
    log_peaks = np.empty(len(effects))
    tasks = (
        partial(_block_likelihoods, block, correlation, factors, grid) for block in effects.blocks()
    )
    first = 0
    for block, peaks in run_tasks(tasks, n_jobs):
        columns = slice(first, first := first + len(peaks))
        likelihoods[:, columns], log_peaks[columns] = block, peaks
    return likelihoods, log_peaks


def _block_likelihoods(
    block: Block, correlation: Floats, factors: list[Factor], grid: Floats
) -> tuple[Floats, Floats]:
    noise = noise_of(block, correlation)
    logs = np.zeros((1 + len(factors) * len(grid), *block.rows.shape))
    for number, factor in enumerate(factors):
        logs[1 + number * len(grid) :][: len(grid)] = spectrum_of(noise, factor, grid).log_ratios
    peaks = exponentiate_in_place(logs)
    return logs.reshape(len(logs), -1), (peaks + noise.log_null).ravel()
