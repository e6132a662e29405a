"""Reads the words and redirections of one simple command, as the shell does.

tree-sitter finds where commands are, but its words mislead: it misses backticks, splits a word at a line
continuation, and takes arguments for redirection targets.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

from surefoot.policy.shell.syntax import (
    Arithmetic,
    Parameter,
    Part,
    RawWord,
    Redirection,
    Script,
    Simple,
    Substitution,
    Text,
    Unparsed,
)

_BLANKS = re.compile(r"(?:[ \t]|\\\n)*+")
_REDIRECTION = re.compile(r"([0-9]?)(<<<|<<-|<<|<&|<>|<(?!\()|>>|>&|>\||>(?!\())|(&>>?)")
_ASSIGNMENT = re.compile(r"([A-Za-z_]\w*+)=", re.ASCII)
_TEST_OPERATOR = re.compile(r"&&|\|\|")
_PLAIN = re.compile(r"[^ \t\n|&;()<>\\'\"$`]++")
_PLAIN_QUOTED = re.compile(r'[^\\"$`]++')
_PLAIN_ARITHMETIC = re.compile(r"[\w \t+*/%<>=!&|^~?:,-]++", re.ASCII)
_NAME = re.compile(r"\$(?:([A-Za-z_]\w*+)(?!\\\n)|([\d@*#?$!-]))", re.ASCII)
_BRACED = re.compile(
    r"\$\{(#?)([A-Za-z_]\w*+|\d++|[@*#?$])"
    r"(\[[\d@*]\]|:\d++(?::\d++)?|(?::?[-+?]|[#%/^,])(?:[^{}'\"`\\$()\n]|\$\w)*+)?\}",
    re.ASCII,
)
_ANSI_C = re.compile(r"\$'((?:[^'\\]|\\[^'])*+)'")
_RESERVED = re.compile(r"if|then|elif|else|fi|for|while|until|do|done|case|esac|select|function|coproc|[{}!]")


@dataclass
class Lexer:
    source: str
    at: int
    end: int
    nested: Callable[[int], tuple[Script, int]]  # The substitution that starts here, and where it ends.
    parse: Callable[[str], Script]

    def command(self) -> Simple:
        command = Simple()
        while self._more():
            testing = bool(command.words) and command.words[0].source == "[["
            if testing and command.words[-1].source != "]]" and (operator := self._take(_TEST_OPERATOR)):
                command.words.append(RawWord(operator[0], (Text(operator[0], True),)))
            elif operator := self._take(_REDIRECTION):
                self._more()
                command.redirections.append(Redirection(operator[2] or operator[3], self._word(), operator[1] or ""))
            elif command.redirections and command.redirections[-1].operator.startswith("&"):
                raise Unparsed  # To dash, `a &>file b` is two commands.
            elif not command.words and (name := self._take(_ASSIGNMENT)):
                command.assignments.append((name[1], self._word(may_be_empty=True)))
            else:
                command.words.append(self._word())
                # Before a redirection, bash takes `{name}` for a variable and `12` for a descriptor.
                if self._ahead("<", ">") and re.search(r"\}$|^\d+$", command.words[-1].source):
                    raise Unparsed
        if command.words and _RESERVED.fullmatch(command.words[0].source.replace("\\\n", "")):
            raise Unparsed
        return command

    def words(self) -> list[RawWord]:
        words = []
        while self._more():
            words.append(self._word())
        return words

    def here_document(self) -> tuple[Part, ...]:
        parts = self._quoted()
        while self._ahead('"'):
            self.at += 1
            parts += [Text('"', True), *self._quoted()]
        return tuple(parts)

    def _more(self) -> bool:
        self._take(_BLANKS)
        return self.at < self.end

    def _ahead(self, *texts: str) -> bool:
        return self.source.startswith(texts, self.at, self.end)

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        if match := pattern.match(self.source, self.at, self.end):
            self.at = match.end()
        return match

    def _until(self, closer: str) -> str:
        """The text between the character here and the next `closer`."""
        start, end = self.at + 1, self.source.find(closer, self.at + 1, self.end)
        if end < 0:
            raise Unparsed
        self.at = end + 1
        return self.source[start:end]

    def _word(self, *, may_be_empty: bool = False) -> RawWord:
        start = self.at
        parts: list[Part] = []
        if self._ahead("#") and not may_be_empty:
            raise Unparsed
        while self.at < self.end:
            if plain := self._take(_PLAIN):
                parts.append(Text(plain[0], False))
            elif self._ahead("\\"):
                if escaped := self._escape():
                    parts.append(Text(escaped, True))
            elif self._ahead("'"):
                parts.append(Text(self._until("'"), True))
            elif self._ahead('"'):
                self.at += 1
                parts += [Text("", True), *self._quoted()]
                if not self._ahead('"'):
                    raise Unparsed
                self.at += 1
            elif self._ahead("$", "`"):
                parts.append(self._expansion(quoted=False))
            elif self._ahead("<(", ">("):
                script, self.at = self.nested(self.at)
                parts.append(Substitution(script, True, as_file=True))
            else:
                break
        if self.at > self.end or not (parts or may_be_empty):
            raise Unparsed
        return RawWord(self.source[start : self.at], tuple(parts))

    def _escape(self) -> str:
        self.at += 2
        if self.at > self.end:
            raise Unparsed
        return self.source[self.at - 1].replace("\n", "")

    def _quoted(self) -> list[Part]:
        parts: list[Part] = []
        while self.at < self.end and not self._ahead('"'):
            if plain := self._take(_PLAIN_QUOTED):
                parts.append(Text(plain[0], True))
            elif self._ahead("\\"):
                escaped = self._escape()
                parts.append(Text(escaped if escaped in '$`"\\' else "\\" + escaped, True))
            else:
                parts.append(self._expansion(quoted=True))
        return parts

    def _expansion(self, *, quoted: bool) -> Part:
        if self._ahead("`"):
            inner = self._until("`")
            if re.search(r'\\([$`\\"\n]|$)', inner):
                raise Unparsed  # Backticks remove a level of escapes, and shells differ on which.
            return Substitution(self.parse(inner), quoted)
        if self._ahead("$(("):
            return self._arithmetic()
        if self._ahead("$("):
            script, self.at = self.nested(self.at)
            return Substitution(script, quoted)
        if name := self._take(_NAME):
            return Parameter(name[1] or name[2], quoted)
        if braced := self._take(_BRACED):
            return Parameter("#" if braced[1] else braced[2], quoted, braced[3] or "")
        if not quoted and (string := self._take(_ANSI_C)):
            # dash has no such strings, so only a tab or line end is taken at its value.
            value = {r"\t": "\t", r"\n": "\n", r"\r": "\r"}.get(string[1])
            return Text(value, True) if value else Parameter("", True)
        self.at += 1
        following = self.source[self.at : self.at + 2]
        if re.match(r"[\w{\[]|\\\n", following, re.ASCII) or (not quoted and self._ahead("'", '"')):
            raise Unparsed
        return Text("$", True)

    def _arithmetic(self) -> Arithmetic:
        self.at += 3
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
                raise Unparsed
        self.at += 2
        return Arithmetic(tuple(parts))
