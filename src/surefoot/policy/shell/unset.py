"""The variables that a command takes from its environment, with no thought of their being unset."""

import re
from collections.abc import Iterable, Iterator
from itertools import pairwise

from surefoot.policy.shell import syntax
from surefoot.policy.shell.environment import is_reserved
from surefoot.policy.shell.idioms import calls
from surefoot.policy.shell.parser import parse

_BARE_NAME = re.compile(r"(?<![\w$-])(?<!\$\{)[A-Za-z_]\w*", re.ASCII)
_ASSIGNED = re.compile(r"""([A-Za-z_]\w*)(?:\[.*\])?\+?=(?!"?\$\{?\1\}?"?\Z)""", re.ASCII)
_BINDS = r"read|mapfile|readarray|getopts|let|unset|local|declare|typeset|select|coproc|wait|printf -v|exec \{\w+\}"
_SETS_ANY = r"\.|source|eval"
_SHELL = r"(?:ba|da|a)?sh(?: -[cefosux]+| pipefail)*"
"""Not a login shell, which reads a profile."""
_OTHER_ENVIRONMENT = re.compile(r"-[A-Za-z]*i[a-z]*|--login|BASH_ENV=.*")
_OPTIONAL = ("TZ", "LANGUAGE", "DISPLAY", "COLUMNS", "LINES", "MAIL")
_ASKS_IF_EMPTY = ("-n", "-z")
_FALLBACK = re.compile(r"(?:\[.*\])?:?[-=?+]")


def expected_variables(command: str) -> set[str]:
    """In doubt a name is left out. So are those that shells and common programs define, often as optional."""
    try:
        statements = list(syntax.statements(parse(command, lenient=True)))
    except (syntax.Unparsed, RecursionError):
        return set()
    if any(calls(statement, _SETS_ANY) for statement in statements):
        return set()
    read = {name for statement in statements for name in _read(statement)}
    return {name for name in read.difference(_OPTIONAL, *map(_cared_for, statements)) if not is_reserved(name)}


def _read(statement: syntax.Statement) -> Iterator[str]:
    for part in _parts(syntax.words_of(statement)):
        if isinstance(part, syntax.Parameter) and part.name.isidentifier() and not _FALLBACK.match(part.operation):
            yield part.name
    if isinstance(statement, syntax.Simple) and (script := _inner_script(statement)):
        # What the outer shell puts into the script is its own to answer for.
        text = "".join(part.text if isinstance(part, syntax.Text) else "_" for part in script.parts)
        yield from expected_variables(text).difference(_assigned(statement.words))


def _inner_script(statement: syntax.Simple) -> syntax.RawWord | None:
    """One for a shell on this host."""
    words = statement.words
    if not calls(statement, _SHELL) or any(_OTHER_ENVIRONMENT.fullmatch(word.source) for word in words):
        return None
    if calls(statement, rf"{_SHELL}\Z"):
        return next((each.target for each in statement.redirections if each.operator.startswith("<<")), None)
    if calls(statement, rf"{_SHELL} -[efux]*c"):
        return next((after for flag, after in pairwise(words) if re.fullmatch("-[efux]*c", flag.source)), None)
    return None


def _cared_for(statement: syntax.Statement) -> Iterator[str]:
    """Those that it sets, or tests for a value."""
    words = syntax.words_of(statement)
    for part in _parts(words):
        if isinstance(part, syntax.Unread):
            yield from _BARE_NAME.findall(part.source) + re.findall(r"\$\{(\w+):?[=?]", part.source)
            yield from re.findall(r"""-[nz] +"?\$\{?(\w+)""", part.source)
        elif isinstance(part, syntax.Arithmetic):
            yield from _bare_names(part.parts)
    for flag, word in pairwise(words):
        if flag.source in _ASKS_IF_EMPTY and calls(statement, r"test|\[\[?"):
            yield from (part.name for part in word.parts if isinstance(part, syntax.Parameter))
    if isinstance(statement, syntax.Loop):
        yield statement.name
    elif isinstance(statement, syntax.Simple):
        # Before a program, it is for that program alone. That may be a function.
        yield from (name for name, value in statement.assignments if value.source.strip('"${}') != name)
        if calls(statement, _BINDS):
            yield from _bare_names(part for word in statement.words[1:] for part in word.parts)
        elif calls(statement, r"export|readonly|\w+[\[+].*"):
            yield from _assigned(statement.words)


def _assigned(words: Iterable[syntax.RawWord]) -> Iterator[str]:
    return (found[1] for word in words if (found := _ASSIGNED.match(word.source.lstrip("\"'"))))


def _bare_names(parts: Iterable[syntax.Part]) -> list[str]:
    return _BARE_NAME.findall(" ".join(part.text for part in parts if isinstance(part, syntax.Text)))


def _parts(holders: Iterable[syntax.RawWord | syntax.Arithmetic | syntax.Unread]) -> Iterator[syntax.Part]:
    for part in (part for holder in holders for part in holder.parts):
        yield part
        if isinstance(part, syntax.Arithmetic | syntax.Unread):
            yield from _parts([part])
