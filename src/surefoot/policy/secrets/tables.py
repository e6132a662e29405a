"""Secrets that only their column's heading gives away, in Markdown, CSV and the output of database clients."""

import re

from surefoot.policy.secrets.context import Span, compiled, same_prefix
from surefoot.policy.secrets.settings import is_harmless, looks_made

GAP = "[… lines left out …]"
"""A table goes on after this line."""

_PASSWORD = r"(?i:pass(?:word|wd|phrase)|pwd|authentication_string)|密[ 　]{0,2}[码碼]|口令"
# These head lists of names too.
_OTHER = r"(?i:pass|pw|secret|token|(?:api|secret|access|private)[ _]?key)|[密秘私][钥鑰]|令牌"
_ENDING = r"""(?i:_?hash)?(?: ?[(（][^)）\n]{1,20}[)）])?["*`]{0,2}"""
TABLE_HINT = rf"(?=[AaPpSsTt密口秘私令])(?:{_PASSWORD}|{_OTHER}){_ENDING}(?: *+[|│,;\t]|  |\r?$)"
_HEADING = rf"""(?<!\w)["*`]{{0,2}}(?:[A-Za-z]{{1,20}}[ -]|\w{{0,30}}?)(?:({_PASSWORD})|{_OTHER}){_ENDING}$"""
_LABEL = r"""["*`]{0,2}(?:[^\W\d][\w /()（）-]{0,40}|#)?["*`]{0,2}"""
_RULE = r"[-─=]{3}[-─=+|:┼┤┘┴ ]*+$|-:? ?\|[-|: ]*+$"
_CELL = {
    "|": r"(?:^|\|)((?:\\.|[^|])*+)",
    "│": r"(?:^|│)([^│]*+)",
    **{mark: rf'(?:^|{mark})((?:"[^"]*+"|[^{mark}])*+)' for mark in ",;\t"},
    "  ": r"(\S++(?: \S++)*+)",
}
_LONGEST_LINE = 4096


class Tables:
    def __init__(self) -> None:
        self._columns: dict[int, bool] = {}  # Whether each is sure to hold passwords.
        self._mark = self._prefix = ""
        self._width = self._rows = 0
        self._ruled = self._after_rule = self._tight = False

    @property
    def idle(self) -> bool:
        return not self._columns

    def feed(self, line: str) -> list[Span]:
        """The secrets in this line."""
        line = line[:_LONGEST_LINE].rstrip("\r\n")
        if self._columns and line == GAP:
            return []
        if self._columns and not self._after_rule and _is_rule(line):
            self._ruled, self._after_rule = self._ruled or not self._rows, True
            return []
        self._after_rule = False
        if self._columns and not _is_rule(line):
            cells = _cells(line, self._mark)
            # Database clients do not escape a bar in a value.
            if len(cells) == self._width or (self._ruled and self._mark == "|" and len(cells) > self._width):
                return self._row(line, cells)
        self._columns = {}
        if compiled(TABLE_HINT).search(line):
            self._start(line)
        return []

    def _start(self, line: str) -> None:
        for mark in _CELL:
            cells = [line[slice(*cell)] for cell in _cells(line, mark)]
            names = {n: name for n, cell in enumerate(cells) if (name := compiled(_HEADING).search(cell[-200:]))}
            # The first cell may have a line number or a file's name before it.
            if names and len(cells) > 1 and all(compiled(_LABEL).fullmatch(cell) for cell in cells[1:]):
                self._columns = {n: name[1] is not None for n, name in names.items()}
                self._prefix = same_prefix(cells[0][: names[0].start()]) if 0 in names else ""
                self._mark, self._width, self._rows, self._ruled = mark, len(cells), 0, False
                # Without a rule under the heading, this may be a list of names and values, or code.
                self._tight = all(cells[1:]) and f"{mark} " not in line and mark != "  " and 0 not in names
                return

    def _row(self, line: str, cells: list[Span]) -> list[Span]:
        self._rows += 1
        spans = []
        for column, is_sure in self._columns.items():
            start, end = cells[column][0], cells[column + len(cells) - self._width][1]
            cell = re.compile(rf"{'' if column else self._prefix}(\"|`|\*\*|)(.{{4,}})\1").fullmatch(line, start, end)
            if not cell or is_harmless(value := cell[2]) or not compiled(r"[A-Za-z0-9]").search(value):
                continue
            if (is_sure and (self._ruled or self._tight)) or (
                looks_made(value) and (self._ruled or self._mark != "  ")
            ):
                spans.append(cell.span(2))
        return spans


def _is_rule(line: str) -> bool:
    return compiled(_RULE).search(line.rstrip()[-40:]) is not None


def _cells(line: str, mark: str) -> list[Span]:
    """Without their padding."""
    cells = compiled(_CELL[mark]).finditer(f" {line}")  # The blank keeps a first cell that is empty.
    return [(cell.end(1) - len(cell[1].lstrip()) - 1, cell.start(1) + len(cell[1].rstrip()) - 1) for cell in cells]
