"""Posterior summaries and draws for one block of rows."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtr

from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints
from mixest.mash.likelihood import Membership, Prior, Spectrum, membership_of
from mixest.mash.noise import Block, noise_of

# An output whose prior spread cancels to this share of its terms is exactly zero.
_CANCELLED = 1e-10


@dataclass(frozen=True)
class Query:
    """A fitted model, and the linear combinations of effects to report; None means each effect."""

    prior: Prior
    correlation: Floats
    contrasts: Floats | None


def _outputs(block: Block, spectrum: Spectrum, query: Query) -> tuple[Ints | slice, Floats]:
    """Return the outputs that a pattern can move, and their basis (n_groups, n_outputs, rank)."""
    support = spectrum.factor.support
    if query.contrasts is None:
        whole = len(support) == block.errors.shape[1] - (block.baseline is not None)
        return slice(None) if whole else support, spectrum.basis
    # Scales differ by row, so blocks with contrasts and scales hold one row per group.
    contrasts = query.contrasts if block.scales is None else query.contrasts * block.scales
    contrasts = contrasts[..., support]
    loadings = spectrum.factor.loadings
    spreads = np.linalg.norm(contrasts @ loadings, axis=-1, keepdims=True)
    terms = np.linalg.norm(np.abs(contrasts) @ np.abs(loadings), axis=-1, keepdims=True)
    return slice(None), (contrasts * (spreads > _CANCELLED * terms)) @ spectrum.basis


def _patterns(
    block: Block, membership: Membership, query: Query
) -> Iterator[tuple[Spectrum, Floats, Ints | slice, Floats]]:
    for spectrum, shares in zip(membership.spectra, membership.shares, strict=True):
        yield spectrum, shares, *_outputs(block, spectrum, query)


def _output_shape(block: Block, query: Query) -> tuple[int, ...]:
    n_effects = block.errors.shape[1] - (block.baseline is not None)
    return *block.rows.shape, n_effects if query.contrasts is None else len(query.contrasts)


def _final_scales(block: Block, query: Query) -> Floats:
    if block.scales is None or query.contrasts is not None:
        return np.ones((1, 1, 1))
    return block.scales


def block_means(block: Block, query: Query) -> dict[str, Floats]:
    membership = membership_of(noise_of(block, query.correlation), query.prior)
    return {"mean": _means(block, membership, query) * _final_scales(block, query)}


def _means(block: Block, membership: Membership, query: Query) -> Floats:
    means = np.zeros(_output_shape(block, query))
    for spectrum, shares, outputs, basis in _patterns(block, membership, query):
        means[..., outputs] += spectrum.mean_coefficients(shares) @ basis.mT
    return means


def block_summaries(
    block: Block, query: Query, *, covariances: bool, n_draws: int, seed: int
) -> dict[str, Floats]:
    """Return the fields of a posterior, each indexed by group and member first."""
    noise = noise_of(block, query.correlation)
    membership = membership_of(noise, query.prior)
    mean = _means(block, membership, query)
    variance, negative, positive, lfdr = np.zeros((4, *mean.shape))
    totals, moved = [], []
    for spectrum, shares, outputs, basis in _patterns(block, membership, query):
        moves = np.zeros((len(basis), 1, mean.shape[-1]), dtype=bool)
        moves[..., outputs] = basis.any(axis=2)[:, None]
        totals.append(shares.sum(axis=0))
        moved.append(moves)
        for share, variances in zip(shares[..., None], spectrum.variances, strict=True):
            centre = spectrum.pull @ (basis * variances[:, None]).mT
            spread = np.matvec(basis**2, variances)[:, None]
            share = share * moves[..., outputs]
            variance[..., outputs] += share * (spread + (centre - mean[..., outputs]) ** 2)
            # Taking the smaller tail directly keeps z = 15 and z = -15 symmetric.
            tail = share * ndtr(np.abs(centre) * (-1 / np.sqrt(np.maximum(spread, 1e-300))))
            bulk, rising = share - tail, centre > 0
            negative[..., outputs] += np.where(rising, tail, bulk)
            positive[..., outputs] += np.where(rising, bulk, tail)
    lfdr += membership.null_shares[..., None]
    if totals:
        lfdr += np.stack(totals, axis=-1) @ (1.0 - np.concatenate(moved, axis=1))
        alternative = membership.log_alternative_ratios - np.log(query.prior.weights[1:].sum())
    else:
        # With no weight on any effect, the alternative weighs all components equally.
        flat = np.full(len(query.prior.weights), 1 / (len(query.prior.weights) - 1))
        spectra = Prior(query.prior.factors, query.prior.grid, flat).spectra(noise)
        logs = np.concatenate([spectrum.log_ratios for _, spectrum, _ in spectra])
        alternative = softmax_in_place(logs)[1] + np.log(flat[0])

    scales = _final_scales(block, query)
    fields = {
        "mean": mean * scales,
        "sd": np.sqrt(variance + lfdr * mean**2) * scales,
        "lfsr": np.minimum(lfdr + np.minimum(negative, positive), 1),
        "lfdr": np.minimum(lfdr, 1),
        "prob_negative": np.minimum(negative, 1),
        "prob_positive": np.minimum(positive, 1),
        "log10_bayes_factor": alternative / np.log(10),
    }
    if covariances:
        covariance = _covariances(block, membership, query, mean)
        fields["covariance"] = covariance * scales[..., None] * scales[..., None, :]
    if n_draws:
        rng = np.random.default_rng([seed, int(block.rows[0, 0])])
        fields["draws"] = _draws(block, membership, query, n_draws, rng) * scales[..., None]
    return fields


def _covariances(block: Block, membership: Membership, query: Query, mean: Floats) -> Floats:
    covariance = membership.null_shares[..., None, None] * mean[..., None] * mean[..., None, :]
    for spectrum, shares, outputs, narrow in _patterns(block, membership, query):
        basis = np.zeros((len(narrow), mean.shape[-1], narrow.shape[-1]))
        basis[:, outputs] = narrow
        offsets = (spectrum.variances[:, :, None] * spectrum.pull) @ basis.mT - mean
        offsets = np.moveaxis(offsets * np.sqrt(shares)[..., None], 0, -1)
        within = basis[:, None] * spectrum.mean_variances(shares)[:, :, None]
        covariance += offsets @ offsets.mT + within @ basis.mT[:, None]
    return covariance


def _draws(
    block: Block, membership: Membership, query: Query, n_draws: int, rng: np.random.Generator
) -> Floats:
    n_groups, n_members, n_outputs = _output_shape(block, query)
    draws = np.zeros((n_groups, n_members * n_draws, n_outputs))
    # Each draw falls to the component in whose stretch of [0, 1] its ticket lies.
    tickets = rng.random((n_groups, n_members, n_draws))
    for spectrum, shares, outputs, basis in _patterns(block, membership, query):
        coefficients = np.zeros((*tickets.shape, basis.shape[-1]))
        for share, variances in zip(shares, spectrum.variances, strict=True):
            chosen = np.nonzero(tickets < share[..., None])
            tickets -= share[..., None]
            tickets[chosen] = np.inf
            spreads = variances[chosen[0]]
            noise = np.sqrt(spreads) * rng.standard_normal(spreads.shape)
            coefficients[chosen] = spreads * spectrum.pull[chosen[:2]] + noise
        draws[..., outputs] += coefficients.reshape(n_groups, draws.shape[1], -1) @ basis.mT
    return draws.reshape(n_groups, n_members, n_draws, n_outputs).mT
