"""What the estimators of coins share: the `n_trials` layouts, in and out."""

from typing import Any

import numpy as np
from sklearn.utils import Tags

from mixest._estimators.discrete import DiscreteMixture, Rows
from mixest._families.binomial import coin_parameters, toss_table
from mixest._families.table import CellTable
from mixest._input.rows import merge_rows
from mixest._input.tables import Table
from mixest._input.tosses import Trials, check_n_trials, read_tosses
from mixest._input.weights import refuse_empty
from mixest._types import Floats, Ints


class CoinMixture(DiscreteMixture):
    n_trials: Trials
    probabilities_: Floats

    def _merged_tosses(self, table: Table, weights: Floats) -> tuple[Ints, Ints, CellTable, float]:
        """Return the distinct rows' successes, trials and cells, and the likelihood's constant."""
        tosses = read_tosses(table, check_n_trials(self.n_trials))
        columns = [*tosses.trials.T, *tosses.successes.T]
        rows, counts = merge_rows(columns, weights * tosses.trials.any(axis=1))
        refuse_empty(len(rows))
        successes, trials = tosses.successes[rows], tosses.trials[rows]
        cells = toss_table(successes, trials, counts)
        self.max_trials_ = trials.max(axis=0)
        return successes, trials, cells, float(counts @ self._constants(cells))

    def _constants(self, cells: CellTable) -> Floats:
        return np.zeros(cells.n_rows) if self.n_trials is None else cells.log_orders()

    def shrunken_rates(self, X: Any) -> Floats:
        """Return each row's posterior mean chance of success, of shape (n_samples, d).

        A row with few trials is pulled toward the rates that are common in the population.
        """
        return self.predict_proba(X) @ self.probabilities_

    def _parameters(self) -> Floats:
        return coin_parameters(self.weights_, self.probabilities_)

    def _rows(self, table: Table) -> Rows:
        tosses = read_tosses(table, check_n_trials(self.n_trials))
        successes, trials = tosses.successes, tosses.trials
        cells = toss_table(successes, trials, np.broadcast_to(1.0, len(trials)))
        return Rows(cells, self._constants(cells), trials.any(axis=1))

    def _sample(
        self, n_samples: int, like: Table | None, rows: Ints, rng: np.random.Generator
    ) -> tuple[np.ndarray, Ints]:
        n_trials = check_n_trials(self.n_trials)
        design = None if like is None else read_tosses(like, n_trials)
        labels = self._draw_classes(n_samples, rng)
        chances = self.probabilities_[labels]
        if n_trials != "columns":
            X = rng.binomial(n_trials or 1, chances, (n_samples, self.n_features_in_))
        elif design is None:
            raise ValueError(
                "With n_trials='columns', sample needs like=X to copy the trials from."
            )
        else:
            X = np.hstack([rng.binomial(design.trials[rows], chances), design.trials[rows]])
        if design is not None and design.missing.any():
            return np.where(design.missing[rows], np.nan, X), labels
        return X, labels

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.positive_only = True
        return tags
