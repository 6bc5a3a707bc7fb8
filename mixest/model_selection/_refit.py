"""A rule for `GridSearchCV(refit=...)`."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np


def one_standard_error_rule(cv_results: Mapping[str, Any]) -> int:
    """Pick the fewest classes whose score is within one standard error of the best.

    Held-out likelihood levels off, rather than falls, beyond the true number of classes, so the
    best score alone tends to choose too many. Pass this function itself as `refit`.

    Parameters
    ----------
    cv_results : dict
        From a search with one metric, over `n_components` or `n_factors` among others.

    Returns
    -------
    int
        The chosen candidate's position.
    """
    splits = [name for name in cv_results if re.fullmatch(r"split\d+_test_score", name)]
    if len(splits) < 2:
        raise ValueError("one_standard_error_rule needs one metric and at least two splits.")
    sizes = [
        sum(
            value
            for name, value in params.items()
            if re.search(r"(^|__)n_(components|factors)$", name)
        )
        for params in cv_results["params"]
    ]
    if not any(sizes):
        raise ValueError("one_standard_error_rule needs a search over n_components or n_factors.")
    scores = np.array([cv_results[name] for name in splits])
    means = scores.mean(axis=0)
    best = np.nanargmax(means)
    close = np.flatnonzero(
        means >= means[best] - scores[:, best].std(ddof=1) / np.sqrt(len(splits))
    )
    return int(min(close, key=lambda candidate: (sizes[candidate], -means[candidate])))
