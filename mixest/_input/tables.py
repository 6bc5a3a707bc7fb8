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
from mixest._types import Bools, Floats

# What R, spreadsheets, Stata and databases write for a missing number.
MISSING_MARKERS = frozenset({"na", "n/a", "#n/a", "<na>", "nan", "null", "none", "."})


@dataclass(frozen=True)
class Table:
    """A user's `X`, read without copying or changing it."""

    source: Any  # a narwhals frame, a 2-D array or a CSR array
    names: list[str] | None
    positions: list[int] | None = None  # in X, if this is a selection of its columns

    @property
    def is_sparse(self) -> bool:
        return sparse.issparse(self.source)

    @property
    def is_numeric_array(self) -> bool:
        return isinstance(self.source, np.ndarray) and self.source.dtype.kind in "biuf"

    def select(self, positions: list[int]) -> Table:
        names = self.names and [self.names[position] for position in positions]
        return Table(self.source[:, positions], names, positions)

    @property
    def shape(self) -> tuple[int, int]:
        return self.source.shape

    @property
    def row_names(self) -> Any:
        return None if self.names is None else nw.maybe_get_index(self.source)

    @property
    def labels(self) -> list[str]:
        """The columns' names, or scikit-learn's stand-ins for them."""
        return self.names or [f"x{position}" for position in self.positions or range(self.shape[1])]

    def locate(self, parameter: str, column: object) -> int:
        """Find a column given by name, or by its position in the whole of X."""
        if self.positions and is_integer(column):
            column = self.positions.index(column) if column in self.positions else f"{column}"
        return locate(parameter, column, self.names, self.shape[1])

    def describe(self, position: int) -> str:
        """Name a column for a message."""
        if self.names:
            return f"column {self.names[position]!r}"
        return f"column {self.positions[position] if self.positions else position}"

    def column(self, position: int) -> np.ndarray:
        if isinstance(self.source, np.ndarray):
            return self.source[:, position]
        if self.is_sparse:
            return self.source[:, [position]].toarray().ravel()
        series = self.source[:, position]
        if series.dtype == nw.Boolean and series.null_count():
            return np.array(series.to_list(), dtype=object)
        return series.to_numpy()

    def declared_order(self, position: int) -> list[Any]:
        """The levels of an ordered categorical column, or nothing."""
        if self.names is None:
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


def read_table(X: Any, *, allow_sparse: bool = False) -> Table:
    if nw.dependencies.is_into_dataframe(X):
        frame = nw.from_native(X, eager_only=True)
        if 0 in frame.shape:
            raise ValueError(f"X must have at least one row and one column; got {frame.shape}.")
        return Table(frame, [str(name) for name in frame.columns])
    if sparse.issparse(X):
        if not allow_sparse:
            raise TypeError("A sparse X is not supported here; pass X.toarray().")
        X = check_array(
            X, "csr", dtype=np.float64, copy=True, ensure_all_finite=False, input_name="X"
        )
        X.sum_duplicates()
        X.eliminate_zeros()
        return Table(sparse.csr_array(X), None)
    if isinstance(X, np.ma.MaskedArray):
        X = np.array(X.tolist(), dtype=object)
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
    if table.is_numeric_array:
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
    table: Table, invalid: Bools, values: Any, rule: str, first_column: int = 0
) -> None:
    """Raise an error naming the first invalid cell, if any, and the rule that it breaks.

    For sparse `values`, `invalid` marks the stored entries.
    """
    if not invalid.any():
        return
    first = invalid.argmax()
    if sparse.issparse(values):
        row, position = values.indptr.searchsorted(first, "right") - 1, values.indices[first]
    else:
        row, position = np.unravel_index(first, invalid.shape)
    where = table.describe(first_column + int(position))
    value = f"{values[row, position]:.10g}".replace("nan", "NaN")
    raise ValueError(f"{rule} Row {row} of {where} holds {value}.")
