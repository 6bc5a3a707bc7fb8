"""The three layouts of binomial data, as successes and trials."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from mixest._input.blocks import check_two_blocks, column_words
from mixest._input.counts import LARGEST_COUNT, check_counts
from mixest._input.parameters import check_integer
from mixest._input.tables import Table, read_numbers, refuse_cells
from mixest._types import Bools, Floats, Ints

type Trials = int | Literal["columns"] | None


_SUCCESS_WORDS = {"success", "successes", "hits", "heads", "events", "cases", "alt"}
_TRIAL_WORDS = {"trial", "trials", "n", "total", "totals", "depth", "attempts", "tosses", "size"}
_FAILURE_WORDS = {"failure", "failures", "misses", "tails", "ref"}
_OTHER_LAYOUTS = (
    "For counts of successes out of m trials pass n_trials=m; "
    "for [successes | trials] pass n_trials='columns'."
)


@dataclass(frozen=True)
class Tosses:
    """Counts of shape (n_rows, d). Zero trials means unobserved."""

    successes: Ints
    trials: Ints
    missing: Bools  # of the shape of X


def check_n_trials(n_trials: object) -> Trials:
    if n_trials is None:
        return None
    if isinstance(n_trials, str) and n_trials == "columns":
        return "columns"
    return check_integer("n_trials", n_trials, 1, LARGEST_COUNT, otherwise="None, 'columns'")


def read_tosses(table: Table, n_trials: Trials) -> Tosses:
    values = read_numbers(table)
    missing = np.isnan(values)
    values = np.where(missing, 0, values) if missing.any() else values
    check_counts(table, values, _OTHER_LAYOUTS if n_trials is None else "")
    if n_trials is None:
        rule = f"With n_trials=None, X holds single tosses: 0, 1 or missing. {_OTHER_LAYOUTS}"
        refuse_cells(table, values > 1, values, rule)
        successes, trials = values.sum(axis=1)[:, None], (~missing).sum(axis=1)[:, None]
    elif n_trials == "columns":
        successes, trials = _split(table, values, missing)
    else:
        rule = f"Successes cannot exceed n_trials={n_trials}."
        refuse_cells(table, values > n_trials, values, rule)
        successes, trials = values, n_trials * ~missing
    return Tosses(successes.astype(np.int64), trials.astype(np.int64), missing)


def _split(table: Table, values: Floats, missing: Bools) -> tuple[Floats, Floats]:
    advice = "If every row has the same number of trials, pass it as n_trials."
    width = check_two_blocks(table, "[successes | trials]", _SUCCESS_WORDS, _TRIAL_WORDS, advice)
    add_them = "If you have failures, trials = successes + failures."
    words = column_words(table)
    if words and all(own & _FAILURE_WORDS and not own & _TRIAL_WORDS for own in words[width:]):
        raise ValueError(
            f"X must hold [successes | trials], but {table.describe(width)} "
            f"is named like a count of failures. {add_them}"
        )
    successes, trials = values[:, :width], values[:, width:]
    rule = "Successes need their number of trials, which is missing."
    refuse_cells(table, missing[:, width:] & (successes > 0), successes, rule)
    rule = f"Successes cannot exceed trials in [successes | trials]. {add_them}"
    refuse_cells(table, successes > trials, successes, rule)
    return successes, trials * ~missing[:, :width]
