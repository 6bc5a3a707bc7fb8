"""What every estimator shares: a safe `fit`, and all prediction from one log-joint."""

import copy
from abc import ABCMeta, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, ClassVar, Self

import numpy as np
from sklearn.base import (
    BaseEstimator,
    ClassNamePrefixFeaturesOutMixin,
    DensityMixin,
    TransformerMixin,
)
from sklearn.callback import CallbackSupportMixin, with_callbacks
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils import Tags
from sklearn.utils.metadata_routing import AutoRequestMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from mixest._input.parameters import (
    check_choice,
    check_integer,
    check_n_jobs,
    check_number,
    make_generator,
)
from mixest._input.tables import Table, read_table
from mixest._input.weights import check_sample_weight, refuse_empty
from mixest._optimize.parallel import single_threaded_blas
from mixest._optimize.progress import CallbackProgress, Checkpoint
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Bools, Floats, Ints, Seed
from mixest._warn import warn

MOST_STARTS = 100_000


@dataclass(frozen=True)
class JointBlock:
    """log P(row, class) for some rows, as (n_classes, n_rows), less each row's `offsets`."""

    rows: slice | Ints
    log_joint: Floats
    offsets: Floats | float
    observed: Bools  # whether the row holds anything at all


@dataclass(frozen=True)
class Fitting:
    """What one call of `fit` draws on and reports to."""

    rng: np.random.Generator
    stop: Checkpoint


