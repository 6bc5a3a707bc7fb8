"""Prony's method in several dimensions: the weighted points that have given moments."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy.optimize import least_squares
from scipy.special import softmax

from mixest._types import Floats
from mixest.moments.documents import Documents
from mixest.moments.hankel import condition_number
from mixest.moments.topic_moments import exponents, moment_matrices, moments_with_covariance

_N_DIRECTIONS = 20
_MAX_REFITTED_MOMENTS = 130
_MAX_REFITTED_ORDER = 15


@dataclass(frozen=True)
class Points:
    """Up to k topics, as rows of coordinates, found from moments up to `order`."""

    coordinates: Floats
    weights: Floats
    order: int
    condition_number: float
    indefinite: bool


def locate_points(
    documents: Documents, scores: Floats, k: int, degree: int, rng: np.random.Generator
) -> Points:
    """Whiten the moment matrix; the shifted ones then commute, with coordinates as eigenvalues."""
    gram, shifted = moment_matrices(documents, scores, degree)
    values, vectors = np.linalg.eigh(gram)
    values, vectors = values[-k:], vectors[:, -k:]
    rounding = 1e-13 * values[-1]
    indefinite = bool(values[0] < -rounding)
    values, vectors = values[values > rounding], vectors[:, values > rounding]
    whitening = vectors / np.sqrt(values)
    coordinates, rotation = _diagonalise_jointly(whitening.T @ shifted @ whitening, rng)
    weights = ((vectors[0] * np.sqrt(values)) @ rotation) ** 2 + np.finfo(float).tiny
    return Points(
        coordinates, weights / weights.sum(), 2 * degree + 1, condition_number(gram, k), indefinite
    )


def _diagonalise_jointly(matrices: Floats, rng: np.random.Generator) -> tuple[Floats, Floats]:
    """Return the diagonals (one column per matrix) and the rotation that gives them."""
    mixed = np.tensordot(rng.standard_normal((_N_DIRECTIONS, len(matrices))), matrices, 1)
    rotations = np.linalg.eigh(mixed).eigenvectors
    rotated = rotations.mT[:, None] @ matrices @ rotations[:, None]
    best = (np.triu(rotated, 1) ** 2).sum(axis=(1, 2, 3)).argmin()
    return np.diagonal(rotated[best], axis1=1, axis2=2).T, rotations[best]


def refit_points(points: Points, documents: Documents, scores: Floats) -> Points:
    """Match the moments by least squares, weighted by their inverse covariance.

    There are more moments than unknowns, and the eigenproblem trusts the noisiest as much as the
    rest. With too many moments for a covariance, the points are returned as they are.
    """
    k, d = points.coordinates.shape
    if math.comb(d + points.order, d) > _MAX_REFITTED_MOMENTS or points.order > _MAX_REFITTED_ORDER:
        return points
    moments, covariance = moments_with_covariance(documents, scores[:, :d], points.order)
    spread = np.sqrt(np.maximum(np.diag(covariance), 1e-12 * (1 + moments**2)))
    values, vectors = np.linalg.eigh(covariance / np.outer(spread, spread))
    metric = (vectors / np.sqrt(np.maximum(values, 1e-8))).T / spread
    powers = exponents(d, points.order)[:, None]
    lowered = np.maximum(powers - np.eye(d, dtype=int), 0)[:, None]

    def unpack(parameters: Floats) -> tuple[Floats, Floats]:
        return softmax(parameters[:k]), parameters[k:].reshape(k, d)

    def misfit(parameters: Floats) -> Floats:
        weights, coordinates = unpack(parameters)
        return metric @ ((coordinates**powers).prod(axis=-1) @ weights - moments)

    def jacobian(parameters: Floats) -> Floats:
        weights, coordinates = unpack(parameters)
        monomials = (coordinates**powers).prod(axis=-1)
        by_weight = (monomials - (monomials @ weights)[:, None]) * weights
        by_coordinate = weights[:, None] * powers * (coordinates[:, None] ** lowered).prod(axis=-1)
        return metric @ np.hstack([by_weight, by_coordinate.reshape(len(moments), -1)])

    start = np.concatenate([np.log(points.weights), points.coordinates.ravel()])
    # A wild trial step may overflow; the solver then shortens it.
    with np.errstate(all="ignore"):
        weights, coordinates = unpack(least_squares(misfit, start, jacobian, max_nfev=30).x)
    return replace(points, coordinates=coordinates, weights=weights)
