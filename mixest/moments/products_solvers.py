"""Three ways from the moments of three views to their class means.

Each takes E[f g h] over the whitened features of the views, which is the sum over classes of
the weight times the outer product of the three mean vectors.
"""

from dataclasses import dataclass
from math import comb

import numpy as np
from scipy.linalg import khatri_rao

from mixest._types import Floats
from mixest.moments.coins import prony
from mixest.moments.products_views import View

_DIRECTIONS = 30
_SWEEPS = 50


@dataclass(frozen=True)
class Pencil:
    """The moments of two views, reduced to rank k, times each feature of the third."""

    left: Floats  # (first width, k)
    singular_values: Floats  # (k,)
    right: Floats  # (second width, k)
    slices: Floats  # (third width, k, k); their eigenvalues are the features' class means


@dataclass(frozen=True)
class Pivot:
    """A standardised score of the third view whose mean differs between all classes."""

    direction: Floats  # over the third view's whitened features
    low: float
    high: float
    means: Floats  # complex if the moments are too noisy
    gap: float


def constant(view: View) -> Floats:
    """Return the combination of whitened features that is always 1."""
    return np.linalg.inv(view.whitener)[0]


def make_pencil(tensor: Floats, third: View, n_components: int) -> Pencil:
    left, values, right = np.linalg.svd(tensor @ constant(third), full_matrices=False)
    left, values, right = left[:, :n_components], values[:n_components], right[:n_components].T
    root = np.sqrt(np.maximum(values, np.finfo(float).eps))
    return Pencil(left, values, right, (left / root).T @ tensor.transpose(2, 0, 1) @ (right / root))


def choose_pivot(pencil: Pencil, third: View, one_column: bool, rng: np.random.Generator) -> Pivot:
    """Find the best separated score, of the view's first column alone if `one_column`."""
    width = third.features.shape[1]
    usable = np.arange(0, width, width // third.columns[0].width if one_column else 1)[1:]
    directions = np.zeros((len(usable) + _DIRECTIONS, width))
    directions[:, usable] = np.vstack(
        [np.eye(len(usable)), rng.standard_normal((_DIRECTIONS, len(usable)))]
    )
    directions /= np.linalg.norm(directions, axis=1, keepdims=True)
    whitened = directions @ np.linalg.inv(third.whitener)
    means = np.linalg.eigvals(np.tensordot(whitened, pencil.slices, axes=1))
    gaps = np.diff(np.sort(means.real, axis=1), axis=1).min(axis=1)
    best = int(gaps.argmax())
    scores = third.features @ directions[best]
    return Pivot(whitened[best], scores.min(), scores.max(), means[best], float(gaps[best]))


def solve_eigen(tensor: Floats, pencil: Pencil, pivot: Pivot) -> list[Floats]:
    """Diagonalise the pivot's slice, then fit all slices by alternating least squares."""
    values, vectors = np.linalg.eig(np.tensordot(pivot.direction, pencil.slices, axes=1))
    # A conjugate pair spans a real plane, which the least-squares sweeps then divide.
    vectors = vectors.real + np.where(values.imag != 0, vectors.imag, 0)
    root = np.sqrt(pencil.singular_values)
    factors = [pencil.left * root @ vectors, pencil.right * root @ np.linalg.pinv(vectors).T]
    factors.append(_fit_factor(tensor, 2, *factors))
    for _ in range(_SWEEPS):
        before = factors[2]
        for axis in range(3):
            factors[axis] = _fit_factor(tensor, axis, *factors[:axis], *factors[axis + 1 :])
        if np.allclose(before, factors[2], rtol=0, atol=1e-10):
            break
    return factors


def _fit_factor(tensor: Floats, axis: int, first: Floats, second: Floats) -> Floats:
    unfolded = np.moveaxis(tensor, axis, 0).reshape(tensor.shape[axis], -1)
    return unfolded @ np.linalg.pinv(khatri_rao(first, second)).T


def lift_sequentially(tensor: Floats, views: list[View], pencil: Pencil, pivot: Pivot) -> Floats:
    """Return v_l = E[f * pivot ** l] for l = 0..2k, one power at a time."""
    step = tensor @ pivot.direction @ _pseudoinverse(pencil)
    lifted = [tensor @ constant(views[2]) @ constant(views[1])]
    for _ in range(2 * len(pencil.singular_values)):
        lifted.append(step @ lifted[-1])
    return np.array(lifted)


def lift_by_doubling(
    tensor: Floats, views: list[View], pencils: tuple[Pencil, Pencil], pivot: Pivot
) -> Floats:
    """Return the same vectors by lines 7-15 of Algorithm 3, in about log2(k) rounds."""
    second, third = map(_pseudoinverse, pencils)
    marginal = constant(views[1]) @ tensor
    lifted = [marginal @ constant(views[2]), marginal @ pivot.direction]
    for power in range(2, 2 * len(pencils[0].singular_values) + 1):
        half = 1 << ((power - 1).bit_length() - 1)
        lifted.append(tensor @ (third @ lifted[half]) @ (second @ lifted[power - half]))
    return np.array(lifted)


def _pseudoinverse(pencil: Pencil) -> Floats:
    return pencil.right / pencil.singular_values @ pencil.left.T


def solve_prony(
    tensor: Floats, views: list[View], lifted: Floats, pivot: Pivot
) -> tuple[list[Floats], bool]:
    """Lines 18-22 of Algorithm 3. Also tell whether the pivot's moments were projected."""
    n_components = len(lifted) // 2
    moments = lifted[:-1] @ constant(views[0])
    orders = np.arange(len(moments))
    # Prony's method wants a variable in [0, 1].
    shift = np.array([[comb(n, i) * (-pivot.low) ** (n - i) for i in orders] for n in orders])
    coins = prony(shift @ moments / (pivot.high - pivot.low) ** orders, n_components)
    atoms = pivot.low + (pivot.high - pivot.low) * coins.atoms
    if not coins.projected:
        atoms = _restore_digits(atoms, coins.weights, moments)
    first = lifted[:n_components].T @ np.linalg.pinv(np.vander(atoms, increasing=True))
    inverse = np.linalg.pinv(first).T
    second = (tensor @ constant(views[2])).T @ inverse
    third = (constant(views[1]) @ tensor).T @ inverse
    return [first, second, third], coins.projected


def _restore_digits(atoms: Floats, weights: Floats, moments: Floats) -> Floats:
    """Take Newton steps on the standardised moments, as the shift to [0, 1] rounds them."""
    orders = np.arange(len(moments))[:, None]
    for _ in range(3):
        powers = atoms**orders
        jacobian = np.hstack([powers, orders * np.roll(powers, 1, axis=0) * weights])
        step = np.linalg.lstsq(jacobian, moments - powers @ weights)[0].reshape(2, -1)
        if np.abs(step).max() > 1e-2:
            break
        weights, atoms = weights + step[0], atoms + step[1]
    return atoms
