"""The moment equations of the factor model, and their solution.

Write a factor's two values as c (1 + d) and c (1 - d), and call x = d^2 its contrast. Then
mu_n / mu_1^n is the product over factors of f_n(x) = ((1 + d)^n + (1 - d)^n) / 2. That polynomial
splits as the product of 1 + a x over a = cot^2((2j - 1) pi / 2n), j = 1..n // 2.
"""

import numpy as np
from scipy.optimize import least_squares

from mixest._types import Floats

_MAX_NEWTON_STEPS = 50


class ContrastEquations:
    """The map from l contrasts to log(mu_n / mu_1^n) for n = 2..l+1."""

    def __init__(self, n_factors: int) -> None:
        self.orders = np.arange(2, n_factors + 2)
        n, j = np.array([(n, j) for n in self.orders for j in range(1, n // 2 + 1)]).T
        self._slopes = np.tan((2 * j - 1) * np.pi / (2 * n))[:, None] ** -2
        self._sum_by_order = (self.orders[:, None] == n).astype(float)

    def evaluate(self, contrasts: Floats) -> Floats:
        return self._sum_by_order @ np.log1p(self._slopes * contrasts).sum(axis=1)

    def jacobian(self, contrasts: Floats) -> Floats:
        return self._sum_by_order @ (self._slopes / (1 + self._slopes * contrasts))

    def solve(self, target: Floats) -> Floats:
        """Return contrasts in [0, 1] that map to `target`, or failing that come nearest."""
        # Starting values are distinct, since a descent would keep equal ones equal.
        spread = ((np.arange(len(target)) + 0.5) / len(target)) ** 2
        start = spread * min(np.expm1(target[0] / len(target)) / spread.mean(), 1)
        root = np.clip(self._complex_root(target, start).real, 0, 1)
        if np.abs(self.evaluate(root) - target).max() < 1e-12:
            return root
        # The n-th equation, and its noise, grow like the number of pairs among n tosses.
        sizes = self.orders * (self.orders - 1) / 2
        fits = [
            least_squares(
                lambda contrasts: (self.evaluate(contrasts) - target) / sizes,
                point,
                lambda contrasts: self.jacobian(contrasts) / sizes[:, None],
                bounds=(0, 1),
                xtol=1e-14,
                gtol=1e-15,
                max_nfev=100,
            )
            for point in (root, start)
        ]
        return min(fits, key=lambda fit: fit.cost).x

    def _complex_root(self, target: Floats, start: Floats) -> Floats:
        """Run Newton's method on the coefficients of the polynomial whose roots are the contrasts.

        In the contrasts themselves the Jacobian is singular wherever two are equal, and descent
        crawls. The product of 1 + a x over contrasts is linear in these coefficients.
        """
        powers = (-self._slopes) ** np.arange(1, len(target) + 1)
        coefficients = np.poly(start)[1:]
        for _ in range(_MAX_NEWTON_STEPS):
            excess = powers @ coefficients
            misfit = self._sum_by_order @ np.log1p(excess) - target
            if np.abs(misfit).max() <= 1e-15 * target.max():
                break
            relative = powers / (1 + excess[:, None])
            jacobian = self._sum_by_order @ relative
            scale = np.linalg.norm(jacobian, axis=0)
            step = np.linalg.lstsq(jacobian / scale, -misfit)[0] / scale
            # No product may more than halve, which keeps its logarithm defined...
            coefficients = coefficients + step / max(1, 2 * np.abs(relative @ step).max())
            # ...until one has all but vanished, which no valid model allows.
            if (powers @ coefficients).min() < -0.999:
                break
        return np.roots(np.append(1, coefficients))
