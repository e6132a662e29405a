"""Matches arguments against a program's read-only synopsis, as written in `programs/*.toml`.

A key is `names`, or `names subcommands ...`, each a list joined by `|`. Its value lists what a read may have:

    -abc  --long     switches (a long one may carry `=value`)
    -ab=  --long=    flags that take a value, attached or in the next word
    -ab?             flags whose value is optional and attached
    -o=REGEX         a flag whose value must match
    +-l  +--list     the same, and one of the flags so marked must come before any operand
    -#               a number as a flag, as in `git log -5`
    *                anything, even words known only at run time: the program has no way to write
    0 1 2            at most this many operands
    ~REGEX           every operand is known and matches
    bare             it is a read without a subcommand too
    words            a single dash starts a long flag, as in `openssl x509 -noout`
    ordered          flags end at the first operand
    names            it shows nothing of the content of its operands
    early            its flags count only before the subcommand
    spelled          no operand is computed, since it could leave the host as a name to look up
    unfed            nothing is piped or redirected into it, since it would obey or send its input

In place of a REGEX, FILE is any word that cannot be a URL, and ETC a file below /etc, which only root can write.
Otherwise a subcommand inherits the flags of its program. `a || b` offers two synopses.
"""

import re
import tomllib
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache
from itertools import product
from pathlib import Path

from surefoot.policy.shell.words import UNKNOWN, Unproven, Word

_FLAG = re.compile(r"(\+?)(-[^=?]+)([=?]?)(.*)")
# If a flag took no value after all, a value like these could not be a flag that writes.
_DASHED_VALUE = re.compile(r"-\d[\w .:]*")
_ETC = r"(/usr/local|/opt/homebrew)?/etc(/\w[\w.@+-]*)+/?"
_INHERITED = {"words", "names", "spelled", "unfed"}


@dataclass
class Arguments:
    flags: list[tuple[str, Word | None]] = field(default_factory=list)
    operands: list[Word] = field(default_factory=list)

    def has(self, *names: str) -> bool:
        return any(name in names for name, _ in self.flags)

    def values(self, *names: str) -> list[Word]:
        return [value for name, value in self.flags if name in names and value is not None]


@dataclass
class Synopsis:
    flags: dict[str, tuple[str, str]] = field(default_factory=dict)  # Each with "", "=" or "?", and a regex.
    required: set[str] = field(default_factory=set)
    traits: set[str] = field(default_factory=set)
    most: int | None = None
    shape: str = ""

    @staticmethod
    def of(text: str, parent: "Synopsis | None" = None) -> "Synopsis":
        synopsis = Synopsis(dict(parent.flags), traits=parent.traits & _INHERITED) if parent else Synopsis()
        if parent and "early" in parent.traits:
            synopsis.flags.clear()
        tokens = text.split()
        synopsis.traits |= {token for token in tokens if token.isalpha() or token == "*"}
        for token in tokens:
            if flag := _FLAG.fullmatch(token):
                plus, name, kind, shape = flag.groups()
                whole = name.startswith("--") or "words" in synopsis.traits
                names = [name] if whole else [f"-{letter}" for letter in name[1:]]
                synopsis.flags |= dict.fromkeys(names, (kind, shape))
                synopsis.required |= set(names if plus else ())
            elif token.isdigit():
                synopsis.most = int(token)
            elif token.startswith("~"):
                synopsis.shape = token[1:]
        return synopsis

    def match(self, program: str, words: Sequence[Word], *, stop_at_operand: bool = False) -> Arguments:
        """With `stop_at_operand`, the first operand and all after it are returned unchecked."""
        found = Arguments()
        waiting = list(words)[::-1]
        while waiting:
            word = waiting[-1]
            if not word.may_be_flag:
                if stop_at_operand or "ordered" in self.traits:
                    break
                if not found.operands:  # `php script -l` runs the script.
                    self.require(program, found)
                found.operands.append(waiting.pop())
            elif word.known and word.text == "--" and "words" not in self.traits:
                waiting.pop()
                break
            else:
                self._flag(program, waiting, found)
        found.operands += waiting[::-1]
        if not stop_at_operand:
            self._check(program, found)
        return found

    def _flag(self, program: str, waiting: list[Word], found: Arguments) -> None:
        word = waiting.pop()
        start = word.prefix
        if not start.startswith("-") or (word.many and not word.glob):
            raise Unproven("shell.unknown_value", program=program, text=word.shown)
        if "-#" in self.flags and word.known and start[1:].isdigit():
            return
        if start.startswith("--") or "words" in self.traits:
            name, equals, _ = start.partition("=")
            kind = self._kind(program, name, word)
            if equals and (kind or name not in self.required):
                self._value(program, name, word.after(len(name) + 1), found)
            elif equals or not word.known:
                raise Unproven("shell.argument", program=program, argument=word.shown)
            elif kind == "=":
                self._next_value(program, name, waiting, found)
            else:
                found.flags.append((name, None))
            return
        for end, letter in enumerate(start[1:], 2):
            name = f"-{letter}"
            kind = self._kind(program, name, word)
            if kind and end < len(word.text):
                if kind == "=" and end == len(start):  # The rest could be empty, and the next word the value.
                    break
                self._value(program, name, word.after(end), found)
                return
            if kind == "=":
                self._next_value(program, name, waiting, found)
            else:
                found.flags.append((name, None))
        if not word.known:
            raise Unproven("shell.unknown_value", program=program, text=word.shown)

    def _kind(self, program: str, name: str, word: Word) -> str:
        if name not in self.flags:
            raise Unproven("shell.argument", program=program, argument=word.shown)
        return self.flags[name][0]

    def _next_value(self, program: str, name: str, waiting: list[Word], found: Arguments) -> None:
        if not waiting:
            found.flags.append((name, None))
            return
        value = waiting.pop()
        if value.many:
            if value.may_be_flag or (not value.prefix and waiting):  # If it vanishes, the next word is taken.
                raise Unproven("shell.unknown_value", program=program, text=value.shown)
            found.operands.append(value)  # Its further words are operands.
        elif value.prefix and value.may_be_flag and not _DASHED_VALUE.fullmatch(value.text):
            raise Unproven("shell.argument", program=program, argument=f"{name} {value.shown}")
        self._value(program, name, value, found)

    def _value(self, program: str, name: str, value: Word, found: Arguments) -> None:
        if not _fits(value, self.flags[name][1]):
            raise Unproven("shell.argument", program=program, argument=f"{name} {value.text}")
        found.flags.append((name, value))

    def _check(self, program: str, found: Arguments) -> None:
        for index, operand in enumerate(found.operands):
            surplus = self.most is not None and (index >= self.most or operand.many)
            if surplus or not _fits(operand, self.shape) or ("spelled" in self.traits and UNKNOWN in operand.text):
                raise Unproven("shell.argument", program=program, argument=operand.shown)
        self.require(program, found)

    def require(self, program: str, found: Arguments) -> None:
        if self.required and not found.has(*self.required):
            raise Unproven("shell.form", program=program)


