"""Results as tables, in plain text and in a notebook. Users' labels are never markup."""

import html
import math
import textwrap
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass

_MOST_ROWS = 300


def _printable(text: object) -> str:
    """Control characters would break the layout, or drive the terminal."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(text))


def _width(text: str) -> int:
    return sum(
        0 if unicodedata.combining(char) else 1 + (unicodedata.east_asian_width(char) in "WF")
        for char in text
    )


def number(value: float, digits: int = 3) -> str:
    """Fixed decimals, unless they would hide the value; a dash for NaN."""
    if math.isnan(value):
        return "-"
    if 1e-9 < abs(value) < 0.5 * 10**-digits or abs(value) >= 1e10:
        return f"{value:.1e}"
    return f"{value:z.{digits}f}"


@dataclass(frozen=True, repr=False)
class TextTable:
    """A titled table whose first column holds labels."""

    title: str
    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    notes: Sequence[str] = ()

    def _lines(self) -> list[list[str]]:
        lines = [self.header, *self.rows[:_MOST_ROWS]]
        if len(self.rows) > _MOST_ROWS:
            lines.append(
                [f"... {len(self.rows) - _MOST_ROWS:,} more", *[""] * len(self.header[1:])]
            )
        return [list(map(_printable, line)) for line in lines]

    def __repr__(self) -> str:
        lines = self._lines()
        widths = [max(map(_width, column)) for column in zip(*lines, strict=True)]
        text = []
        for line in lines:
            pads = [" " * (width - _width(cell)) for cell, width in zip(line, widths, strict=True)]
            cells = [pad + cell for pad, cell in zip(pads[1:], line[1:], strict=True)]
            text.append("  ".join([line[0] + pads[0], *cells]).rstrip())
        notes = [textwrap.fill(_printable(note), 100) for note in self.notes]
        return "\n".join([_printable(self.title), *text, *notes])

    def _repr_html_(self) -> str:
        header, *rows = [list(map(html.escape, line)) for line in self._lines()]
        head = "".join(f"<th>{cell}</th>" for cell in header)
        body = "".join(
            f'<tr><th style="text-align: left">{label}</th><td>{"</td><td>".join(cells)}</td></tr>'
            for label, *cells in rows
        )
        notes = "".join(f"<p>{html.escape(note)}</p>" for note in self.notes)
        # The classes keep a notebook from typesetting labels such as "$10-$20".
        return (
            f'<div class="tex2jax_ignore mathjax_ignore"><table><caption>{html.escape(self.title)}'
            f"</caption><thead><tr>{head}</tr></thead><tbody>{body}</tbody></table>{notes}</div>"
        )


class ShownAsTable:
    """For results that print as the table that `_table` builds."""

    def _table(self) -> TextTable:
        raise NotImplementedError

    def __repr__(self) -> str:
        return repr(self._table())

    def _repr_html_(self) -> str:
        return self._table()._repr_html_()
