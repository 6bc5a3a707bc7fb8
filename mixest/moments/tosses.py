"""Rows of successes and trials, checked and weighted for estimating moments."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.parameters import check_floats, reject
from mixest._input.weights import check_sample_weight
from mixest._types import Floats


@dataclass(frozen=True)
class Tosses:
    """The rows that have enough trials for every moment wanted.

    Attributes
    ----------
    successes, trials : ndarray of shape (n_rows,)
    copies : ndarray of shape (n_rows,)
        How many observations each row stands for.
    shares : ndarray of shape (n_rows,)
        The weight of each row in an average; they sum to 1.
    """

    successes: Floats
    trials: Floats
    copies: Floats
    shares: Floats


def check_histogram(counts: Any) -> Floats:
    """Return the frequencies of 0, 1, ..., m successes."""
    accepts = "a 1-D array of two or more non-negative numbers, not all zero"
    histogram = check_floats("counts", counts, accepts)
    if histogram.ndim != 1 or len(histogram) < 2 or histogram.min() < 0 or not histogram.any():
        reject("counts", accepts, counts)
    return histogram


def _check_whole_numbers(name: str, value: Any) -> Floats:
    accepts = "a non-empty 1-D array of non-negative whole numbers"
    array = check_floats(name, value, accepts)
    if array.ndim > 1 or not array.size or array.min() < 0 or (array != np.rint(array)).any():
        reject(name, accepts, value)
    return array


def row_shares(sizes: Floats, copies: Floats, order: int) -> Floats:
    """Weigh rows of `sizes` draws, at least `order` each, for all moments up to that order.

    A longer row is less noisy, but it still shows only one component, so its weight levels off.
    """
    spare = sizes - order + 1
    precision = spare / (spare + order**2)
    # Rows of one size keep their weights to the last bit until the final division.
    shares = copies * (precision / precision.max())
    return shares / shares.sum()


def select_tosses(
    successes: Any, trials: Any, sample_weight: Any, order: int, purpose: str
) -> Tosses:
    """Keep the rows with at least `order` trials; `purpose` says in errors what needs them.

    Low moments could use the shorter rows too, but moments from different rows do not belong
    to any one measure, and the solvers magnify that mismatch.
    """
    heads = np.atleast_1d(_check_whole_numbers("successes", successes))
    sizes = _check_whole_numbers("trials", trials)
    if sizes.ndim and sizes.shape != heads.shape:
        reject("trials", f"one number, or one per row of successes ({len(heads)})", trials)
    sizes = np.broadcast_to(sizes, heads.shape)
    if (excess := heads > sizes).any():
        row = excess.argmax()
        raise ValueError(
            f"successes must not exceed trials; row {row} has {heads[row]:.0f} of {sizes[row]:.0f}."
        )
    copies = check_sample_weight(sample_weight, len(heads))
    kept = (sizes >= order) & (copies > 0)
    if not kept.any():
        raise ValueError(
            f"{purpose} needs rows with at least {order} trials; "
            f"the most in any row is {sizes[copies > 0].max():.0f}."
        )
    sizes, copies = sizes[kept], copies[kept]
    return Tosses(heads[kept], sizes, copies, row_shares(sizes, copies, order))
