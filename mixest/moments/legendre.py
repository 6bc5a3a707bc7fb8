"""Moments in a Legendre basis, which keeps the digits that monomial moments lose."""

from dataclasses import dataclass
from decimal import Context, Decimal, localcontext
from typing import Any, Self

import numpy as np
from numpy.polynomial.legendre import legvander

from mixest._types import Floats
from mixest.moments.tosses import Tosses

_MAX_PRECISE_ROWS = 500


@dataclass(frozen=True)
class LegendreBasis:
    """The Legendre polynomials of degree 0 to `order`, moved from [-1, 1] to [low, high]."""

    order: int
    low: float = 0.0
    high: float = 1.0

    @classmethod
    def covering(cls, tosses: Tosses, order: int) -> Self:
        """Fit the interval to the data, so that coins near 1e-6 resolve like coins near 0.5."""
        heads, trials = tosses.successes, tosses.trials
        # On fewer counts than the order, the estimates of high degree would overflow.
        margin = 3 * np.sqrt(heads * (1 - heads / trials)) + order
        low, high = ((heads - margin) / trials).min(), ((heads + margin) / trials).max()
        return cls(order, max(float(low), 0.0), min(float(high), 1.0))

    @property
    def centre(self) -> float:
        return (self.low + self.high) / 2

    @property
    def radius(self) -> float:
        return (self.high - self.low) / 2

    def evaluate(self, biases: Floats) -> Floats:
        """Return each polynomial (rows) at each bias (columns)."""
        return legvander((biases - self.centre) / self.radius, self.order).T

    def estimate(self, tosses: Tosses) -> tuple[Floats, Floats]:
        """Return unbiased estimates of each polynomial's mean, and of its value in each row."""
        x, m, shares = tosses.successes, tosses.trials, tosses.shares
        # The recurrence magnifies rounding by about exp(order^2 / 2m). Sampling noise hides
        # that, but an exact histogram, which has few rows, deserves more digits.
        if len(m) > _MAX_PRECISE_ROWS or 8 * m.min() >= self.order**2:
            values = _run_recurrence(x, m, self.centre, self.radius, self.order)
            return values @ shares / shares.sum(), values
        x, m, shares = np.vectorize(Decimal, otypes=[object])([x, m, shares])
        with localcontext(Context(prec=50)):
            values = _run_recurrence(x, m, Decimal(self.centre), Decimal(self.radius), self.order)
            return (values @ shares / shares.sum()).astype(float), values.astype(float)


def _run_recurrence(x: Any, m: Any, centre: Any, radius: Any, order: int) -> Any:
    """Estimate the polynomials from x successes in m trials, in floats or in decimals.

    If g(x) is unbiased for f(p), then x g(x) is unbiased for m p f(p) + p (1 - p) f'(p).
    Expanding that in the basis gives this recurrence, on [0, 1] that of the Hahn polynomials.
    """
    offset = x - m * centre
    # Both vanish on [0, 1].
    inset, tilt = (centre * (1 - centre) - radius**2) / radius, 1 - 2 * centre
    values = np.ones((order + 1, len(m)), dtype=m.dtype)
    slope, last_slope = np.zeros((2, len(m)), dtype=m.dtype)
    for n in range(order):
        step = (offset - tilt * n) * values[n] - inset * slope - tilt * last_slope
        step = (2 * n + 1) * step - radius * n * (m + n + 1) * values[n - 1]
        values[n + 1] = step / (radius * (n + 1) * (m - n))
        slope, last_slope = last_slope + (2 * n + 1) * values[n], slope
    return values


def times_argument(moments: Floats) -> Floats:
    """From E[f P_n] for n = 0..N along the last axis, return E[f t P_n] for n < N."""
    n = np.arange(moments.shape[-1] - 1)
    return ((n + 1) * moments[..., n + 1] + n * moments[..., n - 1]) / (2 * n + 1)


def product_moments(moments: Floats, n_rows: int) -> Floats:
    """From E[P_n] for n = 0..N, return E[P_i P_j] for i < n_rows and j <= N + 1 - n_rows."""
    rows = [moments]
    for i in range(n_rows - 1):
        raised = times_argument(rows[i])
        rows.append(((2 * i + 1) * raised - i * rows[i - 1][: len(raised)]) / (i + 1))
    return np.array([row[: len(rows[-1])] for row in rows])


def power_coefficients(order: int) -> Floats:
    """Return the lower triangular matrix whose row n writes p^n in the basis on [0, 1]."""
    times_bias = (times_argument(np.eye(order + 2))[:-1] + np.eye(order + 1)) / 2
    rows = [np.eye(order + 1)[0]]
    for _ in range(order):
        rows.append(times_bias @ rows[-1])
    return np.array(rows)
