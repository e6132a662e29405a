"""Lines with a hanging indent, fitted to the window. Text reaches rich only as `Text`, so never as markup."""

import re
import sys
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

from rich.cells import cell_len, chop_cells
from rich.console import Console
from rich.text import Text
from rich.theme import Theme

from surefoot.views.text import visible

_THEME = Theme({"amber": "yellow", "grey": "dim", "markdown.code": "cyan"})
_NEVER_WRAP = 10**7
_WIDE = "\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uff60"
# Chinese has no spaces: a line may end after any character, but not before its punctuation.
_WORD = rf"[（“《]?(?:[{_WIDE}]|[^\s{_WIDE}]+)[，。、；：！？）”》]*\s*|\s+"


class _Console(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError


def open_console() -> Console:
    width = None if sys.stdout.isatty() else _NEVER_WRAP
    return _Console(theme=_THEME, width=width, markup=False, emoji=False, highlight=False)


@dataclass(frozen=True)
class Line:
    body: Text = field(default_factory=Text)
    lead: Text = field(default_factory=Text)
    exact: bool = False
    """Every character counts, as in a command: it folds at the edge, and a mark tells a fold from a new line."""
    note: Text | None = None
    """Follows the body, on a row of its own if it does not fit."""


def styled(*parts: str | tuple[str, str]) -> Text:
    """Parts are text, or text and style. Hidden characters are spelt out here, whoever wrote them."""
    pairs = ((part, "") if isinstance(part, str) else part for part in parts)
    return Text.assemble(*((visible(text), style) for text, style in pairs))


def line(*parts: str | tuple[str, str], lead: str = "", tone: str = "", exact: bool = False, note: str = "") -> Line:
    return Line(styled(*parts), styled((lead, tone)), exact, styled((note, tone)) if note else None)


def wrap(text: Text, width: int, *, exact: bool = False) -> Iterable[Text]:
    """`text` is one line."""
    plain = text.plain
    if cell_len(plain) <= width:
        return [text]
    breaks, position, used = [], 0, 0
    for word in [plain] if exact else re.findall(_WORD, plain):
        for piece in [word] if cell_len(word.rstrip()) <= width and not exact else chop_cells(word, width):
            if used and used + cell_len(piece if exact else piece.rstrip()) > width:
                breaks.append(position)
                used = 0
            position, used = position + len(piece), used + cell_len(piece)
    rows = text.divide(breaks)
    for row in () if exact else rows:
        row.rstrip()
    return rows


def fit(lines: Iterable[Line], width: int) -> Iterator[Text]:
    for each in lines:
        indent = each.lead.cell_len
        blank, folded = Text(" " * indent), Text("↪ ".rjust(indent), "dim")
        parts = list(each.body.split("\n", allow_blank=True))
        if each.note and indent + parts[-1].cell_len + 2 + each.note.cell_len <= width:
            parts[-1] = Text.assemble(parts[-1], "  ", each.note)
        elif each.note:
            parts.append(each.note)
        for number, part in enumerate(parts):
            part.expand_tabs(4)
            opening = each.lead if number == 0 or each.lead.plain.endswith("│ ") else blank
            for fold, row in enumerate(wrap(part, max(width - indent, 8), exact=each.exact)):
                yield Text.assemble(opening if fold == 0 else folded if each.exact and indent else blank, row)


def write(console: Console, lines: Iterable[Line]) -> None:
    if rows := list(fit(lines, console.width)):
        console.print(Text("\n").join(rows), soft_wrap=True)


def clipped(lines: Iterable[Line], width: int) -> list[Text]:
    """One row for each line, for the part of the screen that is redrawn."""
    rows = [Text.assemble(each.lead, each.body.split("\n", allow_blank=True)[0]) for each in lines]
    for row in rows:
        row.expand_tabs(4)
        row.truncate(width, overflow="ellipsis")
    return rows
