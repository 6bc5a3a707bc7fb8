"""Tables of answers as integer codes, whatever their labels."""

import math
import re
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

import numpy as np

from mixest._input.parameters import reject
from mixest._input.tables import MISSING_MARKERS, Table, clean_value
from mixest._types import Bools, Ints
from mixest._warn import warn

MISSING = -1
UNSEEN = -2

_FEW_LABELS = 20
_MOST_LABELS = 1000
_WHOLE_NUMBER = re.compile(r"[+-]?(0|[1-9][0-9]*)(\.0+)?")
_FRACTION = re.compile(r"[+-]?(0|[1-9][0-9]*)\.[0-9]*[1-9]")


@dataclass(frozen=True)
class Answers:
    """One column: its distinct values, cleaned, and each row's position among them."""

    values: list[Any]
    positions: Ints

    def codes(self, categories: Sequence[Any], usable: Bools | None = None) -> Ints:
        """Each row's position in `categories`, or MISSING, or UNSEEN."""
        known = {label_key(label): code for code, label in enumerate(categories)}
        if usable is not None:
            ranks = usable.cumsum() - 1
            known = {key: int(ranks[code]) for key, code in known.items() if usable[code]}
        numeric = _all_numbers(categories)
        lookup = [
            MISSING
            if value is None or (numeric and _is_marker(value))
            else known.get(label_key(value), UNSEEN)
            for value in self.values
        ]
        return np.array(lookup, dtype=code_type(len(categories))).take(self.positions)

    def used_values(self, counted: Bools | None) -> list[Any]:
        """The values that rows with weight hold."""
        positions = self.positions if counted is None else self.positions[counted]
        if len(self.values) <= 8:
            used = [(positions == position).any() for position in range(len(self.values))]
        else:
            used = list(np.bincount(positions, minlength=len(self.values)) > 0)
        return [
            value for value, use in zip(self.values, used, strict=True) if use and value is not None
        ]


def code_type(n_categories: int) -> np.dtype:
    return np.min_scalar_type(-n_categories - 2)


def label_key(label: Any) -> Hashable:
    """What makes two labels the same: 1, 1.0 and "1" are, but "01" and "1.10" stay text."""
    if isinstance(label, str):
        if _WHOLE_NUMBER.fullmatch(label):
            return int(label.partition(".")[0])
        if _FRACTION.fullmatch(label):
            return float(label)
    return label


def read_answers(table: Table, position: int) -> Answers:
    column = table.column(position)
    if column.dtype.kind in "biuf" and (answers := _read_small_integers(column)):
        return answers
    if column.dtype.kind == "O":
        cells = column.tolist()
        try:
            index = {value: number for number, value in enumerate(dict.fromkeys(cells))}
        except TypeError as error:
            raise TypeError(
                f"Each cell of {table.describe(position)} is one label: "
                f"the argument must be a string or a number ({error})."
            ) from None
        distinct: Any = index
        positions = np.fromiter(map(index.__getitem__, cells), np.intp, len(cells))
    else:
        distinct, positions = np.unique(column, return_inverse=True)
    values = [clean_value(value) for value in distinct]
    if any(isinstance(value, float) and math.isinf(value) for value in values):
        raise ValueError(f"X holds inf in {table.describe(position)}, which is not a label.")
    return Answers(values, positions.astype(code_type(len(values))))


def _read_small_integers(column: np.ndarray) -> Answers | None:
    """The usual coding needs no sort: each value is its own position."""
    column = np.ascontiguousarray(column)
    low, high = np.fmin.reduce(column).item(), np.fmax.reduce(column).item()
    if not (high - low < 100 and abs(low) < 2**20):
        return None
    kind = type(low)
    values = [kind(value) for value in range(int(low), int(high) + 1)]
    if kind is not float:
        offsets = column.view(np.int8) if kind is bool else column
        return Answers(values, (offsets - int(low)).astype(np.int8, copy=False))
    offsets = np.fmin(column - int(low), len(values))
    positions = offsets.astype(np.int8)
    return Answers([*values, None], positions) if (positions == offsets).all() else None


def _is_marker(value: Any) -> bool:
    return isinstance(value, str) and value.casefold() in MISSING_MARKERS


def _all_numbers(labels: Sequence[Any]) -> bool:
    return all(isinstance(label_key(label), Real) for label in labels)


def _sort_key(label: Any) -> tuple[int, Any]:
    key = label_key(label)
    return (0, key) if isinstance(key, Real) else (1, str(key))


def find_categories(table: Table, position: int, used: list[Any], n_rows: float) -> list[Any]:
    """Return a column's labels in order, refusing a column that is no item."""
    where = table.describe(position)
    answers = [value for value in used if not _is_marker(value)]
    # Among numbers, "NA" is a missing value that the file's reader did not know.
    labels = answers if _all_numbers(answers) else used
    spellings = sorted(labels, key=lambda label: (not isinstance(label, str), str(label)))
    labels = sorted({label_key(label): label for label in spellings}.values(), key=_sort_key)
    _refuse_non_items(where, labels, n_rows)
    _warn_of_doubtful_labels(where, labels)
    order = {clean_value(level): rank for rank, level in enumerate(table.declared_order(position))}
    return sorted(labels, key=lambda label: order.get(label, 0))


def _refuse_non_items(where: str, labels: list[Any], n_rows: float) -> None:
    if len(labels) <= _FEW_LABELS:
        return
    if any(isinstance(key, float) and not key.is_integer() for key in map(label_key, labels)):
        looks = "continuous"
    elif len(labels) > min(n_rows / 2, _MOST_LABELS):
        looks = "like an identifier"
    else:
        return
    raise ValueError(
        f"In X, {where} has {len(labels):,} different values and looks {looks}. Drop or bin it; "
        "if these really are its answers, list them in categories={column: labels}."
    )


def _warn_of_doubtful_labels(where: str, labels: list[Any]) -> None:
    by_spelling: dict[Any, list[Any]] = {}
    for label in labels:
        text = " ".join(str(label).casefold().split())
        by_spelling.setdefault(label_key(text.lstrip("0") or "0"), []).append(label)
    doubts = [
        f"{alike} differ only in case, spacing or leading zeros, and count as different answers"
        for alike in by_spelling.values()
        if len(alike) > 1
    ]
    # "None" is a common real answer.
    doubts += [
        f"{label!r} counts as an answer, not as missing"
        for label in labels
        if _is_marker(label) and label.casefold() != "none"
    ]
    if doubts:
        advice = "Recode the column, or confirm its labels with categories={column: labels}."
        warn(f"In {where}, {'; '.join(doubts)}. {advice}")


def check_categories(categories: Any, table: Table) -> list[list[Any] | None]:
    """Return each column's declared labels, or None where they are to be found."""
    n_columns = table.shape[1]
    accepts = (
        f"'auto', a list of {n_columns} lists of distinct labels, "
        "or a dict from column names or positions to such lists"
    )
    if isinstance(categories, str) and categories == "auto":
        return [None] * n_columns
    if isinstance(categories, list | tuple | np.ndarray) and len(categories) == n_columns:
        categories = dict(zip(table.positions or range(n_columns), categories, strict=True))
    if not isinstance(categories, Mapping):
        reject("categories", accepts, categories)
    declared: list[list[Any] | None] = [None] * n_columns
    for column, given in categories.items():
        if isinstance(given, str | Mapping) or not np.iterable(given):
            reject("categories", accepts, categories)
        labels = [clean_value(label) for label in given]
        if None in labels or len(set(map(label_key, labels))) < len(labels):
            reject("categories", accepts, categories)
        declared[table.locate("categories", column)] = labels
    return declared


def as_label_array(labels: list[Any]) -> np.ndarray:
    """Labels of one numeric type keep it; anything else is an array of objects."""
    if {type(label) for label in labels} in ({bool}, {int}, {float}):
        return np.array(labels)
    return np.fromiter(labels, dtype=object, count=len(labels))
