"""Whole tables of answers in coded form, and back.

Coded answers are an integer array of shape (n_items, n_rows). Codes count only the labels that
training rows used, and leave out the items that nobody answered. A sparse table of zeros and
ones stays as it is.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from mixest._input.covariates import read_covariates
from mixest._input.labels import (
    UNSEEN,
    as_label_array,
    check_categories,
    code_type,
    find_categories,
    label_key,
    read_answers,
)
from mixest._input.rows import merge_rows, sparse_row_keys
from mixest._input.tables import Table, refuse_cells
from mixest._input.weights import refuse_empty
from mixest._types import Bools, Floats, Ints


@dataclass(frozen=True)
class Survey:
    """The distinct rows that hold an answer, and what was learned about the labels."""

    categories: list[np.ndarray]
    used: list[Bools]
    answers: Any
    covariates: Floats | None
    weights: Floats


def item_sizes(used: list[Bools]) -> Ints:
    sizes = np.array([np.count_nonzero(mask) for mask in used])
    return sizes[sizes > 0]


def learn_survey(
    items: Table, covariates: Table | None, categories: Any, weights: Floats
) -> Survey:
    declared = check_categories(categories, items)
    if items.is_sparse:
        return _learn_sparse(items, declared, weights)
    labels, used, codes = _learn_codes(items, declared, weights)
    refuse_empty(len(codes))
    answered = codes.max(axis=0) >= 0
    if not answered.all():
        weights = weights * answered
    values = None if covariates is None else read_covariates(covariates, weights > 0)
    rows, totals = merge_rows([*codes, *([] if values is None else values)], weights)
    return Survey(
        labels, used, codes.take(rows, axis=1), None if values is None else values[:, rows], totals
    )


def _learn_codes(
    table: Table, declared: list[list[Any] | None], weights: Floats
) -> tuple[list[np.ndarray], list[Bools], Ints]:
    counted = None if weights.all() else weights > 0
    n_rows = float(np.maximum(weights, weights > 0).sum())
    all_labels, all_used = [], []
    codes: Ints = np.empty(table.shape[::-1], dtype=np.int8)
    n_answered = 0
    for position, labels in enumerate(declared):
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
            value = answers.values[answers.positions[row]]
            raise _unlisted(f"Row {row} of {table.describe(position)}", value)
        all_labels.append(as_label_array(labels))
        all_used.append(used)
        codes = codes.astype(np.promote_types(codes.dtype, column.dtype), copy=False)
        codes[n_answered] = column
        n_answered += bool(used.any())
    return all_labels, all_used, codes[:n_answered]


def _unlisted(where: str, value: Any) -> ValueError:
    return ValueError(f"{where} holds {value!r}, which categories does not list.")


def _binary(table: Table) -> Any:
    rule = "A sparse X must hold only zeros and ones; pass other answers as a dense table."
    refuse_cells(table, table.source.data != 1, table.source, rule)
    return table.source


def _learn_sparse(table: Table, declared: list[list[Any] | None], weights: Floats) -> Survey:
    ones = _binary(table)
    rows, totals = merge_rows(sparse_row_keys(ones), weights)
    ones = ones[rows]
    labels, used = [], []
    for position, count in enumerate(np.bincount(ones.indices, minlength=table.shape[1])):
        held = [0] * bool(count < len(rows)) + [1] * bool(count)
        listed = declared[position] or held
        keys = list(map(label_key, listed))
        for value in set(held).difference(keys):
            raise _unlisted(f"In X, {table.describe(position)}", value)
        labels.append(as_label_array(listed))
        used.append(np.array([key in held for key in keys]))
    return Survey(labels, used, ones, None, totals)


def binary_codes(categories: list[np.ndarray], used: list[Bools]) -> Ints:
    """Return the codes of 0 and of 1 in each column, as (2, n_columns)."""
    codes = np.full((2, len(categories)), UNSEEN)
    for position, (labels, mask) in enumerate(zip(categories, used, strict=True)):
        for code, key in enumerate(map(label_key, labels[mask].tolist())):
            if key in (0, 1):
                codes[int(key == 1), position] = code
    return codes


def encode_survey(
    table: Table, categories: list[np.ndarray], used: list[Bools]
) -> tuple[Any, Ints, Bools]:
    """Return coded answers, each row's number of unseen labels, and whether it has any answer."""
    n_rows = table.shape[0]
    if table.is_sparse:
        ones = _binary(table)
        zero_unseen, one_unseen = 1 * (binary_codes(categories, used) == UNSEEN)
        return ones, zero_unseen.sum() + ones @ (one_unseen - zero_unseen), np.ones(n_rows, bool)
    sizes = item_sizes(used)
    codes = np.empty((len(sizes), n_rows), dtype=code_type(int(sizes.max())))
    n_unseen, slots = np.zeros(n_rows, dtype=np.int32), iter(codes)
    for position, (labels, mask) in enumerate(zip(categories, used, strict=True)):
        column = read_answers(table, position).codes(labels.tolist(), mask)
        if column.min() == UNSEEN:
            n_unseen += column == UNSEEN
        if mask.any():
            next(slots)[:] = column
    return codes, n_unseen, (n_unseen > 0) | (codes.max(axis=0) >= 0)


def decode_answers(codes: Ints, categories: list[np.ndarray]) -> np.ndarray:
    """Return (n_rows, n_items) labels: numbers with NaN if all are numeric, or else objects."""
    kinds = {labels.dtype.kind for labels in categories if len(labels)}
    if len(kinds) == 1 and codes.min() >= 0:
        return np.column_stack([labels[row] for labels, row in zip(categories, codes, strict=True)])
    blank = np.array([np.nan if kinds <= {"i", "f"} else None])
    return np.column_stack(
        [np.append(labels, blank)[row] for labels, row in zip(categories, codes, strict=True)]
    )
