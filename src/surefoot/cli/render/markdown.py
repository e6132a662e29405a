"""The model's Markdown, drawn while it streams."""

import re
from collections.abc import Iterator
from typing import ClassVar

from markdown_it import MarkdownIt
from markdown_it.token import Token
from rich.console import Console, ConsoleOptions, RenderResult
from rich.markdown import CodeBlock, Heading, Markdown, MarkdownElement, Paragraph, TableElement
from rich.syntax import Syntax
from rich.table import Table
from rich.text import Text

from surefoot.cli.layout import Line, fit
from surefoot.views.text import visible_output

# Each rule that is off could hide text, or make a character that was not written. Its source is shown instead.
_HIDING = ["entity", "image", "link", "autolink", "reference"]
_PARSER = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"]).disable(_HIDING)
_WITHOUT_TABLES = MarkdownIt("commonmark", {"html": False}).enable("strikethrough").disable(_HIDING)
_CELL_BORDER = re.compile(r"(?<!\\)\|")
_DEEPEST = 12


class _Paragraph(Paragraph):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from fit([Line(self.text)], options.max_width)


class _Heading(Heading):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        yield from fit([Line(self.text)], options.max_width)


class _Code(CodeBlock):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        code = self.text.plain.rstrip("\n")
        coloured = Syntax(code, self.lexer_name, theme="ansi_dark").highlight(code)
        coloured.rstrip()
        yield from fit([Line(coloured, Text("  "), exact=True)], options.max_width)


class _Table(TableElement):
    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        for table in super().__rich_console__(console, options):
            assert isinstance(table, Table)
            table.show_edge = False
            for column in table.columns:
                column.overflow = "fold"
            yield table


class _Markdown(Markdown):
    elements: ClassVar[dict[str, type[MarkdownElement]]] = {
        **Markdown.elements,
        "paragraph_open": _Paragraph,
        "heading_open": _Heading,
        "fence": _Code,
        "code_block": _Code,
        "table_open": _Table,
    }

    def __init__(self, tokens: list[Token]) -> None:
        super().__init__("", hyperlinks=False)
        self.parsed = tokens
        for child in (child for token in tokens for child in token.children or ()):
            if child.type == "softbreak":  # In a chat, a new line is meant.
                child.type = "hardbreak"


def markdown_lines(console: Console, source: str) -> list[Line]:
    source = visible_output(source)
    tokens = _PARSER.parse(source)
    if any(token.level > _DEEPEST for token in tokens):  # The parser drops what lies deeper still.
        return [Line(Text(source.rstrip()))]
    if _loses_cells(tokens, source.split("\n")):
        tokens = _WITHOUT_TABLES.parse(source)
    for token in tokens:
        if token.type == "fence" and len(token.info.split()) > 1:  # More than a language's name.
            token.content = f"{token.info}\n{token.content}"
    rows = list(_rows(console, _Markdown(tokens)))
    while rows and not rows[0].plain:
        del rows[0]
    while rows and not rows[-1].plain:
        del rows[-1]
    return [Line(row) for row in rows]


def _loses_cells(tokens: list[Token], source: list[str]) -> bool:
    """A table drops the cells beyond its heading's, as when one holds a shell pipeline."""
    for start, end in (token.map for token in tokens if token.type == "table_open" and token.map):
        heading, *body = (len(_CELL_BORDER.findall(row.strip("> |"))) for row in source[start:end])
        if max(body) > heading:
            return True
    return False


def _rows(console: Console, markdown: Markdown) -> Iterator[Text]:
    for segments in console.render_lines(markdown, pad=False):
        row = Text.assemble(*((segment.text, segment.style or "") for segment in segments))
        row.rstrip()
        yield row


class MarkdownStream:
    """Only the last block can still change, so the blocks before it are handed over for good."""

    def __init__(self, console: Console) -> None:
        self._console = console
        self._pending = ""
        self._parsed = 0
        self._fence = ""

    def feed(self, text: str) -> None:
        self._pending += text

    def settled(self) -> list[Line]:
        whole = self._pending.rfind("\n") + 1
        if whole <= self._parsed * 1.1:  # Parsing a growing block at every line would take quadratic time.
            return []
        rows = self._pending[:whole].split("\n")
        blocks = [t for t in _PARSER.parse(visible_output(self._pending[:whole])) if t.level == 0 and t.map]
        start = blocks[-1].map[0] if len(blocks) > 1 and blocks[-1].map else 0
        self._fence = blocks[-1].markup + blocks[-1].info if blocks and blocks[-1].type == "fence" else ""
        done = "".join(row + "\n" for row in rows[:start])
        self._pending, self._parsed = self._pending[len(done) :], whole - len(done)
        return self._block(done)

    def unsettled(self, height: int) -> list[Line]:
        """The end of the last block."""
        tail = "\n".join(self._pending[-height * self._console.width :].split("\n")[-height:])
        return self._block(tail if len(tail) == len(self._pending) else f"{self._fence}\n{tail}")[-height:]

    def finish(self) -> list[Line]:
        rest, self._pending, self._parsed, self._fence = self._pending, "", 0, ""
        return self._block(rest)

    def _block(self, source: str) -> list[Line]:
        return [Line(), *markdown_lines(self._console, source)] if source.strip() else []