class Mixture(
    CallbackSupportMixin,
    AutoRequestMixin,
    ClassNamePrefixFeaturesOutMixin,
    TransformerMixin,
    DensityMixin,
    BaseEstimator,
    metaclass=ABCMeta,
):
    _methods: ClassVar[tuple[str, ...]]

    method: str
    init: str
    n_init: int | str
    max_iter: int
    tol: float
    random_state: Seed
    n_jobs: int | None

    weights_: Floats
    converged_: bool
    n_iter_: int
    objective_trace_: Floats
    start_objectives_: Floats
    log_likelihood_: float
    n_features_in_: int

    @abstractmethod
    def _fit(self, table: Table, weights: Floats, fitting: Fitting) -> None:
        """Check the model's own parameters, and set every fitted attribute."""

    @abstractmethod
    def _joint_blocks(self, table: Table) -> Iterator[JointBlock]: ...

    @abstractmethod
    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[Any, Ints]:
        """Draw rows and their classes, copying the design of `rows` of `like`."""

    @abstractmethod
    def _inits(self) -> list[str]: ...

    @with_callbacks
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit the model. A fit that fails or is interrupted leaves the estimator as it was.

        Parameters
        ----------
        X : array-like or data frame of shape (n_samples, n_features)
            The data, in the layout that the class describes.
        y : ignored
        sample_weight : array-like of shape (n_samples,), optional
            How many times each row counts.

        Returns
        -------
        self
        """
        check_choice("method", self.method, self._methods)
        check_choice("init", self.init, self._inits())
        if not (isinstance(self.n_init, str) and self.n_init == "auto"):
            check_integer("n_init", self.n_init, 1, MOST_STARTS, otherwise="'auto'")
        check_integer("max_iter", self.max_iter, 1)
        check_number("tol", self.tol, 0)
        check_n_jobs(self.n_jobs)
        rng = make_generator(self.random_state)

        progress = CallbackProgress(self, self._init_callback_context(max_subtasks=None), X=X)
        draft = copy.copy(self)
        for name in [name for name in vars(draft) if name.endswith("_")]:
            delattr(draft, name)
        table = draft._read(X, reset=True)
        with single_threaded_blas():
            draft._fit(
                table, check_sample_weight(sample_weight, table.shape[0]), Fitting(rng, progress)
            )
        if not (draft.converged_ or progress.stopped):
            warn(
                f"{type(self).__name__} has not reached an optimum after {draft.n_iter_} "
                f"iterations. Raise max_iter (now {self.max_iter}) or tol (now {self.tol:g}).",
                ConvergenceWarning,
            )
        self.__dict__ = draft.__dict__
        progress.close()
        return self

    def fit_predict(self, X: Any, y: Any = None, sample_weight: Any = None) -> Ints:
        """Fit the model, and return the most probable class of each row."""
        return self.fit(X, sample_weight=sample_weight).predict(X)

    def predict(self, X: Any) -> Ints:
        """Return the most probable class of each row, of shape (n_samples,)."""
        table = self._read(X)
        labels = np.empty(table.shape[0], dtype=np.intp)
        for block in self._blocks(table):
            labels[block.rows] = block.log_joint.argmax(axis=0)
        return labels

    def predict_proba(self, X: Any) -> Floats:
        """Return each row's class posteriors, of shape (n_samples, n_classes)."""
        table = self._read(X)
        posteriors = np.empty((table.shape[0], len(self.weights_)))
        for block in self._blocks(table):
            sums, _ = softmax_in_place(block.log_joint)
            posteriors[block.rows] = (block.log_joint / sums).T
        return posteriors

    def transform(self, X: Any) -> Floats:
        """Return each row's class posteriors, of shape (n_samples, n_classes)."""
        return self.predict_proba(X)

    def score_samples(self, X: Any) -> Floats:
        """Return each row's log-likelihood, of shape (n_samples,). An empty row scores 0."""
        return self._log_densities(X)[0]

    def score(self, X: Any, y: Any = None, sample_weight: Any = None) -> float:
        """Return the mean log-likelihood per row. Rows with nothing in them do not count."""
        total, n_rows = self._log_likelihood(X, sample_weight)
        return total / n_rows

    def sample(
        self, n_samples: int | None = None, *, like: Any = None, random_state: Seed = None
    ) -> tuple[Any, Ints]:
        """Draw rows from the fitted model.

        Parameters
        ----------
        n_samples : int, optional
            How many rows. By default as many as `like` has, or else one.
        like : array-like or data frame, optional
            Rows whose design is copied: trials, lengths, standard errors, covariates and
            missing cells. They are taken in order, or at random if `n_samples` differs.
        random_state : int, Generator or RandomState, optional
            By default the estimator's own.

        Returns
        -------
        X : ndarray of shape (n_samples, n_features)
            In the layout that `fit` takes.
        labels : ndarray of shape (n_samples,)
            The class that each row came from.
        """
        check_is_fitted(self)
        rng = make_generator(self.random_state if random_state is None else random_state)
        table = None if like is None else self._read(like)
        n_like = 1 if table is None else table.shape[0]
        if n_samples is None:
            n_samples = n_like
        n_samples = check_integer("n_samples", n_samples, 1, 2**33 // self.n_features_in_)
        rows = np.arange(n_like) if n_samples == n_like else rng.integers(n_like, size=n_samples)
        return self._sample(n_samples, table, rows, rng)

    def _read(self, X: Any, *, reset: bool = False) -> Table:
        if not reset:
            check_is_fitted(self)
        table = read_table(X, allow_sparse=self.__sklearn_tags__().input_tags.sparse)
        validate_data(self, X if table.names else table.source, reset=reset, skip_check_array=True)
        return table

    def _blocks(self, table: Table) -> Iterator[JointBlock]:
        with single_threaded_blas():
            yield from self._joint_blocks(table)

    def _log_densities(self, X: Any) -> tuple[Floats, Bools]:
        table = self._read(X)
        densities = np.empty(table.shape[0])
        observed = np.empty(table.shape[0], dtype=bool)
        for block in self._blocks(table):
            observed[block.rows] = block.observed
            log_densities = softmax_in_place(block.log_joint)[1] + block.offsets
            densities[block.rows] = np.where(block.observed, log_densities, 0)
        return densities, observed

    def _log_likelihood(self, X: Any, sample_weight: Any) -> tuple[float, float]:
        """Return the total, and the number of rows that it is over."""
        densities, observed = self._log_densities(X)
        weights = check_sample_weight(sample_weight, len(densities))
        refuse_empty(n_rows := float(weights[observed].sum()))
        return float((densities * weights).sum()), n_rows

    def _record_ascent(self, trace: Floats, converged: bool, start_objectives: Floats) -> None:
        self.objective_trace_ = trace
        self.n_iter_ = max(len(trace) - 1, 1)
        self.converged_ = converged
        self.start_objectives_ = start_objectives

    @property
    def _n_features_out(self) -> int:
        return len(self.weights_)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags
