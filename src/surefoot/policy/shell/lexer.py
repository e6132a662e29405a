"""Reads words as the shell does: their quotes, escapes and expansions."""

import re
from abc import ABC, abstractmethod
from collections.abc import Iterable
from dataclasses import dataclass

from surefoot.policy.shell.syntax import (
    Arithmetic,
    Parameter,
    Part,
    RawWord,
    Script,
    Substitution,
    Text,
    Unparsed,
    Unread,
)

_PLAIN = re.compile(r"[^ \t\n|&;()<>\\'\"$`]++")
_PLAIN_QUOTED = re.compile(r'[^\\"$`]++')
_PLAIN_ARITHMETIC = re.compile(r"[\w \t+*/%<>=!&|^~?:,-]++", re.ASCII)
_NAME = re.compile(r"\$(?:([A-Za-z_]\w*+)(?!\\\n)|([\d@*#?$!-]))", re.ASCII)
_BRACED = re.compile(
    r"\$\{(#?)([A-Za-z_]\w*+|\d++|[@*#?$])"
    r"(\[[\d@*]\]|:\d++(?::\d++)?|(?::?[-+?]|[#%/^,])(?:[^{}'\"`\\$()\n]|\$\w)*+)?\}",
    re.ASCII,
)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\.)*+)'", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)


@dataclass
class Lexer(ABC):
    source: str
    at: int
    end: int
    lenient: bool

    @abstractmethod
    def _substitution(self) -> Script:
        """The script that starts here, up to and with its `)`."""

    @abstractmethod
    def _script_between(self, start: int, end: int) -> Script: ...

    def _doubt(self) -> None:
        """Shells disagree about what stands here, or it is beyond the analysis."""
        if not self.lenient:
            raise Unparsed

    def _ahead(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.at, self.end)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.source, self.at, self.end):
            self.at = match.end()
        return match

    def _word(self, *, may_be_empty: bool = False) -> RawWord:
        start = self.at
        parts: list[Part] = []
        if self._ahead("#") and not may_be_empty:
            raise Unparsed
        while self.at < self.end:
            if plain := self._take(_PLAIN):
                parts.append(Text(plain[0], False, plain.start()))
            elif self._ahead("\\", "'", '"', "$", "`"):
                parts += self._special()
            elif self._ahead("<(", ">("):
                self.at += 2
                parts.append(Substitution(self._substitution(), True, as_file=True))
            else:
                break
        if not (parts or may_be_empty):
            raise Unparsed
        return RawWord(self.source[start : self.at], tuple(parts), start)

    def _special(self) -> list[Part]:
        if self._ahead("\\"):
            return [Text(escaped, True)] if (escaped := self._escape()) else []
        if self._ahead("$", "`"):
            return [self._expansion(quoted=False)]
        quote, self.at = self.source[self.at], self.at + 1
        if quote == '"':
            parts = [Text("", True), *self._quoted()]
        else:
            start, self.at = self.at, max(self.at, self.source.find("'", self.at, self.end))
            parts = [Text(self.source[start : self.at], True, start, "'")]
        if not self._ahead(quote):
            raise Unparsed
        self.at += 1
        return parts

    def _escape(self) -> str:
        self.at += 2
        if self.at > self.end:
            raise Unparsed
        return self.source[self.at - 1].replace("\n", "")

    def _quoted(self) -> list[Part]:
        parts: list[Part] = []
        while self.at < self.end and not self._ahead('"'):
            if plain := self._take(_PLAIN_QUOTED):
                parts.append(Text(plain[0], True, plain.start(), '"'))
            elif self._ahead("\\"):
                escaped = self._escape()
                parts.append(Text(escaped if escaped in '$`"\\' else "\\" + escaped, True))
            else:
                parts.append(self._expansion(quoted=True))
        return parts

    def _here_text(self) -> tuple[Part, ...]:
        parts = self._quoted()
        while self._ahead('"'):
            self.at += 1
            parts += [Text('"', True, self.at - 1, '"'), *self._quoted()]
        return tuple(parts)

    def _expansion(self, *, quoted: bool) -> Part:
        if inner := self._take(_BACKTICKS):
            if re.search(r'\\[$`\\"\n]', inner[1]):
                self._doubt()  # Backticks remove a level of escapes, and shells differ on which.
                return Unread(inner[0])
            return Substitution(self._script_between(*inner.span(1)), quoted)
        if self._ahead("`"):
            raise Unparsed
        if self._ahead("$(("):
            return self._arithmetic()
        if self._ahead("$("):
            self.at += 2
            return Substitution(self._substitution(), quoted)
        if name := self._take(_NAME):
            return Parameter(name[1] or name[2], quoted, source=f"${{{name[1] or name[2]}}}")
        if braced := self._take(_BRACED):
            return Parameter("#" if braced[1] else braced[2], quoted, braced[3] or "", braced[0])
        if not quoted and (string := self._take(_ANSI_C)):
            if "\\'" in string[1]:
                self._doubt()
            # dash has no such strings, so only a tab or line end is taken at its value.
            value = {r"\t": "\t", r"\n": "\n", r"\r": "\r"}.get(string[1])
            return Text(value, True) if value else Parameter("", True, source=string[0])
        if self._ahead("${", "$["):
            return self._unread("{}" if self._ahead("${") else "[]")
        self.at += 1
        following = self.source[self.at : self.at + 2]
        if re.match(r"\w|\\\n", following, re.ASCII) or (not quoted and self._ahead("'")):
            raise Unparsed
        if not quoted and self._ahead('"'):
            self._doubt()
        return Text("$", True, self.at - 1, '"' * quoted)

    def _arithmetic(self) -> Part:
        start, self.at = self.at, self.at + 3
        parts: list[Part] = []
        depth = 0
        while depth or not self._ahead("))"):
            if plain := self._take(_PLAIN_ARITHMETIC):
                parts.append(Text(plain[0], True))
            elif self._ahead("$", "`"):
                parts.append(self._expansion(quoted=True))
            elif self._ahead("(") or (depth and self._ahead(")")):
                depth += 1 if self._ahead("(") else -1
                parts.append(Text(" ", True))
                self.at += 1
            else:
                return self._unread("()", start, parts, depth + 2)
        self.at += 2
        return Arithmetic(tuple(parts))

    def _unread(self, brackets: str, start: int | None = None, read: Iterable[Part] = (), depth: int = 0) -> Unread:
        """Skips to where the next opening bracket closes, or the `depth` that are open since `start`."""
        self._doubt()
        start, parts = self.at if start is None else start, list(read)
        self.at += not depth and self._ahead("$")
        while self.at < self.end:
            if self._ahead("\\", "'", '"', "$", "`"):
                parts += self._special()
                continue
            character, self.at = self.source[self.at], self.at + 1
            depth += (character == brackets[0]) - (character == brackets[1])
            if not depth:
                return Unread(self.source[start : self.at], tuple(parts))
        raise Unparsed
