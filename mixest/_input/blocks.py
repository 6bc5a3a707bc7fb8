"""Tables made of two blocks of columns, such as [successes | trials]."""

import re

from mixest._input.tables import Table

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[0-9]+")


def check_two_blocks(
    table: Table, layout: str, first_words: set[str], second_words: set[str], advice: str
) -> int:
    """Return the width of a block, unless the column names show another arrangement.

    `first_words` and `second_words` are what users call the columns of either block.
    """
    width, odd = divmod(table.shape[1], 2)
    if odd:
        raise ValueError(
            f"X must hold {layout}, two blocks of equal width, "
            f"but has {table.shape[1]} feature(s). {advice}"
        )
    if table.names is None:
        return width
    words = column_words(table)
    # A word that every column shares says nothing about its block.
    shared = set.intersection(*words)
    words = [own - shared for own in words]
    is_second = [bool(own & second_words) for own in words]
    is_first = [bool(own & first_words) and not own & second_words for own in words]
    for positions, marks in ((range(width), is_second), (range(width, 2 * width), is_first)):
        misplaced = [position for position in positions if marks[position]]
        # A lone match may be a condition's own name, such as a region called SE.
        if misplaced and sum(marks) == width:
            problem = "swapped" if len(misplaced) == width else "interleaved"
            raise ValueError(
                f"X must hold {layout}, one block after the other, but "
                f"{table.describe(misplaced[0])} shows that the blocks are {problem}. "
                "Reorder the columns."
            )
    _check_same_order(table, [own - first_words - second_words for own in words], layout)
    return width


def column_words(table: Table) -> list[set[str]]:
    return [{word.casefold() for word in _WORD.findall(name)} for name in table.names or []]


def _check_same_order(table: Table, subjects: list[set[str]], layout: str) -> None:
    width = len(subjects) // 2
    first, second = subjects[:width], subjects[width:]
    if first != second and sorted(map(sorted, first)) == sorted(map(sorted, second)):
        position = next(index for index in range(width) if first[index] != second[index])
        raise ValueError(
            f"The two blocks of {layout} must be in the same order, but "
            f"{table.describe(position)} is paired with {table.describe(width + position)}."
        )
