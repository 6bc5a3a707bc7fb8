"""A discrete model's estimates as one labelled array."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

import numpy as np

from mixest._display import TextTable, number
from mixest._types import Bools, Floats


@dataclass(frozen=True)
class Estimates:
    """`values` has a row per class: its weight, its probabilities, then any coefficients."""

    values: Floats
    labels: Sequence[str]
    shown_columns: Sequence[int]
    to_units: Floats = field(
        default_factory=lambda: np.zeros((0, 0))
    )  # from standardised coefficients
    unused: Sequence[int] = ()  # columns of labels that nobody gave
    by_class: bool = True

    @property
    def modelled(self) -> Bools:
        return ~np.isin(range(self.values.shape[1]), self.unused)

    @property
    def is_coefficient(self) -> Bools:
        return np.arange(self.values.shape[1])[::-1] < len(self.to_units)

    def shown(self, value: float, column: int) -> str:
        """Slopes are shown as odds ratios."""
        if column > self.values.shape[1] - len(self.to_units):
            return number(np.exp(value) if value < 700 else np.inf)
        return number(value)

    def table(
        self, title: str, notes: Sequence[str], cell: Callable[[int, int], str] | None = None
    ) -> TextTable:
        cell = cell or (lambda row, column: self.shown(self.values[row, column], column))
        classes = range(len(self.values))
        rows = [
            [self.labels[column], *(cell(row, column) for row in classes)]
            for column in self.shown_columns
        ]
        names = [f"class {row}" for row in classes] if self.by_class else ["estimate"]
        return TextTable(title, ["", *names], rows, notes)