def _fits(word: Word, shape: str) -> bool:
    if shape == "FILE":
        return not word.wild and re.match("[^:\0]*(/|$)", word.text) is not None
    spelled = not (word.has_marks or word.glob or word.wild)
    return not shape or (spelled and re.fullmatch(_ETC if shape == "ETC" else shape, word.text) is not None)


@cache
def _table() -> tuple[dict[str, str], set[str]]:
    """The synopsis of each program and subcommand, and which of them have subcommands."""
    texts: dict[str, str] = {}
    for path in Path(__file__).with_name("programs").glob("*.toml"):
        for key, text in tomllib.loads(path.read_text(encoding="utf-8")).items():
            texts |= {" ".join(names): text for names in product(*(part.split("|") for part in key.split()))}
    parents = {name[:space] for name in texts for space, letter in enumerate(name) if letter == " "}
    return texts, parents


@cache
def _synopses(name: str) -> list[Synopsis]:
    parent = name.rpartition(" ")[0]
    inherited = _synopses(parent)[0] if parent else None
    return [Synopsis.of(text, inherited) for text in _table()[0].get(name, "").split("|| ")]


def is_listed(name: str) -> bool:
    return any(name in names for names in _table())


def match_listed(name: str, words: Sequence[Word]) -> tuple[str, Synopsis, Arguments]:
    """Proves a call against the table. Returns the program with its subcommands, and what matched."""
    _, parents = _table()
    first, *others = _synopses(name)
    try:
        if name not in parents:
            arguments = Arguments(operands=list(words)) if "*" in first.traits else first.match(name, words)
            return name, first, arguments
        before = first.match(name, words, stop_at_operand=True)
        if not before.operands:
            if "bare" not in first.traits:
                raise Unproven("shell.form", program=name)
            return name, first, before
        first.require(name, before)
        verb, *rest = before.operands
        if not (verb.known and " " not in verb.text and is_listed(f"{name} {verb.text}")):
            raise Unproven("shell.argument", program=name, argument=verb.shown)
        name, synopsis, after = match_listed(f"{name} {verb.text}", rest)
        return name, synopsis, Arguments(before.flags + after.flags, after.operands)
    except Unproven:
        for synopsis in others:
            with suppress(Unproven):
                return name, synopsis, synopsis.match(name, words)
        raise
