"""A fitted discrete model together with the distinct rows of some data."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from sklearn.base import clone

from mixest._estimators.discrete import DiscreteMixture
from mixest._families.table import CellTable
from mixest._input.rows import merge_rows, sparse_row_keys
from mixest._input.tables import Table
from mixest._input.weights import check_sample_weight, refuse_empty
from mixest._optimize.softmax import softmax_in_place
from mixest._types import Floats, Ints

_MOST_SIMULATED_CELLS = 10**9


def check_discrete(model: Any) -> DiscreteMixture:
    if not isinstance(model, DiscreteMixture):
        raise TypeError(
            "Expected BinomialMixture, FactorBinomialMixture, MultinomialMixture or "
            f"ProductMixture (of a Pipeline, the last step); got {type(model).__name__}."
        )
    return model


@dataclass(frozen=True)
class Evidence:
    """Rows come in an order of their own, so a frequency table gives what its expansion gives."""

    model: DiscreteMixture
    source: Table
    examples: Ints  # for each distinct row, a position in `source`
    table: CellTable

    @cached_property
    def _log_joint(self) -> tuple[Floats, Floats]:
        joint = np.hstack([block for _, block in self.model._cell_blocks(self.table)])
        sums, log_densities = softmax_in_place(joint)
        return (joint / sums).T, log_densities

    @property
    def posteriors(self) -> Floats:
        return self._log_joint[0]

    @property
    def log_densities(self) -> Floats:
        """Without multinomial coefficients."""
        return self._log_joint[1]

    def on_source_rows(self, weights: np.ndarray) -> Floats:
        """Turn weights on the distinct rows into a `sample_weight` for the data."""
        return np.bincount(self.examples, weights, self.source.shape[0])

    def refitter(self, rng: np.random.Generator) -> DiscreteMixture:
        """An unfitted copy for a replicate, whose columns have no names."""
        settings = self.model._replicate_settings()
        return clone(self.model).set_params(
            random_state=int(rng.integers(2**32)), n_jobs=None, **settings
        )

    @cached_property
    def design_rows(self) -> Ints:
        """One position in `source` for each observation."""
        counts = self.table.weights
        if (np.abs(counts - counts.round()) > 1e-6 * counts).any():
            raise ValueError(
                "Simulating data needs a sample_weight of whole numbers, which count rows."
            )
        per_row = self.table.n_entries / self.table.n_rows
        if counts.sum() * per_row > _MOST_SIMULATED_CELLS:
            raise ValueError(f"Simulating data is limited to {_MOST_SIMULATED_CELLS:.0e} cells.")
        return np.repeat(self.examples, counts.round().astype(np.intp))

    def simulate(self, rng: np.random.Generator) -> Any:
        """Draw data from the model, with the missing cells, trials and covariates of these."""
        return self.model._sample(len(self.design_rows), self.source, self.design_rows, rng)[0]


def gather_evidence(model: Any, X: Any, sample_weight: Any) -> Evidence:
    source = check_discrete(model)._read(X)
    rows = model._rows(source)
    table, features = rows.table, rows.table.features
    keys = list(sparse_row_keys(features.T) if sparse.issparse(features) else features)
    keys += [] if table.covariates is None else list(table.covariates)
    weights = check_sample_weight(sample_weight, table.n_rows) * rows.observed
    examples, totals = merge_rows(keys, weights)
    refuse_empty(len(examples))
    return Evidence(model, source, examples, table.take(examples, totals).astype(np.float64))
