"""Latent class analysis."""

from dataclasses import replace
from typing import Any

import numpy as np
from sklearn.utils import Tags

from mixest._estimators.base import Fitting
from mixest._estimators.discrete import FreeMixture, Rows, check_outcome_count
from mixest._families.likelihood import CellLikelihood
from mixest._families.product import draw_answers, tabulate
from mixest._families.regression import RegressionLikelihood, class_priors, draw_classes
from mixest._families.table import CellTable
from mixest._input.covariates import design_matrix, locate_covariates, read_covariates, standardizer
from mixest._input.labels import MISSING, read_answers
from mixest._input.parameters import check_probabilities, reject
from mixest._input.survey import decode_answers, encode_survey, item_sizes, learn_survey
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
    categories_ : list of ndarrays
        Each item's labels.
    probabilities_ : list of ndarrays of shape (n_components, n_categories)
        For each item, the probability of each answer in each class.
    coef_, intercept_ : ndarrays of shapes (n_components, n_covariates) and (n_components,)
        With covariates: the log-odds of each class against the first, in the covariates' units.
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
        likelihood: type[CellLikelihood] = CellLikelihood
        if covariates is not None and survey.covariates is not None:
            means, scales = standardizer(covariates, survey.covariates, survey.weights)
            self.covariate_means_, self.covariate_scales_ = means, scales
            cells = replace(cells, covariates=design_matrix(survey.covariates, means, scales))
            likelihood = RegressionLikelihood
        # The codes of a tall table are as large as its features.
        del survey
        self._record(
            cells, used, self._estimate_classes(cells, 0, _KINDS, start, fitting, likelihood)
        )
        if covariates is None:
            log_patterns = np.log(cells.cells.sizes).sum()
            check_outcome_count(k, self.n_parameters_, log_patterns, "answer patterns")

    def _record(self, cells: CellTable, used: list[Bools], parameters: Floats) -> None:
        shares, coefficients = np.split(parameters, [len(cells.cells.items)], axis=1)
        weights = shares[:, 0]
        if cells.covariates is not None:
            weights = class_priors(coefficients, cells.covariates) @ cells.weights / self.n_samples_
        order = np.argsort(-weights, kind="stable")
        self.weights_ = weights[order]
        every_cell = np.zeros((len(order), sum(map(len, used))))
        every_cell[:, np.concatenate(used)] = shares[order, 1:]
        ends = np.cumsum([len(mask) for mask in used])
        self.probabilities_ = [item.copy() for item in np.split(every_cell, ends[:-1], axis=1)]
        if cells.covariates is not None:
            coefficients = coefficients[order] - coefficients[order[0]]
            self.coef_ = coefficients[:, 1:] / self.covariate_scales_
            self.intercept_ = coefficients[:, 0] - self.coef_ @ self.covariate_means_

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
    ) -> tuple[np.ndarray, Ints]:
        items, covariates = (None, None) if like is None else self._split(like)
        missing = np.zeros((len(self.categories_), n_samples), dtype=bool)
        if items is not None and not items.is_sparse:
            for position, labels in enumerate(self.categories_):
                missing[position] = (
                    read_answers(items, position).codes(labels.tolist())[rows] == MISSING
                )
        if covariates is not None:
            design = self._design(
                covariates, np.isin(range(covariates.shape[0]), rows[~missing.all(axis=0)])
            )
            labels = draw_classes(self._parameters()[:, -len(design) :], design[:, rows], rng)
        elif self.covariate_columns_:
            raise ValueError("With covariates, sample needs like=X to copy them from.")
        else:
            labels = self._draw_classes(n_samples, rng)
        codes = np.array([draw_answers(item, labels, rng) for item in self.probabilities_])
        codes[missing] = MISSING
        answers = decode_answers(codes, self.categories_)
        if covariates is None:
            return answers, labels
        is_item = ~np.isin(range(self.n_features_in_), self.covariate_columns_)
        order = np.append(np.flatnonzero(is_item), self.covariate_columns_).argsort()
        return np.hstack([answers, read_numbers(covariates)[rows]])[:, order], labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.categorical = True
        tags.input_tags.string = True
        tags.input_tags.sparse = True
        return tags
