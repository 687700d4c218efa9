"""Paragraphs and aligned columns for the terminal. Text is never markup, and piped lines are never wrapped."""

from collections.abc import Iterable, Sequence

from rich.cells import cell_len
from rich.console import Console
from rich.text import Text

from trialyard.core.masking import printable

MAX_WIDTH = 120
_MAX_PADDING = 60

Cell = str | tuple[str, str]
"""Text, or text and its style."""


def _text(cell: Cell) -> Text:
    text, style = (cell, "") if isinstance(cell, str) else cell
    return Text(printable(text).replace("\n", " ").replace("\t", " "), style)


class Page:
    """Standard output."""

    def __init__(self) -> None:
        self._console = Console(highlight=False, soft_wrap=True)

    def line(self, *parts: Cell, indent: int = 0) -> None:
        """One paragraph."""
        text = Text.assemble(*map(_text, parts))
        if not self._console.is_terminal:
            return print(" " * indent + text.plain)
        for line in text.wrap(self._console, max(min(self._console.width, MAX_WIDTH) - indent, 20)):
            line.rstrip()
            self._console.print(Text(" " * indent) + line)
        return None

    def heading(self, *parts: Cell) -> None:
        """Starts a section. The first part is bold unless it has a style."""
        print()
        self.line((parts[0], "bold") if isinstance(parts[0], str) else parts[0], *parts[1:])

    def columns(self, header: Sequence[str], rows: Iterable[Sequence[Cell]], *, indent: int = 2) -> None:
        """A table. A heading that starts with `>` aligns right, and a column with nothing in it is left out."""
        body = [[_text(cell) for cell in row] for row in rows]
        kept = [number for number in range(len(header)) if any(row[number].plain for row in body)]
        table = [[_text((name.removeprefix(">"), "dim")) for name in header], *body] if any(header) else body
        widths = {n: min(max(cell_len(row[n].plain) for row in table), _MAX_PADDING) for n in kept}
        for row in table if kept else ():
            line = Text(" " * indent)
            for number, width in widths.items():
                gap = Text(" " * (width - cell_len(row[number].plain)))
                line += (gap + row[number] if header[number].startswith(">") else row[number] + gap) + "  "
            line.rstrip()
            self._console.print(line) if self._console.is_terminal else print(line.plain)
