"""The order of the tests: sure failures, then proofs, then the Jacobian."""

import numpy as np

from mixest._statistics import identifiability_jacobian as jacobian
from mixest._statistics.identifiability_model import TIE, ItemModel
from mixest._statistics.identifiability_proofs import list_draws, prove, span, unreached_items
from mixest._statistics.identifiability_report import IdentifiabilityReport, Verdict

# An empty component keeps a little weight in a fit.
EMPTY = 1e-6
_PATTERNS_TO_PROVE = 8


def make_report(model: ItemModel, by_trial_count: Verdict | None = None) -> IdentifiabilityReport:
    """`by_trial_count` settles the matter if the components are non-empty and distinct."""
    verdict = (
        _degeneracy(model)
        or by_trial_count
        or _too_few_cells(model)
        or _proof(model)
        or _dependent_components(model)
        or _jacobian_rank(model)
    )
    return IdentifiabilityReport(
        *verdict, model.separation(), float(model.weights.min()), model.smallest_singular_value()
    )


def _degeneracy(model: ItemModel) -> Verdict | None:
    varies = np.array([item.shape[1] > 1 for item in model.items])
    unseen = np.flatnonzero(varies & ~model.draws.any(axis=0)).tolist()
    if unseen:
        return "not identifiable", "unobserved item", f"No row observes {model.name(unseen)}."
    if model.n_components == 1:
        return "identifiable", "one component", "Each probability is an observable frequency."
    if model.weights.min() <= EMPTY:
        reason = (
            f"Component {model.weights.argmin()} has no weight, so any probabilities for it give "
            "the same distribution. Fit fewer components."
        )
        return "not identifiable", "empty component", reason
    distinct = np.eye(model.n_components, dtype=bool)
    for index in range(len(model.items)):
        distinct |= model.differs(index)
    if not distinct.all():
        first, second = np.argwhere(~distinct)[0]
        reason = (
            f"Components {first} and {second} are identical, so only the sum of their weights is "
            "determined. Fit fewer components."
        )
        return "not identifiable", "duplicate components", reason
    return None


def _too_few_cells(model: ItemModel) -> Verdict | None:
    patterns, complete = model.largest_patterns
    free = 0
    for pattern in patterns:
        free += model.n_cells(pattern) - 1
        if free >= model.n_parameters:
            return None
    if not complete:
        return None
    reason = (
        f"The model has at least {model.n_parameters} parameters, but its distribution has at "
        f"most {free} free cells."
    )
    return "not identifiable", "parameter count", reason


def _proof(model: ItemModel) -> Verdict | None:
    for pattern in model.largest_patterns[0][:_PATTERNS_TO_PROVE]:
        found = prove(model, list_draws(pattern))
        if found and not unreached_items(model, pattern):
            return "identifiable", *found
    return None


def _dependent_components(model: ItemModel) -> Verdict | None:
    """Even if all items were seen together, dependent components could trade weight."""
    rank = span(model, list_draws(model.enough_draws.max(axis=0)))[0].shape[1]
    if rank == model.n_components:
        return None
    reason = (
        f"The Hadamard extension has rank {rank}, below the {model.n_components} components, so "
        "other weights give the same distribution."
    )
    return "not identifiable", "Hadamard rank", reason


def _jacobian_rank(model: ItemModel) -> Verdict:
    unproved = "No condition for global identifiability was met"
    if model.n_parameters > jacobian.MAX_PARAMETERS:
        reason = (
            f"{unproved}, and the Jacobian is examined only up to {jacobian.MAX_PARAMETERS} "
            f"parameters. This model has {model.n_parameters:,}."
        )
        return "undetermined", "too many parameters", reason
    probes, complete = jacobian.choose_probes(model)
    if jacobian.fitted_singular_value(model, probes) > TIE / 10:
        reason = f"{unproved}, but the Jacobian has full rank at the fit."
        return "locally identifiable", "Jacobian rank", reason
    deficit = jacobian.generic_rank_deficit(model, probes) if complete else 0
    if deficit:
        reason = (
            f"At random parameters the Jacobian falls {deficit} short of full rank, so a continuum "
            "of parameters shares each distribution."
        )
        return "not identifiable", "Jacobian rank", reason
    reason = (
        f"{unproved}, and the Jacobian is numerically singular at the fit. That alone does not "
        "rule identifiability out, but standard errors are unreliable."
    )
    return "undetermined", "Jacobian rank", reason
