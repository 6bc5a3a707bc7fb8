"""Topics: one item, whose cells are the words."""

from typing import Any

import numpy as np
from scipy import sparse
from scipy.special import gammaln

from mixest._families.table import CellTable, make_table
from mixest._types import Floats, Ints

_DENSE_SHARE = 0.1


def word_table(counts: Any, weights: Floats) -> CellTable:
    """Tabulate a CSR array of shape (n_documents, n_words)."""
    n_documents, n_words = counts.shape
    features = sparse.hstack([sparse.csr_array(np.ones((n_documents, 1))), counts], "csr").T
    # Where this many entries are filled, the dense form is faster and about as small.
    if features.nnz > _DENSE_SHARE * n_documents * (n_words + 1):
        features = features.toarray(order="C")
    return make_table(np.array([n_words]), features, weights)


def log_coefficients(counts: Any) -> Floats:
    """Return the log of the number of orders in which each document's words could fall."""
    terms = sparse.csr_array(
        (gammaln(counts.data + 1), counts.indices, counts.indptr), counts.shape
    )
    return gammaln(counts.sum(axis=1) + 1) - terms.sum(axis=1)


def draw_documents(topics: Floats, labels: Ints, lengths: Ints, rng: np.random.Generator) -> Any:
    """Return a CSR array of word counts, at a cost of the lesser of length and vocabulary."""
    n_words = topics.shape[1]
    entries = []
    for label, topic in enumerate(topics):
        short = np.flatnonzero((labels == label) & (lengths < n_words))
        rows = np.repeat(short, lengths[short])
        entries.append((np.ones_like(rows), rows, rng.choice(n_words, len(rows), p=topic)))
        long = np.flatnonzero((labels == label) & (lengths >= n_words))
        drawn = sparse.coo_array(rng.multinomial(lengths[long], topic))
        entries.append((drawn.data, long[drawn.row], drawn.col))
    counts, rows, words = map(np.concatenate, zip(*entries, strict=True))
    return sparse.csr_array((counts, (rows, words)), shape=(len(labels), n_words))
