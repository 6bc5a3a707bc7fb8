"""Tables of counts, dense or sparse."""

from typing import Any

import numpy as np
from scipy import sparse

from mixest._input.tables import Table, read_numbers, refuse_cells
from mixest._types import Floats

LARGEST_COUNT = 10**12
_BLOCK_CELLS = 2**22


def check_counts(table: Table, values: Any, advice: str = "") -> None:
    stored = values.data if sparse.issparse(values) else values
    rule = f"Negative values in data: X holds counts. {advice}"
    refuse_cells(table, stored < 0, values, rule.strip())
    rule = f"X holds counts, which are whole numbers up to {LARGEST_COUNT:.0e}. {advice}"
    refuse_cells(
        table, (stored != np.floor(stored)) | (stored > LARGEST_COUNT), values, rule.strip()
    )


def read_word_counts(table: Table) -> Any:
    """Return the counts as a CSR array of floats."""
    counts = table.source if table.is_sparse else _compressed(table)
    rule = "A word count cannot be NaN; use 0 for a word that does not occur."
    refuse_cells(table, np.isnan(counts.data), counts, rule)
    check_counts(table, counts, "Use CountVectorizer, not TfidfVectorizer.")
    return counts


def _compressed(table: Table) -> Any:
    source: Floats = table.source if table.is_numeric_array else read_numbers(table)
    size = max(_BLOCK_CELLS // table.shape[1], 1)
    blocks = [
        sparse.csr_array(source[first : first + size].astype(np.float64))
        for first in range(0, len(source), size)
    ]
    return sparse.vstack(blocks, "csr")
