"""Whole tables of answers to codes of shape (n_items, n_rows), and back."""

from typing import Any

import numpy as np

from mixest._input.labels import (
    UNSEEN,
    as_label_array,
    check_categories,
    find_categories,
    label_key,
    read_answers,
)
from mixest._input.tables import Table
from mixest._types import Bools, Floats, Ints


def learn_answers(
    table: Table, categories: Any, weights: Floats
) -> tuple[list[np.ndarray], list[Bools], Ints]:
    """Return each column's labels, which of them are used, and the codes.

    Codes count the used labels only, and leave out the columns that nobody answered.
    """
    counted = None if weights.all() else weights > 0
    n_rows = float(np.maximum(weights, weights > 0).sum())
    all_labels, all_used, codes = [], [], []
    for position, labels in enumerate(check_categories(categories, table)):
        answers = read_answers(table, position)
        values = answers.used_values(counted)
        if labels is None:
            labels = find_categories(table, position, values, n_rows)
        keys = set(map(label_key, values))
        used = np.array([label_key(label) in keys for label in labels], dtype=bool)
        column = answers.codes(labels, used)
        unlisted = column == UNSEEN if counted is None else (column == UNSEEN) & counted
        if unlisted.any():
            row = unlisted.argmax()
            raise ValueError(
                f"Row {row} of {table.describe(position)} holds "
                f"{answers.values[answers.positions[row]]!r}, which categories does not list."
            )
        all_labels.append(as_label_array(labels))
        all_used.append(used)
        if used.any():
            codes.append(column)
    return all_labels, all_used, np.array(codes)


def encode_answers(table: Table, categories: list[np.ndarray], used: list[Bools]) -> Ints:
    return np.array(
        [
            read_answers(table, position).codes(labels.tolist(), used[position])
            for position, labels in enumerate(categories)
        ]
    )


def decode_answers(codes: Ints, categories: list[np.ndarray]) -> np.ndarray:
    """Return (n_rows, n_items) labels: numbers with NaN if all are numeric, or else objects."""
    kinds = {labels.dtype.kind for labels in categories if len(labels)}
    if len(kinds) == 1 and codes.min() >= 0:
        return np.column_stack([labels[row] for labels, row in zip(categories, codes, strict=True)])
    blank = np.array([np.nan if kinds <= {"i", "f"} else None])
    return np.column_stack(
        [np.append(labels, blank)[row] for labels, row in zip(categories, codes, strict=True)]
    )
