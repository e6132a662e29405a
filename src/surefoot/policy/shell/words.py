"""Words after expansion, with marks where their text is known only at run time."""

import glob
import re
from collections.abc import Iterable
from dataclasses import dataclass, replace

from surefoot.core.text import clip, valid_text
from surefoot.core.values import Phrase, phrase

UNKNOWN = "\0"
NUMBER = "\1"  # Unknown too, but only digits.
HEX = "\2"  # Only hexadecimal digits: never a flag, but to arithmetic the name of a variable.
_MARKS = re.compile("[\0-\2]+")
_MOST_ALTERNATIVES = 64


class Unproven(Exception):
    """The first thing that keeps a command from being a read."""

    def __init__(self, code: str, /, **values: str) -> None:
        shown = {key: clip(_MARKS.sub("…", value), 80) for key, value in values.items()}
        self.reason: Phrase = phrase(code, **{k: valid_text(v) for k, v in shown.items()})


@dataclass(frozen=True)
class Word:
    text: str
    glob: bool = False  # Its `*`, `?` and `[` stand for parts of file names.
    many: bool = False  # It can become no word or several, each of this shape.
    wild: bool = False  # It can become any words at all.
    source: str = ""

    @property
    def prefix(self) -> str:
        """What it certainly starts with."""
        return "" if self.wild else re.split("[\0-\2*?[]" if self.glob else "[\0-\2]", self.text, maxsplit=1)[0]

    @property
    def known(self) -> bool:
        return not (self.glob or self.many or self.wild or self.has_marks)

    @property
    def has_marks(self) -> bool:
        return _MARKS.search(self.text) is not None

    @property
    def may_be_flag(self) -> bool:
        if self.prefix or self.known:
            return self.prefix.startswith("-") and self.text != "-"
        return self.wild or not re.match("[\1\2]+($|[^-\0-\2*?[])", self.text)

    @property
    def is_number(self) -> bool:
        return not self.wild and re.fullmatch("[0-9\1]+", self.text) is not None

    @property
    def pattern(self) -> str:
        """A glob for all that it can be."""
        return _MARKS.sub("*", self.text if self.glob else glob.escape(self.text))

    @property
    def name(self) -> str:
        """As a program, its name without the folder."""
        return self.text.rpartition("/")[2]

    @property
    def shown(self) -> str:
        return self.source or self.text

    def after(self, length: int) -> "Word":
        return replace(self, text=self.text[length:])


ANY_WORD = Word(UNKNOWN)
ANY_WORDS = Word(UNKNOWN, many=True, wild=True)

# A piece of a word: its value, and whether it is "quoted", "bare" source text, or an "unquoted" expansion.
Piece = tuple[Word, str]


def join(pieces: Iterable[Piece]) -> Word:
    """The value of an assignment, which is neither split nor globbed."""
    values = [value for value, _ in pieces]
    return Word("".join(value.text for value in values), glob=any(value.glob for value in values))


def fields(pieces: list[Piece], source: str) -> list[Word]:
    """The words that one word of source becomes, after brace expansion, splitting and globbing."""
    alternatives = _braces(pieces)
    if alternatives is None:
        return [replace(ANY_WORDS, source=source)]
    words = [word for alternative in alternatives for word in _split(alternative, source)]
    if alternatives == [pieces]:
        return words
    # dash leaves braces alone, so nothing may depend on how many words they make.
    return [replace(word, many=True, wild=word.wild or word.may_be_flag) for word in words]


def _split(pieces: list[Piece], source: str) -> list[Word]:
    groups: list[list[Piece]] = [[]]
    for value, kind in pieces:
        if kind != "unquoted":
            groups[-1].append((value, kind))
            continue
        for index, text in enumerate(re.split("[ \t\n]+", value.text)):
            groups += [[]] if index else []
            groups[-1] += [(replace(value, text=text), kind)] if text else []
    return [_field(group, source) for group in groups if group]


def _field(pieces: list[Piece], source: str) -> Word:
    word = join(pieces)
    expanded = [value for value, kind in pieces if kind == "unquoted"]
    wild = any(value.wild for value, _ in pieces) or any(UNKNOWN in value.text or value.glob for value in expanded)
    active = "".join(value.text if kind != "quoted" else "]" for value, kind in pieces)
    globs = "*" in active or "?" in active or "]" in active.partition("[")[2]
    many = wild or globs or any(value.many for value in expanded)
    return Word(word.text, word.glob or globs, many, wild, source)


def _braces(pieces: list[Piece]) -> list[list[Piece]] | None:
    """None where the braces are beyond this analysis."""
    bare = "".join(value.text if kind == "bare" else "_" for value, kind in pieces)
    inside = bare.partition("{")[2].rpartition("}")[0]
    if "," not in inside and ".." not in inside:
        return [pieces]
    alternatives: list[list[Piece]] = [[]]
    for value, kind in pieces:
        for index, text in enumerate(re.split(r"\{([^{}]*+)\}", value.text) if kind == "bare" else [value.text]):
            if index % 2 == 0:
                if kind == "bare" and ("{" in text or "}" in text):
                    return None
                choices = [text]
            elif re.fullmatch(r"\d+\.\.\d+", text, re.ASCII):
                choices = [NUMBER]
            elif "," in text:
                choices = text.split(",")
            else:
                return None
            if len(alternatives) * len(choices) > _MOST_ALTERNATIVES or len(alternatives[0]) > _MOST_ALTERNATIVES:
                return None
            alternatives = [[*done, (replace(value, text=c), kind)] for done in alternatives for c in choices]
    return alternatives
