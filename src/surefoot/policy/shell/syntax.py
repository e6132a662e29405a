"""The part of shell syntax that the analysis understands. Anything else is `Unparsed`.

`start` and `end` are offsets into the text that was parsed.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass, field


class Unparsed(Exception):
    """The text is not shell, or shells could disagree about what it means."""


@dataclass(frozen=True)
class Text:
    text: str
    quoted: bool
    start: int | None = None  # Only where the source has this very text, with nothing escaped.
    quote: str = ""  # The quote around it there. An expanding here-document counts as `"`.


@dataclass(frozen=True)
class Parameter:
    name: str
    quoted: bool
    operation: str = ""  # What follows the name in `${name:-x}`.
    source: str = ""


@dataclass(frozen=True)
class Substitution:
    script: Script
    quoted: bool
    as_file: bool = False  # `<(...)` and `>(...)`


@dataclass(frozen=True)
class Arithmetic:
    parts: tuple[Part, ...]


@dataclass(frozen=True)
class Unread:
    """What only a lenient parse lets through, such as `(( n > 1 ))`. It is kept as written."""

    source: str
    parts: tuple[Part, ...] = ()  # The quotes and expansions in it.


Part = Text | Parameter | Substitution | Arithmetic | Unread


@dataclass(frozen=True)
class RawWord:
    """A word before expansion."""

    source: str
    parts: tuple[Part, ...]
    start: int = 0

    @property
    def end(self) -> int:
        return self.start + len(self.source)

    @property
    def literal(self) -> str | None:
        texts = [part.text for part in self.parts if isinstance(part, Text)]
        return "".join(texts) if len(texts) == len(self.parts) else None


@dataclass
class Redirection:
    operator: str
    target: RawWord  # For a here-document, its delimiter until the body has been read.
    descriptor: str = ""
    delimiter: RawWord | None = None


@dataclass(kw_only=True)
class Statement:
    redirections: list[Redirection] = field(default_factory=list)
    start: int = 0
    end: int = 0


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
    name: str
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
    start: int = 0

    @property
    def end(self) -> int:
        return self.stages[-1].end


@dataclass
class Chain:
    pipelines: list[Pipeline]
    background: bool = False

    @property
    def start(self) -> int:
        return self.pipelines[0].start

    @property
    def end(self) -> int:
        return self.pipelines[-1].end


Script = list[Chain]


def words_of(statement: Statement) -> list[RawWord]:
    """Its own words of every kind, here-documents included."""
    values = [value for _, value in statement.assignments] if isinstance(statement, Simple) else []
    words = statement.words if isinstance(statement, Simple | Branches | Loop) else []
    return [*values, *words, *(redirection.target for redirection in statement.redirections)]


def substitutions(parts: tuple[Part, ...]) -> Iterator[Script]:
    for part in parts:
        if isinstance(part, Substitution):
            yield part.script
        elif isinstance(part, Arithmetic | Unread):
            yield from substitutions(part.parts)


def statements(script: Script) -> Iterator[Statement]:
    """At any depth, inside substitutions too."""
    for statement in (stage for chain in script for pipeline in chain.pipelines for stage in pipeline.stages):
        yield statement
        inner = [each for word in words_of(statement) for each in substitutions(word.parts)]
        match statement:
            case Group() | Function():
                inner.append(statement.body)
            case Loop():
                inner += [statement.condition, statement.body]
            case Branches():
                inner += [each for arm in statement.arms for each in arm]
        for each in inner:
            yield from statements(each)
