"""Arrays, lists and data frames as named columns, and what one cell's value means."""

import math
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from scipy import sparse
from sklearn.utils import check_array

from mixest._input.parameters import is_integer
from mixest._types import Floats

# What R, spreadsheets, Stata and databases write for a missing number.
MISSING_MARKERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})


@dataclass(frozen=True)
class Table:
    """A user's `X`, read without copying or changing it."""

    source: Any  # a narwhals frame or a 2-D array
    names: list[str] | None

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def row_names(self) -> Any:
        return None if self.names is None else nw.maybe_get_index(self.source)

    def describe(self, position: int) -> str:
        """Name a column for a message."""
        return f"column {self.names[position]!r}" if self.names else f"column {position}"

    def column(self, position: int) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return self.source[:, position]
        series = self.source[:, position]
        if series.dtype == nw.Boolean and series.null_count():
            return np.array(series.to_list(), dtype=object)
        return series.to_numpy()

    def declared_order(self, position: int) -> list[Any]:
        """The levels of an ordered categorical column, or nothing."""
        if isinstance(self.source, np.ndarray):
            return []
        dtype = self.source[:, position].dtype
        return list(dtype.categories) if isinstance(dtype, nw.Enum) else []

    def __iter__(self) -> Iterator[np.ndarray]:
        return map(self.column, range(self.shape[1]))


def locate(parameter: str, column: object, names: list[str] | None, n_columns: int) -> int:
    """Return the position of a column that a parameter gives by name or by position."""
    if names and isinstance(column, str) and column in names:
        return names.index(column)
    if not (is_integer(column) and 0 <= column < n_columns):
        raise ValueError(
            f"{parameter} must give columns by name or by position, from 0 to {n_columns - 1}; "
            f"there is no column {column!r}."
        )
    return int(column)


def read_table(X: Any) -> Table:
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        if 0 in frame.shape:
            raise ValueError(f"X must have at least one row and one column; got {frame.shape}.")
        return Table(frame, [str(name) for name in frame.columns])
    if sparse.issparse(X):
        raise TypeError("Sparse X is not supported here; pass X.toarray().")
    if isinstance(X, np.ma.MaskedArray):
        X = np.where(np.ma.getmaskarray(X), None, X.data)
    elif isinstance(X, list | tuple) and np.asarray(X).dtype.kind in "US":
        # NumPy would turn the numbers and NaNs of a mixed list into text.
        X = np.array(X, dtype=object)
    return Table(check_array(X, dtype=None, ensure_all_finite=False, input_name="X"), None)


def clean_value(value: Any) -> Any:
    """Return a cell as a plain Python value: None when it is missing or blank."""
    if isinstance(value, np.generic) and not isinstance(value, np.datetime64 | np.timedelta64):
        value = value.item()
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, str):
        return unicodedata.normalize("NFC", value).strip() or None
    # NaN and NaT differ from themselves, and pandas' NA will not say.
    is_itself = value == value
    return value if is_itself is True or is_itself is np.True_ else None


def read_numbers(table: Table) -> Floats:
    """Return the table as floats, with NaN for missing cells. It may share memory with `X`."""
    if isinstance(table.source, np.ndarray) and table.source.dtype.kind in "biuf":
        return np.asarray(table.source, dtype=np.float64)
    numbers = np.empty(table.shape, order="F")
    for position, column in enumerate(table):
        if column.dtype.kind in "biuf":
            numbers[:, position] = column
        else:
            where = table.describe(position)
            numbers[:, position] = [_as_number(cell, row, where) for row, cell in enumerate(column)]
    return numbers


def _as_number(cell: Any, row: int, where: str) -> float:
    value = clean_value(cell)
    if value is None or (isinstance(value, str) and value.casefold() in MISSING_MARKERS):
        return math.nan
    try:
        return float(value)
    except (TypeError, ValueError) as error:
        message = f"Row {row} of {where} holds {value!r}, which is not a number ({error})."
        raise type(error)(message) from None


def refuse_cells(
    table: Table, invalid: np.ndarray, values: np.ndarray, rule: str, first_column: int = 0
) -> None:
    """Raise an error naming the first invalid cell, if any, and the rule that it breaks."""
    if invalid.any():
        row, position = np.unravel_index(invalid.argmax(), invalid.shape)
        where = table.describe(first_column + int(position))
        raise ValueError(f"{rule} Row {row} of {where} holds {values[row, position]:.10g}.")
