"""Pure topic models."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from mixest._estimators.base import Fitting
from mixest._estimators.discrete import Rows
from mixest._estimators.free import FreeMixture
from mixest._estimators.summary import Estimates
from mixest._families.multinomial import draw_documents, word_table
from mixest._families.table import CellTable
from mixest._input.counts import read_word_counts
from mixest._input.parameters import check_probabilities
from mixest._input.rows import merge_rows, sparse_row_keys
from mixest._input.tables import Table
from mixest._input.weights import refuse_empty
from mixest._starts.random import row_starts
from mixest._starts.search import Kind
from mixest._starts.tempering import tempered_starts
from mixest._statistics.fit import log_multisets
from mixest._types import Floats, Ints, Seed
from mixest.moments.topics import identify_topics

_WORDS_SHOWN = 10
_KINDS = [
    Kind("merged", tempered_starts, pooled=True),
    Kind("tempered", tempered_starts),
    Kind("random", row_starts),
]


class MultinomialMixture(FreeMixture):
    """A pure topic model: each document draws all of its words from one of k topics.

    `X` holds word counts, dense or sparse. Documents may differ in length.

    Parameters
    ----------
    n_components : int, default=2
        The number of topics, up to 1,000.
    method : {"em", "prony"}, default="em"
        Maximum likelihood, or the multivariate Prony estimate with no likelihood polish, which
        also recovers linearly dependent topics.
    smoothing : float, default=0.01
        A pseudo-count for each topic and word. Zero is exact maximum likelihood.
    init : {"auto", "merged", "tempered", "random", "prony"}, default="auto"
        The kind of start. "auto" mixes the first three.
    n_init : int or "auto", default="auto"
        The number of starts. "auto" goes on until they agree or stop improving.
    weights_init : array-like of shape (n_components,), optional
    probabilities_init : array-like of shape (n_components, n_words), optional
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
        The topics' shares, largest first.
    probabilities_ : ndarray of shape (n_components, n_words)
    log_likelihood_ : float
        The total over the training rows, multinomial coefficients included.
    max_words_ : int
        The length of the longest training document.
    n_parameters_, empty_classes_, duplicate_classes_, converged_, n_iter_, objective_trace_
        As in `ProductMixture`.

    Examples
    --------
    >>> from mixest import MultinomialMixture
    >>> counts = [[9, 1, 0], [8, 2, 0], [7, 2, 1], [0, 1, 9]]
    >>> MultinomialMixture(2, random_state=0).fit_predict(counts)
    array([0, 0, 0, 1])
    """

    _methods = ("em", "prony")

    probabilities_: Floats

    def __init__(
        self,
        n_components: int = 2,
        *,
        method: str = "em",
        smoothing: float = 0.01,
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
        return ["auto", *(kind.name for kind in _KINDS), "prony"]

    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        k, counts = self._check_size(), read_word_counts(table)
        lengths = counts.sum(axis=1)
        rows, weights = merge_rows(sparse_row_keys(counts), weights * (lengths > 0))
        refuse_empty(len(rows))
        counts = counts[rows]

        start = None
        if self.probabilities_init is not None:
            shape = (k, table.shape[1])
            given = check_probabilities(
                "probabilities_init", self.probabilities_init, shape, sum_to_one=True
            )
            start = np.column_stack([np.full(k, 1 / k), given])
        if self._uses_moments(start):
            found = identify_topics(counts, k, sample_weight=weights, random_state=fitting.rng)
            start = np.column_stack([found.weights, found.probabilities])
        cells, self.max_words_ = word_table(counts, weights), int(lengths[rows].max())
        constant = float(weights @ cells.log_orders())
        self.probabilities_ = self._estimate_classes(cells, constant, _KINDS, start, fitting)[
            :, 1:
        ].copy()

    def _why_not_identifiable(self, table: CellTable) -> str | None:
        longest = self.max_words_
        if len(self.weights_) > 1 and longest < 3:
            return (
                f"several topics need documents of 3 words or more, and the longest has {longest}"
            )
        log_documents = float(log_multisets(longest, self.n_features_in_))
        return self._too_many_parameters(log_documents, f"documents of {longest} words")

    def _estimates(self) -> Estimates:
        words = getattr(
            self, "feature_names_in_", [f"x{word}" for word in range(self.n_features_in_)]
        )
        likeliest = np.argsort(-self.probabilities_, axis=1, kind="stable")[:, :_WORDS_SHOWN]
        shown = dict.fromkeys([0, *(1 + likeliest.ravel()).tolist()])
        return Estimates(self._parameters(), ["share", *words], list(shown))

    def _parameters(self) -> Floats:
        return np.column_stack([self.weights_, self.probabilities_])

    def _rows(self, table: Table) -> Rows:
        counts = read_word_counts(table)
        cells = word_table(counts, np.broadcast_to(1.0, table.shape[0]))
        return Rows(cells, cells.log_orders(), counts.sum(axis=1) > 0)

    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[Any, Ints]:
        if like is None:
            raise ValueError("sample needs like=X, to copy the documents' lengths from.")
        lengths = read_word_counts(like).sum(axis=1).astype(np.int64)[rows]
        labels = self._draw_classes(n_samples, rng)
        documents = draw_documents(self.probabilities_, labels, lengths, rng)
        return (documents if like.is_sparse else documents.toarray()), labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = False
        tags.input_tags.positive_only = True
        tags.input_tags.sparse = True
        return tags
