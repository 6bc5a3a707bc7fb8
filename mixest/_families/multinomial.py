"""Topics: one item, whose cells are the words."""

from typing import Any

import numpy as np
from scipy import sparse

from mixest._families.table import CellTable, make_table, sparse_features
from mixest._types import Floats, Ints


def word_table(counts: Any, weights: Floats) -> CellTable:
    """Tabulate a CSR array of shape (n_documents, n_words)."""
    return make_table(np.array([counts.shape[1]]), sparse_features(counts), weights)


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
