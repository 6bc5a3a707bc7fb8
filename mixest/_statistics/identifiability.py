"""Identifiability reports for the discrete mixtures, from their fitted arrays."""

from typing import Any

import numpy as np

from mixest._input.parameters import (
    check_floats,
    check_integer,
    check_probabilities,
    reject,
)
from mixest._statistics.identifiability_factors import factor_identifiability
from mixest._statistics.identifiability_model import TIE, ItemModel
from mixest._statistics.identifiability_report import IdentifiabilityReport, Verdict
from mixest._statistics.identifiability_verdict import make_report
from mixest._types import Floats, Ints

__all__ = [
    "IdentifiabilityReport",
    "binomial_identifiability",
    "factor_identifiability",
    "multinomial_identifiability",
    "product_identifiability",
]


def _check_weights(weights: Any) -> Floats:
    size = check_floats("weights", weights, "one probability per component").size
    return check_probabilities("weights", weights, (max(size, 1),), sum_to_one=True)


def _check_rows(probabilities: Any, n_components: int, *, sum_to_one: bool) -> Floats:
    array = check_floats("probabilities", probabilities, "finite, with one row per component")
    shape = n_components, max(array.shape[-1], 1) if array.ndim else 1
    return check_probabilities("probabilities", array, shape, sum_to_one=sum_to_one)


def _check_draws(name: str, value: Any, n_items: int, accepts: str) -> Ints:
    accepts = f"an array of shape (n_patterns, {n_items}) of {accepts}"
    try:
        draws = np.asarray(value)
    except ValueError:
        reject(name, accepts, value)
    if draws.ndim != 2 or draws.shape[1] != n_items or not draws.size:
        reject(name, accepts, value)
    if draws.dtype == bool:
        return draws.view(np.uint8)
    counts = check_floats(name, draws, accepts)
    if counts.min() < 0 or counts.max() >= 2**63 or (counts % 1).any():
        reject(name, accepts, value)
    return counts.astype(np.int64)


def _enough_trials(n_components: int, most: int, unit: str) -> Verdict:
    needed = 2 * n_components - 1
    reason = (
        f"The longest row has {most:,} {unit}, and {n_components} distinct components need "
        f"2k - 1 = {needed}."
    )
    return "identifiable" if most >= needed else "not identifiable", "trial count", reason


def binomial_identifiability(
    weights: Any, probabilities: Any, trials: Any
) -> IdentifiabilityReport:
    """Report on a mixture of products of binomials.

    Parameters
    ----------
    weights : array-like of shape (n_components,)
    probabilities : array-like of shape (n_components, n_features)
    trials : array-like of int of shape (n_patterns, n_features)
        The distinct rows of trial counts. Zero means unobserved.

    Returns
    -------
    IdentifiabilityReport

    Examples
    --------
    >>> binomial_identifiability([0.3, 0.7], [[0.2], [0.6]], [[3]])
    Identifiable (trial count)
      The longest row has 3 trials, and 2 distinct components need 2k - 1 = 3.
      separation               0.4
      smallest weight          0.3
      smallest singular value  0.771
    """
    weights = _check_weights(weights)
    rates = _check_rows(probabilities, len(weights), sum_to_one=False).T
    draws = _check_draws("trials", trials, len(rates), "non-negative integers")
    most = draws.max(axis=0)
    # Enough trials tell apart rates that are much closer than the usual tolerance.
    ordered = np.sort(rates, axis=1)
    resolved = np.diff(np.arcsin(np.sqrt(ordered)), axis=1) * np.sqrt(most)[:, None] > 0.5
    tolerances = np.where(resolved, np.diff(ordered, axis=1) / 2, TIE).min(axis=1, initial=TIE)
    items = [np.column_stack([rate, 1 - rate]) for rate in rates]
    names = [f"feature {index}" for index in range(len(items))]
    verdict = _enough_trials(len(weights), int(most[0]), "trials") if len(items) == 1 else None
    return make_report(ItemModel(weights, items, draws, names, tolerances), verdict)


def product_identifiability(
    weights: Any, probabilities: Any, observed: Any = None, item_names: Any = None
) -> IdentifiabilityReport:
    """Report on a latent class model.

    Parameters
    ----------
    weights : array-like of shape (n_components,)
    probabilities : list of array-like of shape (n_components, n_categories)
        One array per item.
    observed : array-like of bool of shape (n_patterns, n_items), optional
        The distinct sets of items that are answered together. By default, all of them are.
    item_names : sequence of length n_items, optional
        How the report refers to the items.

    Returns
    -------
    IdentifiabilityReport

    Examples
    --------
    >>> item = [[0.2, 0.8], [0.7, 0.3]]
    >>> [product_identifiability([0.4, 0.6], [item] * d).status for d in (2, 3)]
    ['not identifiable', 'identifiable']
    """
    weights = _check_weights(weights)
    tables = list(probabilities) if np.iterable(probabilities) else []
    if not tables:
        reject("probabilities", "a list of one array per item", probabilities)
    items = [_check_rows(table, len(weights), sum_to_one=True) for table in tables]
    if observed is None:
        observed = np.ones((1, len(items)), dtype=bool)
    draws = _check_draws("observed", observed, len(items), "booleans")
    if draws.max() > 1:
        reject("observed", "an array of booleans", observed)
    if item_names is None:
        item_names = [f"item {index}" for index in range(len(items))]
    names = list(map(str, item_names)) if np.iterable(item_names) else []
    if len(names) != len(items):
        reject("item_names", f"{len(items)} names, one per item", item_names)
    return make_report(ItemModel(weights, items, draws, names, np.full(len(items), TIE)))


def multinomial_identifiability(
    weights: Any, probabilities: Any, longest_document: int
) -> IdentifiabilityReport:
    """Report on a pure topic model.

    Parameters
    ----------
    weights : array-like of shape (n_components,)
    probabilities : array-like of shape (n_components, n_words)
    longest_document : int
        The most words in any document.

    Returns
    -------
    IdentifiabilityReport

    Examples
    --------
    >>> topics = [[0.6, 0.2, 0.2], [0.2, 0.6, 0.2], [0.2, 0.2, 0.6]]
    >>> multinomial_identifiability([0.2, 0.3, 0.5], topics, 3).status
    'identifiable'
    """
    weights = _check_weights(weights)
    topics = _check_rows(probabilities, len(weights), sum_to_one=True)
    length = check_integer("longest_document", longest_document, 0, 2**62)
    verdict = None
    if length >= 2 * len(weights) - 1 or topics.shape[1] == 2:
        verdict = _enough_trials(len(weights), length, "words")
    model = ItemModel(weights, [topics], np.array([[length]]), ["words"], np.array([TIE]))
    return make_report(model, verdict)
