"""The Hadamard extension of a parameter matrix: its rank, a basis, and separation.

These are the objects of Chapter 3 of Gordon (2023), transposed: a row is a component.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.parameters import check_floats, check_number, reject
from mixest._types import Floats, Ints

MAX_EXTENSION_ENTRIES = 2**26
_ROUNDING = 1e-9


@dataclass(frozen=True)
class HadamardBasis:
    """A basis of the column space of a Hadamard extension.

    Attributes
    ----------
    subsets : tuple of tuple of int
        The features multiplied in each basis column. The first subset is empty.
    columns : ndarray of shape (n_components, rank)
        Those columns of the extension.
    orthonormal : ndarray of shape (n_components, rank)
        The same space in orthonormal columns, which stay accurate when `columns` is close
        to singular.
    """

    subsets: tuple[tuple[int, ...], ...]
    columns: Floats
    orthonormal: Floats


def check_matrix(probabilities: Any) -> Floats:
    """Return a parameter matrix. The theory holds for any reals, so [0, 1] is not required."""
    accepts = "a finite array of shape (n_components, n_features) with at least one row"
    matrix = check_floats("probabilities", probabilities, accepts)
    if matrix.ndim != 2 or not len(matrix):
        reject("probabilities", accepts, probabilities)
    return matrix


def hadamard_extension(probabilities: Any) -> Floats:
    """Multiply every subset of the features, component by component.

    Parameters
    ----------
    probabilities : array-like of shape (n_components, n_features)
        The mean of each feature in each component.

    Returns
    -------
    ndarray of shape (n_components, 2 ** n_features)
        Column j is the product of the features whose bit is set in j. More than 2 ** 26
        entries are refused.

    Examples
    --------
    >>> hadamard_extension([[0.5, 0.2], [0.1, 1.0]])
    array([[1. , 0.5, 0.2, 0.1],
           [1. , 0.1, 1. , 0.1]])
    """
    matrix = check_matrix(probabilities)
    n_components, n_features = matrix.shape
    if n_components << n_features > MAX_EXTENSION_ENTRIES:
        raise ValueError(
            f"probabilities has an extension of {n_components} x 2**{n_features} entries, and "
            f"the limit is {MAX_EXTENSION_ENTRIES:,}. hadamard_rank and hadamard_basis have none."
        )
    extension = np.ones((n_components, 2**n_features))
    for bit, feature in enumerate(matrix.T):
        width = 2**bit
        np.multiply(extension[:, :width], feature[:, None], out=extension[:, width : 2 * width])
    return extension


def constant_basis(n_components: int) -> Floats:
    """Return the orthonormal basis of the extension of no features."""
    return np.full((n_components, 1), n_components**-0.5)


def extend_basis(basis: Floats, item: Floats, tol: float) -> tuple[Floats, list[int]]:
    """Add the products of an orthonormal basis with each column of one item.

    Returns the larger basis, and for each new column the old one that it multiplies.
    Candidates are taken in order, so leading columns always span columns of the extension.
    """
    n_components = len(basis)
    centred = item - item.mean(axis=0)
    threshold = max(tol, _ROUNDING * np.abs(centred).max(initial=0))
    threshold = max(threshold, 1e-14 * np.abs(item).max(initial=0))
    candidates = (basis[:, :, None] * centred[:, None, :]).reshape(n_components, -1)
    candidates -= basis @ (basis.T @ candidates)
    parents = []
    for index in np.flatnonzero(np.linalg.norm(candidates, axis=0) > threshold):
        if basis.shape[1] == n_components:
            break
        residual = candidates[:, index]
        # One pass of Gram-Schmidt loses orthogonality when little is left.
        for _ in range(2):
            residual = residual - basis @ (basis.T @ residual)
        length = np.linalg.norm(residual)
        if length > threshold:
            basis = np.column_stack([basis, residual / length])
            parents.append(int(index) // item.shape[1])
    return basis, parents


def hadamard_basis(probabilities: Any, *, tol: float = 0.0) -> HadamardBasis:
    """Find columns that span the Hadamard extension, without forming it.

    This is Chen and Moitra's GrowByOne, with orthogonalisation in place of elimination.
    It takes O(n_features * n_components ** 3) operations.

    Parameters
    ----------
    probabilities : array-like of shape (n_components, n_features)
        The mean of each feature in each component.
    tol : float, default=0
        The error in `probabilities`. Directions no longer than this, or than rounding
        error, add no rank.

    Returns
    -------
    HadamardBasis

    Examples
    --------
    >>> hadamard_basis([[0.1, 0.5, 0.1], [0.2, 0.5, 0.2], [0.7, 0.5, 0.7]]).subsets
    ((), (0,), (0, 2))
    """
    matrix = check_matrix(probabilities)
    tol = check_number("tol", tol, 0)
    # Over dozens of steps, rounding error would grow until it told equal components apart.
    distinct, copy_of = np.unique(matrix, axis=0, return_inverse=True)
    basis = constant_basis(len(distinct))
    subsets: list[tuple[int, ...]] = [()]
    for feature in range(matrix.shape[1]):
        if len(subsets) == len(distinct):
            break
        basis, parents = extend_basis(basis, distinct[:, [feature]], tol)
        subsets += [(*subsets[parent], feature) for parent in parents]
    columns = np.column_stack([matrix[:, list(subset)].prod(axis=1) for subset in subsets])
    return HadamardBasis(tuple(subsets), columns, np.linalg.qr(basis[copy_of]).Q)


def hadamard_rank(probabilities: Any, *, tol: float = 0.0) -> int:
    """Return the rank of the Hadamard extension, without forming it.

    Full rank is necessary for a mixture of products to be identifiable, but not sufficient.

    Parameters
    ----------
    probabilities, tol
        As in `hadamard_basis`.

    Returns
    -------
    int

    Examples
    --------
    >>> hadamard_rank([[0.1, 0.5], [0.2, 0.5], [0.7, 0.5]])
    2
    """
    return len(hadamard_basis(probabilities, tol=tol).subsets)


def spanning_features(probabilities: Any, *, tol: float = 0.0) -> Ints:
    """Find at most rank - 1 features whose extension has the rank of the whole (Theorem 45).

    Parameters
    ----------
    probabilities, tol
        As in `hadamard_basis`.

    Returns
    -------
    ndarray of int
        Rising feature indices. They need not satisfy the NAE condition: see `nae_features`.

    Examples
    --------
    >>> spanning_features([[0.1, 0.5, 0.1], [0.2, 0.5, 0.2], [0.7, 0.5, 0.7]])
    array([0, 2])
    """
    subsets = hadamard_basis(probabilities, tol=tol).subsets
    return np.array(sorted(set().union(*subsets)), dtype=np.intp)


def separation(probabilities: Any) -> Floats:
    """Return, for each feature, the smallest gap between two components.

    A feature is zeta-separated when its gap is at least zeta.

    Parameters
    ----------
    probabilities : array-like of shape (n_components, n_features)
        The mean of each feature in each component.

    Returns
    -------
    ndarray of shape (n_features,)
        Infinite when there is one component.

    Examples
    --------
    >>> separation([[0.1, 0.5], [0.9, 0.5], [0.3, 0.7]])
    array([0.2, 0. ])
    """
    ordered = np.sort(check_matrix(probabilities), axis=0)
    return np.diff(ordered, axis=0).min(axis=0, initial=np.inf)
