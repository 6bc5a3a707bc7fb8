"""The steps of a data-driven analysis, as functions on the estimator's own `X`."""

from typing import Any

import numpy as np

from mixest._input.matrices import check_correlation
from mixest._input.parameters import check_choice, check_integer, check_number
from mixest._input.tables import read_table
from mixest._input.weights import check_sample_weight
from mixest._optimize.parallel import single_threaded_blas
from mixest._types import Floats, Ints
from mixest.mash.correlation import pairwise_correlation, z_scores
from mixest.mash.learning import Deconvolution, find_strong_rows, principal_patterns
from mixest.mash.noise import Effects
from mixest.mash.patterns import check_patterns
from mixest.mash.study import Study, read_study

_STRONG_FDR = 0.05
_MOST_DIRECTIONS = 5
_MOST_ITERATIONS = 30
_TOL_PER_ROW = 2e-3


def _read(
    X: Any, standard_errors: Any, sample_weight: Any, alpha: float = 0, baseline: Any = None
) -> Study:
    table = read_table(X)
    weights = check_sample_weight(sample_weight, table.shape[0])
    return read_study(table, weights, standard_errors, alpha, baseline)


def _correlation(study: Study, value: Any) -> Floats:
    return check_correlation("residual_correlation", value, study.effects.n_conditions, study.names)


def null_correlation(
    X: Any, *, threshold: float = 2.0, standard_errors: Any = None, sample_weight: Any = None
) -> Floats:
    """Return the correlation of the z-scores over rows in which every |z| is below `threshold`.

    This is mashr's simple estimate. The cut biases it toward zero (0.34 where the truth is 0.5),
    so prefer `MashRhoEM`'s own. With missing cells, each pair uses the rows that hold both.

    Parameters
    ----------
    X, standard_errors, sample_weight
        As for `MashRhoEM`.
    threshold : float, default=2.0

    Returns
    -------
    ndarray of shape (n_conditions, n_conditions)
    """
    study = _read(X, standard_errors, sample_weight)
    effects = study.effects
    z = z_scores(effects.estimates, effects.errors)
    weights = study.weights * (np.abs(z).max(axis=1) < check_number("threshold", threshold, 0))
    if weights.sum() < max(effects.n_conditions, 2):
        raise ValueError(
            f"Only {weights.sum():g} rows have every |z| below {threshold:g}, too few for "
            f"{effects.n_conditions} conditions. Use random rows, or raise threshold."
        )
    return pairwise_correlation(z, effects.errors > 0, weights, 0)


def strong_rows(
    X: Any,
    *,
    residual_correlation: Any,
    fdr: float = _STRONG_FDR,
    standard_errors: Any = None,
    baseline: Any = None,
    sample_weight: Any = None,
) -> Ints:
    """Return the positions of the rows that show some effect, at a false discovery rate.

    Parameters
    ----------
    X, standard_errors, baseline, sample_weight
        As for `MashRhoEM`.
    residual_correlation : float or array-like of shape (n_conditions, n_conditions)
    fdr : float, default=0.05
    """
    study = _read(X, standard_errors, sample_weight, baseline=baseline)
    correlation, fdr = _correlation(study, residual_correlation), check_number("fdr", fdr, 0, 1)
    return study.rows[find_strong_rows(study.effects, study.weights, correlation, fdr)]


def pca_patterns(
    X: Any,
    n_components: int,
    *,
    standard_errors: Any = None,
    alpha: float = 0.0,
    baseline: Any = None,
    sample_weight: Any = None,
) -> dict[str, Floats]:
    """Return the leading principal directions of strong rows, then the covariance they span.

    The keys are "PCA_1", "PCA_2", ... and "tPCA". Missing cells count as zero.

    Parameters
    ----------
    X, standard_errors, alpha, baseline, sample_weight
        As for `MashRhoEM`, with strong rows only.
    n_components : int
    """
    study = _read(X, standard_errors, sample_weight, alpha, baseline)
    effects = study.effects
    n_components = check_integer("n_components", n_components, 1, effects.n_effects)
    _need_strong_rows(study.weights)
    estimates, _ = effects.marginals(np.eye(effects.n_conditions))
    return principal_patterns(estimates, study.weights, n_components)


