"""What a mash model says about each row, labelled by row and condition."""

from dataclasses import dataclass, field
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np

from mixest._input.parameters import check_choice, check_number
from mixest._input.tables import locate
from mixest._types import Floats, Ints

_TABLES = ("mean", "sd", "lfsr", "lfdr", "prob_negative", "prob_positive")


@dataclass(frozen=True, repr=False, eq=False)
class Posterior:
    """Posterior summaries, each of shape (n_rows, n_conditions) unless noted.

    Attributes
    ----------
    mean, sd : ndarray
        The posterior mean and standard deviation of each effect.
    lfsr : ndarray
        The local false sign rate: the chance that the likelier sign is wrong, zero included.
    lfdr : ndarray
        The chance that the effect is exactly zero.
    prob_negative, prob_positive : ndarray
    log10_bayes_factor : ndarray of shape (n_rows,)
        For some effect against none.
    covariance : ndarray of shape (n_rows, n_conditions, n_conditions), or None
    draws : ndarray of shape (n_rows, n_conditions, n_draws), or None
    condition_names : list of str
    row_names : pandas.Index or None
        The index of `X`, if it has one.
    """

    mean: Floats
    sd: Floats
    lfsr: Floats
    lfdr: Floats
    prob_negative: Floats
    prob_positive: Floats
    log10_bayes_factor: Floats
    condition_names: list[str] = field(default_factory=list)
    row_names: Any = None
    covariance: Floats | None = None
    draws: Floats | None = None

    def __repr__(self) -> str:
        n_rows, n_conditions = self.mean.shape
        return (
            f"<Posterior of {n_rows:,} rows in {n_conditions} conditions; "
            f"{len(self.significant_rows()):,} rows with lfsr < 0.05>"
        )

    def to_frame(self, quantity: str = "mean", backend: str = "pandas") -> Any:
        """Return one of the summaries as a labelled "pandas" or "polars" data frame."""
        values = getattr(self, check_choice("quantity", quantity, _TABLES))
        library: Any = check_choice("backend", backend, ("pandas", "polars"))
        frame: Any = nw.from_numpy(values, self.condition_names, backend=library).to_native()
        if backend == "pandas" and self.row_names is not None:
            frame.index = self.row_names
        return frame

    def significant_rows(self, threshold: float = 0.05, conditions: Any = None) -> Ints:
        """Return the positions of rows with some lfsr below `threshold`, strongest first.

        `conditions` lists the names or positions to look at; by default, all.
        """
        threshold = check_number("threshold", threshold, 0, 1)
        lfsr = self.lfsr if conditions is None else self.lfsr[:, self._positions(conditions)]
        smallest = lfsr.min(axis=1)
        rows = np.flatnonzero(smallest < threshold)
        return rows[smallest[rows].argsort(kind="stable")]

    def n_significant_conditions(self, threshold: float = 0.05) -> Ints:
        """Return, for each row, how many conditions have an lfsr below `threshold`."""
        return (self.lfsr < check_number("threshold", threshold, 0, 1)).sum(axis=1)

    def sharing(
        self,
        factor: float = 0.5,
        threshold: float = 0.05,
        *,
        absolute: bool = False,
        from_draws: bool = False,
    ) -> Floats:
        """Return, for each pair of conditions, the share of effects that are alike in both.

        Parameters
        ----------
        factor : float, default=0.5
            Effects are alike when their ratio is between `factor` and its inverse. Zero
            compares signs only.
        threshold : float, default=0.05
            A pair is judged on the rows with an lfsr below this in either condition. With no
            such row, its share is NaN.
        absolute : bool, default=False
            Ignore signs.
        from_draws : bool, default=False
            Average over the posterior draws, which carries their uncertainty, in place of
            comparing the means.
        """
        factor = check_number("factor", factor, 0, 1)
        significant = self.lfsr < check_number("threshold", threshold, 0, 1)
        values = self.draws if from_draws else self.mean[..., None]
        if values is None:
            raise ValueError("from_draws needs draws: call posterior(X, n_draws=...).")
        rows = significant.any(axis=1)
        values, significant = values[rows], significant[rows]
        sizes = np.abs(values)
        signs = np.sign(sizes if absolute else values)
        shared = np.empty((significant.shape[1],) * 2)
        for first, line in enumerate(shared):
            size, judged = sizes[:, first, None], significant | significant[:, first, None]
            alike = (
                (signs * signs[:, first, None] > 0)
                & (sizes > factor * size)
                & (size > factor * sizes)
            )
            counts = judged.sum(axis=0)
            line[:] = (alike.mean(axis=2) * judged).sum(axis=0) / np.where(counts, counts, np.nan)
        return shared

    def _positions(self, conditions: Any) -> list[int]:
        listed = [conditions] if np.ndim(conditions) == 0 else list(conditions)
        return [
            locate("conditions", item, self.condition_names, self.mean.shape[1]) for item in listed
        ]
