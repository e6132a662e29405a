"""The part of shell syntax that the analysis understands. Anything else is `Unparsed`."""

from __future__ import annotations

from dataclasses import dataclass, field


class Unparsed(Exception):
    """The text is not shell, or shells could disagree about what it means."""


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool


@dataclass(frozen=True)
class Parameter:
    name: str
    quoted: bool
    operation: str = ""  # What follows the name in `${name:-x}`.


@dataclass(frozen=True)
class Substitution:
    script: Script
    quoted: bool
    as_file: bool = False  # `<(...)` and `>(...)`


@dataclass(frozen=True)
class Arithmetic:
    parts: tuple[Part, ...]


Part = Text | Parameter | Substitution | Arithmetic


@dataclass(frozen=True)
class RawWord:
    """A word before expansion."""

    source: str
    parts: tuple[Part, ...]

    @property
    def literal(self) -> str | None:
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        return "".join(texts) if len(texts) == len(self.parts) else None


@dataclass
class Redirection:
    operator: str
    target: RawWord  # For a here-document, its delimiter until the body has been read.
    descriptor: str = ""


@dataclass(kw_only=True)
class Statement:
    redirections: list[Redirection] = field(default_factory=list)


@dataclass
class Simple(Statement):
    assignments: list[tuple[str, RawWord]] = field(default_factory=list)
    words: list[RawWord] = field(default_factory=list)


@dataclass
class Group(Statement):
    body: Script
    subshell: bool


@dataclass
class Function(Statement):
    body: Script


@dataclass
class Branches(Statement):
    """`if`, or `case` with its subject and patterns as `words` and empty conditions."""

    arms: list[tuple[Script, Script]]
    exhaustive: bool
    words: list[RawWord] = field(default_factory=list)


@dataclass
class Loop(Statement):
    """`for name in words`, or `while` and `until` with a condition."""

    body: Script
    condition: Script = field(default_factory=list)
    name: str = ""
    words: list[RawWord] = field(default_factory=list)


@dataclass
class Pipeline:
    joint: str  # `&&`, `||`, or nothing for the first of a chain.
    negated: bool = False
    stages: list[Statement] = field(default_factory=list)


@dataclass
class Chain:
    pipelines: list[Pipeline]
    background: bool = False


Script = list[Chain]
