"""Latent class analysis."""

import math
from typing import Any

import numpy as np
from sklearn.utils import Tags

from mixest._estimators.discrete import DiscreteMixture, Rows, warn_not_identifiable
from mixest._families.product import answer_table, draw_answers
from mixest._input.labels import MISSING, UNSEEN
from mixest._input.parameters import check_probabilities, reject
from mixest._input.rows import merge_rows
from mixest._input.survey import decode_answers, encode_answers, learn_answers
from mixest._input.tables import Table
from mixest._input.weights import refuse_empty
from mixest._starts.random import central_starts, uniform_starts
from mixest._starts.search import Kind
from mixest._starts.spectral import spectral_starts
from mixest._types import Bools, Floats, Ints, Seed
lazy from mixest.moments.products import identify_product

_KINDS = [
    Kind("spectral", spectral_starts, pooled=True),
    Kind("merged", central_starts, pooled=True),
    Kind("random", uniform_starts, per_round=4),
]


class ProductMixture(DiscreteMixture):
    """Latent class analysis: a mixture in which items are independent within each class.

    `X` has one column per item. Any value is a label; NaN, None and blank text are
    unanswered, and are summed out.

    Parameters
    ----------
    n_components : int, default=2
        The number of classes, up to 1,000.
    categories : "auto", list of lists or dict, default="auto"
        Each item's labels, in order. A dict gives them for some columns, by name or position.
    method : {"em", "hadamard"}, default="em"
        Maximum likelihood, or Gordon's (2023) moment estimate with no likelihood polish.
    smoothing : float, default=1e-3
        A pseudo-count for each class and answer. Zero is exact maximum likelihood.
    init : {"auto", "spectral", "merged", "random", "hadamard"}, default="auto"
        The kind of start. "auto" mixes the first three.
    n_init : int or "auto", default="auto"
        The number of starts. "auto" goes on until they agree or stop improving.
    weights_init : array-like of shape (n_components,), optional
    probabilities_init : list of arrays shaped like `probabilities_`, optional
        When given, this is the only start.
    max_iter : int, default=1000
        The most iterations for the best start.
    tol : float, default=1e-6
        The gain in total log-likelihood that may be left at the end.
    random_state : int, Generator or RandomState, optional
    n_jobs : int, optional
        How many starts run at once. It does not change the result.

    Attributes
    ----------
    weights_ : ndarray of shape (n_components,)
        The class shares, largest first.
    categories_ : list of ndarrays
        Each item's labels.
    probabilities_ : list of ndarrays of shape (n_components, n_categories)
        For each item, the probability of each answer in each class.
    log_likelihood_ : float
        The total over the training rows, without the smoothing term.
    n_parameters_ : int
    n_samples_ : float
        The total weight of the training rows that hold an answer.
    converged_ : bool
    n_iter_ : int
    objective_trace_ : ndarray
        The smoothed log-likelihood along the final ascent of the best start.
    start_objectives_, start_kinds_ : ndarray and list
        What each start had reached when it was stopped, and its kind.

    Examples
    --------
    >>> from mixest import ProductMixture
    >>> from mixest.datasets import load_carcinoma
    >>> model = ProductMixture(3, random_state=0).fit(load_carcinoma().data)
    >>> model.weights_.round(2)
    array([0.44, 0.37, 0.18])
    """

    _methods = ("em", "hadamard")

    categories_: list[np.ndarray]
    probabilities_: list[Floats]

    def __init__(
        self,
        n_components: int = 2,
        *,
        categories: Any = "auto",
        method: str = "em",
        smoothing: float = 1e-3,
        init: str = "auto",
        n_init: int | str = "auto",
        weights_init: Any = None,
        probabilities_init: Any = None,
        max_iter: int = 1000,
        tol: float = 1e-6,
        random_state: Seed = None,
        n_jobs: int | None = None,
    ) -> None:
        self.n_components = n_components
        self.categories = categories
        self.method = method
        self.smoothing = smoothing
        self.init = init
        self.n_init = n_init
        self.weights_init = weights_init
        self.probabilities_init = probabilities_init
        self.max_iter = max_iter
        self.tol = tol
        self.random_state = random_state
        self.n_jobs = n_jobs

    def _inits(self) -> list[str]:
        return ["auto", *(kind.name for kind in _KINDS), "hadamard"]

    def _fit(self, table: Table, weights: Floats, rng: np.random.Generator) -> None:
        k = self._check_shared_parameters()
        self.categories_, used, codes = learn_answers(table, self.categories, weights)
        sizes = np.array([mask.sum() for mask in used if mask.any()])
        refuse_empty(len(sizes))
        rows, counts = merge_rows(codes, weights)
        answered = (codes.max(axis=0) >= 0)[rows]
        codes, counts = codes.take(rows[answered], axis=1), counts[answered]
        self.n_samples_ = float(counts.sum())

        start = self._given_start(k, used)
        if self._uses_moments():
            found = identify_product(
                codes.T, k, n_categories=sizes, sample_weight=counts, random_state=rng
            )
            start = np.column_stack([found.weights, *found.probabilities])
        cells = answer_table(codes, sizes, counts)
        del codes, rows
        parameters = self._estimate(cells, 0.0, _KINDS, start, rng)
        _check_parameter_count(k, self.n_parameters_, sizes)

        parameters = parameters[np.argsort(-parameters[:, 0], kind="stable")]
        self.weights_ = parameters[:, 0].copy()
        every_cell = np.zeros((k, sum(map(len, used))))
        every_cell[:, np.concatenate(used)] = parameters[:, 1:]
        ends = np.cumsum([len(mask) for mask in used])
        self.probabilities_ = [item.copy() for item in np.split(every_cell, ends[:-1], axis=1)]

    def _given_start(self, k: int, used: list[Bools]) -> Floats | None:
        given = self.probabilities_init
        if given is None:
            return None
        if not isinstance(given, list | tuple | np.ndarray) or len(given) != len(used):
            accepts = f"a list of {len(used)} arrays, each (n_components, n_categories)"
            reject("probabilities_init", accepts, given)
        items = [
            check_probabilities(
                f"probabilities_init[{item}]", given[item], (k, len(mask)), sum_to_one=True
            )[:, mask]
            for item, mask in enumerate(used)
            if mask.any()
        ]
        return np.column_stack([np.full(k, 1 / k), *items])

    def _used(self) -> list[Bools]:
        """Which labels of each item the training rows held."""
        return [item.any(axis=0) for item in self.probabilities_]

    def _parameters(self) -> Floats:
        parameters = np.column_stack([self.weights_, *self.probabilities_])
        return parameters[:, parameters.any(axis=0)]

    def _rows(self, table: Table) -> Rows:
        used = self._used()
        codes = encode_answers(table, self.categories_, used)
        sizes = np.array([mask.sum() for mask in used])
        n_unseen = (codes == UNSEEN).sum(axis=0, dtype=np.int32)
        observed = (n_unseen > 0) | (codes.max(axis=0) >= 0)
        cells = answer_table(
            codes[sizes > 0], sizes[sizes > 0], np.broadcast_to(1.0, len(observed))
        )
        return Rows(cells, -np.log1p(self.n_samples_) * n_unseen, observed)

    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[np.ndarray, Ints]:
        labels = self._draw_classes(n_samples, rng)
        codes = np.array([draw_answers(item, labels, rng) for item in self.probabilities_])
        if like is not None:
            codes[encode_answers(like, self.categories_, self._used())[:, rows] == MISSING] = (
                MISSING
            )
        return decode_answers(codes, self.categories_), labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        return tags


def _check_parameter_count(k: int, n_parameters: int, sizes: Ints) -> None:
    # Sixty-four items already allow more patterns than any model has parameters.
    n_patterns = math.prod(sizes[sizes > 1][:64].tolist())
    if n_parameters > n_patterns - 1:
        warn_not_identifiable(
            f"{k} classes have {n_parameters} parameters, but the {n_patterns} possible "
            f"answer patterns can determine only {n_patterns - 1}"
        )
