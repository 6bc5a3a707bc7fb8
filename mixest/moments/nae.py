"""The not-all-equal (NAE) condition of Gordon (2023), Definition 46, in polynomial time.

The definition ranges over all sets of components. Fix one member of a set: the features that
vary within the set are those in which another member differs from it. By Hall's theorem, the
worst set that holds this member comes from one maximum matching of components to features.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.sparse import csr_array
from scipy.sparse.csgraph import maximum_bipartite_matching

from mixest._input.parameters import check_number
from mixest._types import Bools, Ints
from mixest.moments.hadamard import check_matrix


@dataclass(frozen=True)
class NaeDeficiency:
    """The set of components that the fewest features tell apart.

    Attributes
    ----------
    deficiency : int
        ``len(features) - len(components)``, the thesis's epsilon. It is -1 when the NAE
        condition holds, and lower otherwise.
    components : tuple of int
        A smallest set of components that attains it.
    features : tuple of int
        The features that are not constant on those components.
    """

    deficiency: int
    components: tuple[int, ...]
    features: tuple[int, ...]


def _colour(probabilities: Any, tol: float) -> Ints:
    """Number the distinct values of each feature; values chained by gaps within tol are one."""
    matrix = check_matrix(probabilities)
    order = matrix.argsort(axis=0)
    gaps = np.diff(np.take_along_axis(matrix, order, axis=0), axis=0)
    colours = np.zeros(matrix.shape, dtype=np.intp)
    np.put_along_axis(colours, order[1:], (gaps > check_number("tol", tol, 0)).cumsum(0), axis=0)
    return colours


def _match(differs: Bools) -> Ints:
    """Return the feature matched to each component, or -1."""
    return maximum_bipartite_matching(csr_array(differs), perm_type="column")


def _worst_set(differs: Bools) -> NaeDeficiency:
    """Follow alternating paths from the unmatched components to the most deficient set."""
    matching = _match(differs)
    members = matching < 0
    while True:
        features = np.flatnonzero(differs[members].any(axis=0))
        reached = members | np.isin(matching, features)
        if (reached == members).all():
            break
        members = reached
    components = np.flatnonzero(members)
    return NaeDeficiency(
        len(features) - len(components), tuple(components.tolist()), tuple(features.tolist())
    )


def nae_deficiency(probabilities: Any, *, tol: float = 0.0) -> NaeDeficiency:
    """Minimise, over sets of components, the features that vary on the set less its size.

    Parameters
    ----------
    probabilities : array-like of shape (n_components, n_features)
        The mean of each feature in each component.
    tol : float, default=0
        Values of a feature that are this close count as equal.

    Returns
    -------
    NaeDeficiency

    Examples
    --------
    >>> nae_deficiency([[0.1, 0.5], [0.2, 0.5], [0.7, 0.5]])
    NaeDeficiency(deficiency=-2, components=(0, 1, 2), features=(0,))
    """
    colours = _colour(probabilities, tol)
    witnesses = (_worst_set(colours != member) for member in colours)
    return min(witnesses, key=lambda found: (found.deficiency, len(found.components)))


def satisfies_nae(probabilities: Any, *, tol: float = 0.0) -> bool:
    """Tell whether at least s - 1 features vary on every set of s components.

    The condition gives the Hadamard extension full rank (Theorem 47). From four components
    on, the rank can be full without it.

    Parameters
    ----------
    probabilities, tol
        As in `nae_deficiency`.

    Returns
    -------
    bool

    Examples
    --------
    >>> satisfies_nae([[0.1, 0.1], [0.2, 0.2], [0.7, 0.7]])
    True
    """
    return nae_deficiency(probabilities, tol=tol).deficiency == -1


def nae_features(probabilities: Any, *, tol: float = 0.0) -> Ints:
    """Find n_components - 1 features that satisfy the NAE condition alone (Theorem 47(a)).

    Parameters
    ----------
    probabilities, tol
        As in `nae_deficiency`. The matrix must satisfy the condition.

    Returns
    -------
    ndarray of shape (n_components - 1,)
        Rising feature indices.

    Examples
    --------
    >>> nae_features([[0.1, 0.5, 0.1], [0.2, 0.5, 0.2], [0.7, 0.5, 0.7]])
    array([0, 2])
    """
    worst = nae_deficiency(probabilities, tol=tol)
    if worst.deficiency < -1:
        raise ValueError(
            f"probabilities must satisfy the NAE condition, but components {worst.components} "
            f"differ only in features {worst.features}."
        )
    colours = _colour(probabilities, tol)
    matchings = np.array([_match(colours != member) for member in colours])
    kept = np.isin(np.arange(colours.shape[1]), matchings)
    # By the theorem, a set from which no feature can be dropped has n_components - 1 of them.
    for feature in np.flatnonzero(kept):
        kept[feature] = False
        for member in np.flatnonzero((matchings == feature).any(axis=1)):
            matching = _match((colours != colours[member]) & kept)
            if (matching < 0).sum() > 1:
                kept[feature] = True
                break
            matchings[member] = matching
    return np.flatnonzero(kept)