def learn_patterns(
    X: Any,
    patterns: Any = None,
    *,
    residual_correlation: Any,
    method: str = "auto",
    penalty: float | None = None,
    tol: float = _TOL_PER_ROW,
    max_iter: int = _MOST_ITERATIONS,
    standard_errors: Any = None,
    alpha: float = 0.0,
    baseline: Any = None,
    sample_weight: Any = None,
) -> dict[str, Floats]:
    """Fit covariance patterns to strong rows, allowing for their noise.

    Parameters
    ----------
    X, standard_errors, alpha, baseline, sample_weight
        As for `MashRhoEM`, with strong rows only.
    patterns : dict or list of matrices, optional
        Where to start. By default, from up to five principal directions and their span.
    residual_correlation : float or array-like of shape (n_conditions, n_conditions)
        Estimate it on random rows: strong ones cannot tell it.
    method : {"auto", "ted", "ed"}, default="auto"
        Truncated eigenvalue decomposition, which needs every row to have the same noise, or
        extreme deconvolution. "auto" takes the first where it can.
    penalty : float, optional
        The weight, in rows, of an inverse-Wishart penalty that keeps patterns of full rank. By
        default the number of conditions. With 0, "ed" stays in the span of its start.
    tol : float, default=2e-3
        The gain per row that may be left at the end.
    max_iter : int, default=30

    Returns
    -------
    dict from str to ndarray of shape (n_conditions, n_conditions)
    """
    study = _read(X, standard_errors, sample_weight, alpha, baseline)
    size = study.effects.n_effects
    with single_threaded_blas():
        return _learn(
            study.effects,
            study.weights,
            _correlation(study, residual_correlation),
            None if patterns is None else check_patterns("patterns", patterns, size, study.names),
            check_choice("method", method, ("auto", "ted", "ed")),
            None if penalty is None else check_number("penalty", penalty, 0),
            check_number("tol", tol, 0),
            check_integer("max_iter", max_iter, 1),
        )


def data_driven_patterns(study: Study, correlation: Floats) -> dict[str, Floats]:
    rows = find_strong_rows(study.effects, study.weights, correlation, _STRONG_FDR)
    return _learn(study.effects.take(rows), study.weights[rows], correlation)


def _need_strong_rows(weights: Floats) -> None:
    if len(weights) < 2:
        raise ValueError(
            f"Patterns are learned from rows with strong effects, and X has "
            f"{'only one' if len(weights) else 'none'}. Use covariances='canonical'."
        )


def _learn(
    effects: Effects,
    weights: Floats,
    correlation: Floats,
    starts: dict[str, Floats] | None = None,
    method: str = "auto",
    penalty: float | None = None,
    tol: float = _TOL_PER_ROW,
    max_iter: int = _MOST_ITERATIONS,
) -> dict[str, Floats]:
    _need_strong_rows(weights)
    size = effects.n_effects
    mixture = Deconvolution(effects, weights, correlation, size if penalty is None else penalty)
    if method == "ted" and not mixture.shares_noise:
        raise ValueError(
            "method='ted' needs the same standard errors in every row, and no missing cells. "
            "Use method='ed', or alpha=1."
        )
    if starts is None:
        estimates, _ = effects.marginals(correlation)
        starts = principal_patterns(estimates, weights, min(size, _MOST_DIRECTIONS))
        energy = np.trace(starts["tPCA"])
        starts = {name: start * energy / np.trace(start) for name, start in starts.items()}
    matrices = np.array(list(starts.values()))
    if mixture.penalty:
        # The penalty is infinite at a singular pattern.
        matrices = matrices + mixture.colouring @ mixture.colouring
    truncate = method != "ed" and mixture.shares_noise
    learned = mixture.refine(
        matrices, truncate=truncate, tol=tol * float(weights.sum()), max_iter=max_iter
    )
    return {f"learned_{name}": matrix for name, matrix in zip(starts, learned, strict=True)}
