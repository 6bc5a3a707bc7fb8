"""Discrete measures on the line: reducing one to k atoms, and the distance between two."""

from typing import Any

import numpy as np
from scipy.linalg import eigh_tridiagonal

from mixest._input.parameters import check_floats, check_integer, reject
from mixest._types import Floats


def check_measure(atoms: Any, weights: Any, prefix: str = "") -> tuple[Floats, Floats]:
    """Return the distinct atoms of positive weight, ascending, with their weights."""
    accepts = "a non-empty 1-D array of finite numbers"
    points = check_floats(f"{prefix}atoms", atoms, accepts)
    if points.ndim != 1 or not points.size:
        reject(f"{prefix}atoms", accepts, atoms)
    accepts = "one non-negative number per atom, not all zero"
    masses = check_floats(f"{prefix}weights", weights, accepts)
    if masses.shape != points.shape or masses.min() < 0 or not masses.any():
        reject(f"{prefix}weights", accepts, weights)
    support, position = np.unique(points[masses > 0], return_inverse=True)
    return support, np.bincount(position, masses[masses > 0])


def split_atoms(atoms: Floats, weights: Floats, n_atoms: int) -> tuple[Floats, Floats]:
    """Write the same measure with `n_atoms` atoms, by repeating the heaviest."""
    copies = np.ones(len(atoms), dtype=np.intp)
    copies[weights.argmax()] += n_atoms - len(atoms)
    return np.repeat(atoms, copies, axis=0), np.repeat(weights / copies, copies)


def gauss_quadrature(atoms: Any, weights: Any, n_components: int) -> tuple[Floats, Floats]:
    """Reduce a discrete measure to the k atoms that share its moments up to order 2k - 1.

    Parameters
    ----------
    atoms : array-like of shape (n_atoms,)
        Points on the real line, in any order.
    weights : array-like of shape (n_atoms,)
        Their non-negative masses.
    n_components : int
        The number k of atoms to keep.

    Returns
    -------
    atoms : ndarray of shape (n_components,)
        Ascending, within the range of the input. If the measure has fewer than k distinct
        atoms, the heaviest is repeated and its weight shared.
    weights : ndarray of shape (n_components,)
        With the same total as the input.

    Examples
    --------
    >>> gauss_quadrature([0.0, 0.5, 1.0], [0.125, 0.75, 0.125], 2)
    (array([0.25, 0.75]), array([0.5, 0.5]))
    """
    k = check_integer("n_components", n_components, 1)
    points, masses = check_measure(atoms, weights)
    if len(points) <= k:
        return split_atoms(points, masses, k)
    low, width, total = points[0], points[-1] - points[0], masses.sum()
    nodes, vectors = eigh_tridiagonal(*_lanczos((points - low) / width, masses / total, k))
    nodes = np.clip(low + width * nodes, low, points[-1])
    return split_atoms(nodes, total * vectors[0] ** 2, k)


def _lanczos(points: Floats, masses: Floats, k: int) -> tuple[Floats, Floats]:
    """Return the two diagonals of the Jacobi matrix, without passing through moments."""
    basis = np.empty((k, len(points)))
    basis[0] = np.sqrt(masses)
    off_diagonal: list[float] = []
    for degree in range(1, k):
        vector = points * basis[degree - 1]
        # One pass leaves too much behind when the masses span many orders of magnitude.
        for _ in range(2):
            vector -= (basis[:degree] @ vector) @ basis[:degree]
        norm = np.sqrt(vector @ vector)
        if norm < 1e-15:
            break
        basis[degree] = vector / norm
        off_diagonal.append(norm)
    return basis[: len(off_diagonal) + 1] ** 2 @ points, np.array(off_diagonal)


def wasserstein_distance(atoms: Any, weights: Any, other_atoms: Any, other_weights: Any) -> float:
    """Return the Wasserstein-1 distance between two mixtures of coins.

    It needs no matching of components, so the models may differ in size, and it stays
    meaningful when coins nearly coincide or carry little weight.

    Parameters
    ----------
    atoms, weights : array-like of shape (k,)
        The first model. Weights are scaled to sum to 1.
    other_atoms, other_weights : array-like of shape (other_k,)
        The second model.

    Returns
    -------
    float
        The least mean distance that mass must travel to turn one model into the other.

    Examples
    --------
    >>> wasserstein_distance([0.25, 0.75], [0.5, 0.5], [0.5], [1.0])
    0.25
    """
    points, masses = check_measure(atoms, weights)
    other_points, other_masses = check_measure(other_atoms, other_weights, "other_")
    merged = np.concatenate([points, other_points])
    signed = np.concatenate([masses / masses.sum(), -other_masses / other_masses.sum()])
    order = merged.argsort()
    return float(np.abs(signed[order].cumsum()[:-1]) @ np.diff(merged[order]))
