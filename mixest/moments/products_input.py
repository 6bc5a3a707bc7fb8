"""Checks of the arguments of `identify_product`."""

from typing import Any

import numpy as np

from mixest._input.parameters import is_integer, reject
from mixest._types import Ints
from mixest.moments.anchors import Anchors
from mixest.moments.products_views import MAX_WIDTH, Column, joint_width

_MAX_CATEGORIES = 1_000_000


def _as_array(name: str, value: Any, accepts: str) -> Ints:
    try:
        return np.asarray(value)
    except ValueError:
        reject(name, accepts, value)


def check_answers(answers: Any, n_categories: Any) -> tuple[Ints, list[int]]:
    """Return the answers, uncopied, and the number of categories of each column."""
    accepts = "a non-empty 2-D array of integer category codes, with -1 for missing"
    codes = _as_array("answers", answers, accepts)
    if codes.dtype == bool:
        codes = codes.view(np.int8)
    if codes.ndim != 2 or not codes.size or codes.dtype.kind not in "iu" or codes.min() < -1:
        reject("answers", accepts, answers)
    needed = [max(code + 1, 1) for code in codes.max(axis=0).tolist()]
    if max(needed) > _MAX_CATEGORIES:
        reject("answers", f"category codes below {_MAX_CATEGORIES:,}", max(needed) - 1)
    if n_categories is None:
        return codes, needed
    accepts = f"{len(needed)} integers, each above the largest code in its column of answers"
    sizes = _as_array("n_categories", n_categories, accepts)
    if (
        sizes.shape != (len(needed),)
        or sizes.dtype.kind not in "iu"
        or not ((needed <= sizes) & (sizes <= _MAX_CATEGORIES)).all()
    ):
        reject("n_categories", accepts, n_categories)
    return codes, sizes.tolist()


def check_anchors(anchors: Any, columns: dict[int, Column], variant: str) -> Anchors:
    accepts = "three non-empty, disjoint sequences of indices of columns that are not constant"
    try:
        sets = tuple(tuple(members) for members in anchors)
    except TypeError:
        reject("anchors", accepts, anchors)
    indices = [index for members in sets for index in members]
    if not (
        len(sets) == 3
        and all(sets)
        and all(is_integer(index) and index in columns for index in indices)
        and len(set(indices)) == len(indices)
    ):
        reject("anchors", accepts, anchors)
    if variant == "sequential" and len(sets[2]) > 1:
        reject("anchors", "two sets and then one column when variant='sequential'", anchors)
    if max(joint_width(columns, members) for members in sets) > MAX_WIDTH:
        reject("anchors", f"sets of at most {MAX_WIDTH} answer combinations each", anchors)
    return tuple(tuple(map(int, members)) for members in sets)
