"""From log densities to ratios, along the first axis and without copies."""

import numpy as np

from mixest._types import Floats

# By item size. Smaller ratios vanish in any sum, and their products would be slow denormals.
_LEAST_EXPONENT = {4: -40.0, 8: -300.0}


def exponentiate_in_place(logs: Floats) -> Floats:
    """Replace logs by ratios to the largest; return the logs of the largest."""
    peaks = logs.max(axis=0)
    logs -= peaks
    np.maximum(logs, _LEAST_EXPONENT[logs.itemsize], out=logs)
    np.exp(logs, out=logs)
    return peaks


def softmax_in_place(logs: Floats) -> tuple[Floats, Floats]:
    """Replace logs by ratios to the largest; return their sums, and the log-sum-exp."""
    peaks = exponentiate_in_place(logs)
    sums = logs.sum(axis=0)
    return sums, peaks + np.log(sums)
