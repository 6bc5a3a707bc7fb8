"""Latent class analysis."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.utils import Tags

from mixest._estimators.base import Fitting
from mixest._estimators.discrete import Rows
from mixest._estimators.free import FreeMixture
from mixest._estimators.summary import Estimates
from mixest._families.product import draw_answers, tabulate
from mixest._families.regression import draw_classes
from mixest._families.table import CellTable
from mixest._input.covariates import design_matrix, locate_covariates, read_covariates, standardizer
from mixest._input.labels import MISSING, read_answers
from mixest._input.parameters import check_probabilities, reject
from mixest._input.survey import (
    binary_codes,
    decode_answers,
    encode_survey,
    item_sizes,
    learn_survey,
)
from mixest._input.tables import Table, read_numbers
from mixest._starts.random import central_starts, uniform_starts
from mixest._starts.search import Kind
from mixest._starts.spectral import spectral_starts
from mixest._types import Bools, Floats, Ints, Seed
from mixest.moments.products import identify_product

_KINDS = [
    Kind("spectral", spectral_starts, pooled=True),
    Kind("merged", central_starts, pooled=True),
    Kind("random", uniform_starts, per_round=4),
]


class ProductMixture(FreeMixture):
    """Latent class analysis: a mixture in which items are independent within each class.

    `X` has one column per item. Any value is a label; NaN, None and blank text are
    unanswered, and are summed out. A sparse `X` holds zeros and ones.

    Parameters
    ----------
    n_components : int, default=2
        The number of classes, up to 1,000.
    categories : "auto", list of lists or dict, default="auto"
        Each item's labels, in order. A dict gives them for some columns, by name or position.
    covariates : list of column names or positions, optional
        Numeric columns of `X` that are not items, but predict the class by a multinomial logit.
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
    item_names_, categories_ : lists
        Each item's name, and the array of its labels.
    probabilities_ : list of ndarrays of shape (n_components, n_categories)
        For each item, the probability of each answer in each class.
    coef_, intercept_ : ndarrays of shapes (n_components, n_covariates) and (n_components,)
        With covariates: the log-odds of each class against the first, in the covariates' units.
    log_likelihood_ : float
        The total over the training rows, without the smoothing term.
    n_parameters_ : int
    n_samples_ : float
        The total weight of the training rows that hold an answer.
    empty_classes_, duplicate_classes_ : lists
        The classes that hold no row, and the pairs that are the same. `fit` warns of either.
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
        covariates: Any = None,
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
        self.covariates = covariates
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

    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        k = self._check_size()
        self.covariate_columns_ = locate_covariates(self.covariates, table)
        items, covariates = self._split(table)
        if covariates is not None and self.method != "em":
            raise ValueError("covariates need method='em'; the moment method has none.")
        if items.is_sparse and self._uses_moments(self.probabilities_init):
            raise ValueError("The 'hadamard' method and init need a dense X.")
        survey = learn_survey(items, covariates, self.categories, weights)
        self.item_names_ = items.labels
        self.covariate_names_ = [] if covariates is None else covariates.labels
        self.categories_, used = survey.categories, survey.used
        self.n_samples_ = float(survey.weights.sum())

        start = self._given_start(k, used)
        if self._uses_moments(start):
            found = identify_product(
                survey.answers.T,
                k,
                n_categories=item_sizes(used),
                sample_weight=survey.weights,
                random_state=fitting.rng,
            )
            start = np.column_stack([found.weights, *found.probabilities])
        cells = tabulate(survey.answers, self.categories_, used, survey.weights)
        if covariates is not None and survey.covariates is not None:
            means, scales = standardizer(covariates, survey.covariates, survey.weights)
            self.covariate_means_, self.covariate_scales_ = means, scales
            cells = replace(cells, covariates=design_matrix(survey.covariates, means, scales))
        # The codes of a tall table are as large as its features.
        del survey
        self._record(used, self._estimate_classes(cells, 0, _KINDS, start, fitting))

    def _record(self, used: list[Bools], parameters: Floats) -> None:
        is_used = np.concatenate(used)
        shares, coefficients = np.split(parameters[:, 1:], [is_used.sum()], axis=1)
        every_cell = np.zeros((len(shares), len(is_used)))
        every_cell[:, is_used] = shares
        self.probabilities_ = [item.copy() for item in self._by_item(every_cell)]
        if self.covariate_columns_:
            coefficients = (coefficients - coefficients[0]) @ self._to_units()
            self.intercept_, self.coef_ = coefficients[:, 0].copy(), coefficients[:, 1:].copy()

    def _by_item(self, cells: np.ndarray) -> list[np.ndarray]:
        return np.split(cells, np.cumsum([len(labels) for labels in self.categories_]), axis=1)[:-1]

    def _to_units(self) -> Floats:
        """The map from standardised intercepts and slopes to those in the covariates' units."""
        matrix = np.diag(np.append(1, 1 / self.covariate_scales_))
        matrix[1:, 0] = -self.covariate_means_ / self.covariate_scales_
        return matrix

    def _why_not_identifiable(self, table: CellTable) -> str | None:
        # Each value of a covariate brings a table of its own.
        if table.covariates is not None:
            return None
        return self._too_many_parameters(np.log(table.cells.sizes).sum(), "answer patterns")

    def _estimates(self) -> Estimates:
        values = np.hstack([self.weights_[:, None], *self.probabilities_])
        unused = np.flatnonzero(~values.any(axis=0)).tolist()
        labels = ["share"]
        for name, answers in zip(self.item_names_, self.categories_, strict=True):
            labels += [f"{name}: {answer}" for answer in answers.tolist()]
        if not self.covariate_columns_:
            return Estimates(values, labels, range(len(labels)), unused=unused)
        labels += ["intercept", *(f"odds ratio: {name}" for name in self.covariate_names_)]
        values = np.column_stack([values, self.intercept_, self.coef_])
        return Estimates(values, labels, range(len(labels)), self._to_units(), unused)

    def _named(self, values: np.ndarray) -> dict[str, Any]:
        named = {"weights": values[:, 0], "probabilities": self._by_item(values[:, 1:])}
        if q := len(self.covariate_columns_):
            named |= {"intercept": values[:, -q - 1], "coef": values[:, -q:]}
        return named

    def _replicate_settings(self) -> dict[str, Any]:
        categories = [labels.tolist() for labels in self.categories_]
        return {"categories": categories, "covariates": self.covariate_columns_}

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

    def predict_answers(self, X: Any) -> list[Floats]:
        """Return the posterior probability of every answer, for each row and item.

        An answer that was given has probability 1. A missing one is predicted from the rest of
        its row.

        Returns
        -------
        list of ndarrays of shape (n_samples, n_categories), in the order of `categories_`
        """
        posteriors, (items, _) = self.predict_proba(X), self._split(self._read(X))
        predictions = []
        for position, labels in enumerate(self.categories_):
            codes = read_answers(items, position).codes(labels.tolist())
            prediction = posteriors @ self.probabilities_[position]
            prediction[codes >= 0] = codes[codes >= 0, None] == np.arange(len(labels))
            predictions.append(prediction)
        return predictions

    def _split(self, table: Table) -> tuple[Table, Table | None]:
        """Return the items and the covariates."""
        columns = self.covariate_columns_
        if not columns:
            return table, None
        if table.is_sparse:
            raise ValueError("covariates need a dense X.")
        items = [position for position in range(table.shape[1]) if position not in columns]
        return table.select(items), table.select(columns)

    def _used(self) -> list[Bools]:
        """Which labels of each item the training rows held."""
        return [item.any(axis=0) for item in self.probabilities_]

    def _parameters(self) -> Floats:
        shares = np.concatenate([self.weights_[:, None], *self.probabilities_], axis=1)
        shares = shares[:, shares.any(axis=0)]
        if not self.covariate_columns_:
            return shares
        shares[:, 0] = 1 / len(shares)
        intercepts = self.intercept_ + self.coef_ @ self.covariate_means_
        return np.column_stack([shares, intercepts, self.coef_ * self.covariate_scales_])

    def _design(self, covariates: Table, needed: Bools) -> Floats:
        values = read_covariates(covariates, needed)
        return design_matrix(values, self.covariate_means_, self.covariate_scales_)

    def _rows(self, table: Table) -> Rows:
        (items, covariates), used = self._split(table), self._used()
        answers, n_unseen, observed = encode_survey(items, self.categories_, used)
        cells = tabulate(answers, self.categories_, used, np.broadcast_to(1.0, len(observed)))
        if covariates is not None:
            cells = replace(cells, covariates=self._design(covariates, observed))
        return Rows(cells, -np.log1p(self.n_samples_) * n_unseen, observed)

    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[Any, Ints]:
        items, covariates = (None, None) if like is None else self._split(like)
        if like is not None and covariates is not None:
            design = self._design(covariates, self._rows(like).observed)
            labels = draw_classes(self._parameters()[:, -len(design) :], design[:, rows], rng)
        elif self.covariate_columns_:
            raise ValueError("With covariates, sample needs like=X to copy them from.")
        else:
            labels = self._draw_classes(n_samples, rng)
        if items is not None and items.is_sparse:
            return self._sparse_sample(labels, rng), labels
        codes = np.array([draw_answers(item, labels, rng) for item in self.probabilities_])
        if items is not None:
            for position, listed in enumerate(self.categories_):
                given = read_answers(items, position).codes(listed.tolist())[rows]
                codes[position, given == MISSING] = MISSING
        answers = decode_answers(codes, self.categories_)
        if covariates is None:
            return answers, labels
        is_item = ~np.isin(range(self.n_features_in_), self.covariate_columns_)
        order = np.append(np.flatnonzero(is_item), self.covariate_columns_).argsort()
        return np.hstack([answers, read_numbers(covariates)[rows]])[:, order], labels

    def _sparse_sample(self, labels: Ints, rng: np.random.Generator) -> Any:
        _, codes_of_one = binary_codes(
            self.categories_, [np.ones(len(c), bool) for c in self.categories_]
        )
        columns = [
            np.flatnonzero(draw_answers(item, labels, rng) == one)
            for item, one in zip(self.probabilities_, codes_of_one, strict=True)
        ]
        ends = np.cumsum([0, *map(len, columns)])
        entries = np.ones(ends[-1], dtype=np.int8), np.concatenate(columns), ends
        return sparse.csc_array(entries, shape=(len(labels), len(columns))).tocsr()

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags
