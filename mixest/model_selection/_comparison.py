"""One table of criteria across numbers of classes."""

from collections.abc import Iterable
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
from sklearn.base import clone

from mixest._display import ShownAsTable, TextTable, number
from mixest._estimators.discrete import DiscreteMixture
from mixest._estimators.free import MOST_COMPONENTS
from mixest._input.parameters import check_choice, check_integer, is_integer, make_generator, reject
from mixest._statistics.classes import relative_entropy, total_entropy
from mixest._types import Floats, Seed
from mixest.inference._evidence import Evidence, check_discrete, gather_evidence
from mixest.inference._replicates import quietly
from mixest.model_selection._nesting import fit_size

CRITERIA = ("aic", "bic", "sabic", "caic", "icl")
_AGREEMENT = 0.1
_DIGITS = {"entropy": 3, "smallest_class": 3, "held_out": 4, "held_out_se": 4}
_HEADINGS = {
    "n_components": "k",
    "log_likelihood": "log-lik",
    "n_parameters": "params",
    "smallest_class": "smallest",
    "n_agreeing": "agreed",
    "n_starts": "starts",
}


class Comparison(ShownAsTable, dict[str, np.ndarray]):
    """A dict of columns with one row per number of classes, as `cv_results_` is.

    The columns are "n_components", "log_likelihood", "n_parameters", "aic", "bic", "sabic",
    "caic", "icl", "entropy", "smallest_class", "n_agreeing" and "n_starts"; and with `cv`,
    "held_out" and "held_out_se", per row of data.

    Attributes
    ----------
    models : dict from int to fitted estimator
    """

    models: dict[int, Any]

    def best(self, criterion: str = "bic") -> int:
        """Return the number of classes that a criterion, or "held_out", prefers."""
        check_choice(
            "criterion", criterion, [name for name in (*CRITERIA, "held_out") if name in self]
        )
        losses = -self[criterion] if criterion == "held_out" else self[criterion]
        return int(self["n_components"][losses.argmin()])

    def at_edge(self, criterion: str = "bic") -> bool:
        """Return whether a number of classes outside the range might do better still."""
        best, sizes = self.best(criterion), self["n_components"]
        return bool(best == sizes[-1] or best == sizes[0] > 1)

    def to_frame(self, backend: str = "pandas") -> Any:
        """Return the table as a "pandas" or "polars" data frame."""
        library: Any = check_choice("backend", backend, ("pandas", "polars"))
        return nw.from_dict(dict(self), backend=library).to_native()

    def _table(self) -> TextTable:
        columns = [
            [number(value, _DIGITS.get(name, int(column.dtype.kind == "f"))) for value in column]
            for name, column in self.items()
        ]
        notes = [f"BIC prefers k = {self.best()}."]
        if self.at_edge():
            notes.append("That is at the edge of the range: try a wider one.")
        header = [_HEADINGS.get(name, name.upper() if name in CRITERIA else name) for name in self]
        return TextTable("Models compared", header, list(zip(*columns, strict=True)), notes)


def compare_n_components(
    estimator: Any,
    X: Any,
    n_components: Iterable[int],
    sample_weight: Any = None,
    *,
    cv: int | None = None,
    random_state: Seed = None,
) -> Comparison:
    """Fit each number of classes, and tabulate the criteria for choosing among them.

    Parameters
    ----------
    estimator : a discrete estimator
        Its other settings apply to every fit. For `FactorBinomialMixture`, factors are counted.
    X : array-like or data frame
    n_components : iterable of int
    sample_weight : array-like of shape (n_samples,), optional
    cv : int, optional
        Also cross-validate over this many folds. The counts of a frequency table are split
        among the folds, as its expanded rows would be.
    random_state : int, Generator or RandomState, optional
        For the folds. By default the estimator's own.

    Returns
    -------
    Comparison

    Examples
    --------
    >>> from mixest import ProductMixture
    >>> from mixest.datasets import load_carcinoma
    >>> table = compare_n_components(ProductMixture(), load_carcinoma().data, [1, 2, 3, 4])
    >>> table.best("bic")
    3
    """
    check_discrete(estimator)
    listed = list(n_components) if np.iterable(n_components) else []
    if not listed or not all(is_integer(size) and 1 <= size <= MOST_COMPONENTS for size in listed):
        accepts = f"a list of integers from 1 to {MOST_COMPONENTS:,}, such as range(1, 7)"
        reject("n_components", accepts, n_components)
    n_folds = None if cv is None else check_integer("cv", cv, 2, 1000, otherwise="None")
    rng = make_generator(estimator.random_state if random_state is None else random_state)

    models, rows, smaller, folds = {}, [], None, None
    for size in sorted(set(map(int, listed))):
        models[size] = smaller = fit_size(estimator, size, smaller, X, sample_weight)
        evidence = gather_evidence(smaller, X, sample_weight)
        rows.append({"n_components": size, **_criteria(smaller, evidence)})
        if n_folds is not None:
            folds = _split_counts(evidence.table.weights, n_folds, rng) if folds is None else folds
            rows[-1] |= quietly(_held_out, evidence, X, folds)
    comparison = Comparison({name: np.array([row[name] for row in rows]) for name in rows[0]})
    comparison.models = models
    return comparison


def _criteria(model: DiscreteMixture, evidence: Evidence) -> dict[str, Any]:
    weights, size, reached = evidence.table.weights, model.n_parameters_, model.start_objectives_
    n_rows, deviance = weights.sum(), -2 * model.log_likelihood_
    bic = deviance + size * np.log(n_rows)
    return {
        "log_likelihood": model.log_likelihood_,
        "n_parameters": size,
        "aic": deviance + 2 * size,
        "bic": bic,
        "sabic": deviance + size * np.log((n_rows + 2) / 24),
        "caic": bic + size,
        "icl": bic + 2 * total_entropy(evidence.posteriors, weights),
        "entropy": relative_entropy(evidence.posteriors, weights),
        "smallest_class": model.weights_.min(),
        "n_agreeing": int((reached >= reached.max() - _AGREEMENT).sum()),
        "n_starts": len(reached),
    }


def _split_counts(counts: Floats, n_folds: int, rng: np.random.Generator) -> Floats:
    """Return (n_folds, n_rows): each observation, and each fraction of one, falls in one fold."""
    whole = np.floor(counts)
    folds = rng.multinomial(whole.astype(np.int64), np.full(n_folds, 1 / n_folds)).T.astype(float)
    folds[rng.integers(n_folds, size=len(counts)), range(len(counts))] += counts - whole
    if not folds.any(axis=1).all():
        raise ValueError(f"cv must be smaller: with {n_folds} folds, one holds no row of X.")
    return folds


def _held_out(evidence: Evidence, X: Any, folds: Floats) -> dict[str, float]:
    scores = []
    for fold in folds:
        training = evidence.on_source_rows(np.maximum(evidence.table.weights - fold, 0))
        model = clone(evidence.model).fit(X, sample_weight=training)
        scores.append(model.score(X, sample_weight=evidence.on_source_rows(fold)))
    return {
        "held_out": float(np.average(scores, weights=folds.sum(axis=1))),
        "held_out_se": float(np.std(scores, ddof=1) / np.sqrt(len(scores))),
    }
