"""What a fitted mash model says about rows: posteriors, scores and simulations."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from sklearn.utils.validation import check_is_fitted

from mixest._estimators.base import JointBlock, Mixture
from mixest._input.effects import read_effects
from mixest._input.parameters import check_floats, check_integer, make_generator, reject
from mixest._input.tables import Table, locate
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints, Seed
from mixest.mash.apply import BlockFunction, Scaling, apply_by_block
from mixest.mash.likelihood import LEAST_WEIGHT, Prior
from mixest.mash.noise import Baseline, embedding, noise_of
from mixest.mash.patterns import Factor
from mixest.mash.posterior import Query, block_means, block_summaries
from mixest.mash.results import Posterior
from mixest.mash.simulation import draw_effects, draw_noise

_MOST_OUTPUT_NUMBERS = 2 * 10**9


class MashModel(Mixture):
    standard_errors: Any
    alpha: float

    residual_correlation_: Floats
    patterns_: Floats
    pattern_names_: list[str]
    condition_names_: list[str]
    baseline_: Baseline
    grid_: Floats
    grid_weights_: Floats
    typical_errors_: Floats

    def posterior(
        self,
        X: Any,
        *,
        contrasts: Any = None,
        covariances: bool = False,
        n_draws: int = 0,
        random_state: Seed = None,
    ) -> Posterior:
        """Return the posterior of each row's true effects. Rows are taken in blocks.

        Parameters
        ----------
        X : array-like or data frame, in the layout of `fit`
        contrasts : array-like of shape (n_contrasts, n_conditions) or dict, optional
            Report these linear combinations of the effects. A dict names them; each of its
            values lists the coefficients, or maps some conditions' names to theirs.
        covariances : bool, default=False
            Also return each row's posterior covariance.
        n_draws : int, default=0
            Also return this many draws from each row's posterior.
        random_state : int, Generator or RandomState, optional
            For the draws. By default the estimator's own.

        Returns
        -------
        mixest.mash.Posterior
        """
        table = self._read(X)
        names, matrix = self._check_contrasts(contrasts)
        n_draws = check_integer("n_draws", n_draws, 0)
        if not isinstance(covariances, bool | np.bool_):
            reject("covariances", "True or False", covariances)
        per_cell = 1 + n_draws + len(names) * bool(covariances)
        if table.shape[0] * len(names) * per_cell > _MOST_OUTPUT_NUMBERS:
            raise ValueError(
                f"That result would hold more than {_MOST_OUTPUT_NUMBERS:.0e} numbers. "
                "Ask for fewer draws, or call posterior on part of the rows at a time."
            )
        rng = make_generator(self.random_state if random_state is None else random_state)
        seed = int(rng.integers(2**63)) if n_draws else 0
        summarise = partial(block_summaries, covariances=covariances, n_draws=n_draws, seed=seed)
        fields = self._apply(summarise, table, matrix, row_cost=1 + per_cell // 8)
        return Posterior(**fields, condition_names=names, row_names=table.row_names)

    def transform(self, X: Any) -> Floats:
        """Return the posterior mean effects, of shape (n_samples, n_conditions)."""
        return self._apply(block_means, self._read(X), None)["mean"]

    def get_feature_names_out(self, input_features: Any = None) -> np.ndarray:
        """Return the names of the conditions, or of their contrasts with the baseline."""
        super().get_feature_names_out(input_features)
        return np.array(self.condition_names_, dtype=object)

    def weights_by_pattern(self) -> dict[str, float]:
        """Return the weight of the null and of each pattern, summed over the grid."""
        check_is_fitted(self)
        return dict(zip(["null", *self.pattern_names_], self.weights_.tolist(), strict=True))

    def weights_by_scale(self) -> dict[float, float]:
        """Return the weight of each scale, summed over the patterns. The null has scale 0."""
        check_is_fitted(self)
        totals = {0.0: float(self.weights_[0])}
        for scale, weights in zip(self.grid_.tolist(), self.grid_weights_.T, strict=True):
            totals[scale] = totals.get(scale, 0) + float(weights.sum())
        return totals

    def _check_contrasts(self, contrasts: Any) -> tuple[list[str], Floats | None]:
        conditions = self.condition_names_
        if contrasts is None:
            return list(conditions), None
        accepts = f"a matrix with {len(conditions)} columns, or a dict of such rows"
        rows = contrasts
        if isinstance(contrasts, dict):
            rows = [self._contrast_row(row) for row in contrasts.values()]
        matrix = np.atleast_2d(check_floats("contrasts", rows, accepts))
        if matrix.shape[1:] != (len(conditions),) or not len(matrix):
            reject("contrasts", accepts, contrasts)
        if isinstance(contrasts, dict):
            return [str(name) for name in contrasts], matrix
        return [f"contrast_{number + 1}" for number in range(len(matrix))], matrix

    def _contrast_row(self, row: Any) -> Any:
        if not isinstance(row, dict):
            return row
        names = self.condition_names_
        given = {locate("contrasts", key, names, len(names)): value for key, value in row.items()}
        return [given.get(position, 0) for position in range(len(names))]

    def _scaling(self) -> Scaling:
        return Scaling(self.alpha, self.baseline_, self.typical_errors_)

    def _prior(self, least_weight: float = 0) -> Prior:
        weights = np.append(self.weights_[0], self.grid_weights_)
        weights[weights <= least_weight] = 0
        return Prior([Factor.of(pattern) for pattern in self.patterns_], self.grid_, weights)

    def _apply(
        self, function: BlockFunction, table: Table, contrasts: Floats | None, row_cost: int = 1
    ) -> dict[str, Any]:
        if self.baseline_ == "mean":
            # The last condition's deviation is minus the sum of the others.
            to_conditions = embedding("mean", len(self.typical_errors_))
            contrasts = to_conditions if contrasts is None else contrasts @ to_conditions
        query = Query(self._prior(LEAST_WEIGHT), self.residual_correlation_, contrasts)
        data = read_effects(table, self.standard_errors)
        return apply_by_block(function, data, self._scaling(), query, self.n_jobs, row_cost)

    def _joint_blocks(self, table: Table) -> Iterator[JointBlock]:
        prior = self._prior()
        for first, effects in self._scaling().chunks(read_effects(table, self.standard_errors)):
            for block in effects.blocks():
                noise, rows = noise_of(block, self.residual_correlation_), block.rows.ravel()
                log_joint = np.full((len(self.weights_), len(rows)), -np.inf)
                log_joint[0] = prior.log_null_weight
                for number, spectrum, weights in prior.spectra(noise):
                    terms = spectrum.log_ratios.reshape(len(weights), -1) + np.log(weights)[:, None]
                    log_joint[1 + number] = softmax_in_place(terms)[1]
                offsets = noise.log_null.ravel() + effects.log_jacobians[rows]
                yield JointBlock(rows + first, log_joint, offsets, effects.informative[rows])

    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[np.ndarray, Ints]:
        size = len(self.typical_errors_)
        errors = given = np.broadcast_to(self.typical_errors_, (n_samples, size))
        observed = np.ones(errors.shape, dtype=bool)
        if like is not None:
            design = read_effects(like, self.standard_errors).take(rows)
            observed, given = design.observed, design.errors
            errors = np.where(observed, given, errors)
        effects, labels = draw_effects(self._prior(), self.patterns_.shape[1], n_samples, rng)
        estimates = effects @ embedding(self.baseline_, size).T * errors**self.alpha
        estimates += draw_noise(errors, self.residual_correlation_, rng)
        estimates[~observed] = np.nan
        return (
            np.hstack([estimates, given]) if self.standard_errors is None else estimates
        ), labels
