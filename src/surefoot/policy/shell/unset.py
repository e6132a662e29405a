"""The variables that a command's shells take from their environment, and whether a value would get there."""

import re
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum
from functools import lru_cache

from surefoot.core.text import nearest
from surefoot.policy.shell import syntax
from surefoot.policy.shell.environment import is_reserved
from surefoot.policy.shell.idioms import calls
from surefoot.policy.shell.nested import EXPANDED, Launch, misses_sudo_wrapper, nestings, text_of

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_BARE_NAME = re.compile(r"(?<![\w$-])(?<!\$\{)[A-Za-z_]\w*", re.ASCII)
_ASSIGNED = re.compile(r"""([A-Za-z_]\w*)(?:\[.*\])?\+?=(?!"?\$\{?\1\}?"?\Z)""", re.ASCII)
_BINDS = r"read|mapfile|readarray|getopts|let|unset|local|declare|typeset|select|coproc|wait|printf -v|exec \{\w+\}"
_SETS_ANY = (
    r"\.|source|eval|printf -v(?:\S+| \S*\$\S*)|(?:local|declare|typeset) -\w*n"
    r"""|(?:export|declare|typeset|local|readonly|read|mapfile|readarray)(?: -\w+)* "?[$`].*"""
)
_FALLBACK = re.compile(r"(?:\[.*\])?:?[-=?+]|\[[@*]\]")
_CREDENTIAL = re.compile(r"PASS|PWD?\b|SECRET|TOKEN|KEY\b")
_IN_EVERY_SHELL = re.compile(r"PATH|HOME|USER|LOGNAME|SHELL|TERM|IFS|PWD|LANG\w*|LC_\w+|TZ|DEBIAN_FRONTEND|_")


class Need(IntEnum):
    """How plainly a value is expected."""

    NONE = 0  # The command allows for there being none.
    DOUBTFUL = 1  # It may be an optional setting, or come from a profile.
    PLAIN = 2


class Way(IntEnum):
    """What a value must pass to reach the shell that reads it."""

    DIRECT = 0
    EXPORT = 1
    SUDO = 2
    CLOSED = 3


@dataclass(frozen=True)
class Use:
    name: str
    need: Need
    way: Way = Way.DIRECT
    stranded: bool = False  # An outer shell sets it, and does not hand it over.
    local: bool = False  # It is set where it is read, or a file of settings there may set it.


def expected_variables(command: str, given: Collection[str] = ()) -> set[str]:
    """Those that are not `given` and plainly need a value. In doubt a name is left out."""
    uses = (use for use in _uses(command) if use.need and use.name not in given and not is_reserved(use.name))
    return {use.name for use in uses if use.need is Need.PLAIN or meant(use.name, given)}


def meant(name: str, given: Collection[str]) -> str:
    """The one of which the name is a near miss, if any."""
    return next((each for each in given if each.lower() == name.lower()), "") or nearest(name, given, cutoff=0.7)


def behind_sudo(command: str, given: Collection[str]) -> set[str]:
    """Those of the `given` that only the sudo wrapper can bring to their script."""
    return {use.name for use in _uses(command) if use.way is Way.SUDO and use.name in given}


def lost_variables(command: str, given: Collection[str]) -> set[str]:
    """Those that have a value, and are empty in the nested script that reads them."""
    uses = [use for use in _uses(command) if use.way and not use.local and not _IN_EVERY_SHELL.fullmatch(use.name)]
    closed = Way.SUDO if uses and misses_sudo_wrapper(command) else Way.CLOSED
    return {use.name for use in uses if (use.way >= closed if use.name in given else use.stranded)}


@lru_cache(maxsize=512)
def _uses(command: str, depth: int = 0) -> frozenset[Use]:
    found = list(nestings(command, depth)) if re.search(r"\$|\(\(", command) else []
    statements = [each.statement for each in found]
    uses = {use for statement in statements for use in _read(statement)}
    for each in found:
        inner = [replace(use, way=max(use.way, Way.EXPORT)) for use in _uses(each.script, depth + 1)]
        for launch in reversed(each.launches):
            inner = list(_through(launch, inner))
        uses.update(inner)
    own = {name for statement in statements for name in _set(statement)}
    exports_all = any(calls(statement, r"set(?: \S+)* (?:-\w*a\w*|allexport)") for statement in statements)
    exported = own if exports_all else own & {name for statement in statements for name in _exported(statement)}
    needs: dict[str, Need] = {}
    for name, need in (guard for statement in statements for guard in _guards(statement)):
        needs[name] = min(need, needs.get(name, need))
    # One that is set here may first be read, as in `port=${port:-80}`, so sudo is still to bring it.
    settled = {Use(use.name, Need.NONE, local=True) for use in uses if use.name in own and not use.way}
    uses = settled.union(_after(uses, own, exported))
    uses = {replace(use, need=min(use.need, needs.get(use.name, use.need))) for use in uses}
    return frozenset(map(_maybe_set, uses) if any(calls(each, _SETS_ANY) for each in statements) else uses)


def _after(uses: Iterable[Use], names: Collection[str], exported: Collection[str]) -> Iterator[Use]:
    """What is left open once these names are set."""
    for use in uses:
        if use.name not in names:
            yield use
        elif use.way > (Way.EXPORT if use.name in exported else Way.DIRECT):
            yield replace(use, stranded=True)


def _maybe_set(use: Use) -> Use:
    """Where any name may be set. Files of settings use capitals."""
    if use.way <= Way.EXPORT:
        return replace(use, need=Need.NONE, local=use.local or use.name.isupper())
    return replace(use, stranded=use.stranded or (use.need is Need.PLAIN and not is_reserved(use.name)))


def _through(launch: Launch, uses: Iterable[Use]) -> Iterator[Use]:
    """The same, seen from before the launch."""
    options = " ".join(text for text in map(text_of, launch.options) if " " not in text)
    handed = [found[1] for word in launch.options if (found := re.match(r"(?:--[\w-]+=|-E)?(\w+)=", text_of(word)))]
    kept = re.findall(r"(?:--preserve-env=|(?:-w|--whitelist-environment|-E|--setenv)[ =])([\w,]+)", options)
    is_sudo = launch.is_a("sudo") and not launch.has(r"-[Hn]*E\w*|--preserve-env")
    way = Way.CLOSED if launch.clears_environment else Way.SUDO if is_sudo else Way.EXPORT
    sets_any = launch.has(r".*(EnvironmentFile|BASH_ENV)=.*") or (launch.is_a("env") and launch.has(f"{EXPANDED}.*"))
    for use in _after(map(_maybe_set, uses) if sets_any else uses, handed, handed):
        need = min(use.need, Need.DOUBTFUL) if launch.reads_profile else use.need
        yield replace(use, need=need, way=use.way if use.name in ",".join(kept).split(",") else max(use.way, way))


def _read(statement: syntax.Statement) -> Iterator[Use]:
    assignments = statement.assignments if isinstance(statement, syntax.Simple) else []
    search_paths = [value for name, value in assignments if name.endswith("PATH")]
    for word in syntax.words_of(statement):
        is_search_path = word in search_paths or re.match(r"\w*PATH=", word.source)
        for part in _parts([word]):
            if isinstance(part, syntax.Parameter) and part.name.isidentifier() and EXPANDED not in part.name:
                yield Use(part.name, Need.DOUBTFUL if is_search_path else _need(part, word))
            yield from (Use(name, Need.NONE) for name in _mentioned(part))


def _mentioned(part: syntax.Part) -> list[str]:
    """All that it may read, as in a length, a default or a sum."""
    if isinstance(part, syntax.Parameter | syntax.Unread):
        bare = _BARE_NAME.findall(part.source) if isinstance(part, syntax.Unread) else []
        return bare + re.findall(r"\$(?:\{#?)?([A-Za-z_]\w*)", part.source)
    return _bare_names(part.parts) if isinstance(part, syntax.Arithmetic) else []


def _need(parameter: syntax.Parameter, word: syntax.RawWord) -> Need:
    """By custom, a name in capitals is a setting that the environment may or may not have."""
    if _FALLBACK.match(parameter.operation):
        return Need.NONE
    name = parameter.name
    in_path = re.search(rf"""/"?\$\{{?{name}\b|\$(?:{name}|\{{{name}\b[^}}]*\}})"?/""", word.source)
    return Need.PLAIN if in_path or not name.isupper() or _CREDENTIAL.search(name) else Need.DOUBTFUL


def _guards(statement: syntax.Statement) -> Iterator[tuple[str, Need]]:
    """The names that it tests, each with the most that the command can then need it."""
    words = syntax.words_of(statement)
    is_test = calls(statement, r"test|\[\[?.*")
    unread = [part.source for part in _parts(words) if isinstance(part, syntax.Unread)]
    text = " ".join([word.source for word in words] if is_test else unread)
    yield from ((name, Need.NONE) for name in re.findall(r"""(?:-[nzv] +"?\$?\{?|\$\{(?=\w+:?[=?+]))(\w+)""", text))
    if is_test or isinstance(statement, syntax.Branches):
        operands = re.findall(r"""(?<!\S)"?x?\$\{?(\w+)\}?"?(?!\S)""", " ".join(word.source for word in words))
        yield from ((name, Need.DOUBTFUL) for name in operands)


def _set(statement: syntax.Statement) -> Iterator[str]:
    for part in _parts(syntax.words_of(statement)):
        if isinstance(part, syntax.Unread):
            yield from _BARE_NAME.findall(part.source) + re.findall(r"\$\{(\w+):?=", part.source)
        elif isinstance(part, syntax.Arithmetic) and re.search(r"=|\+\+|--", _text(part.parts)):
            yield from _bare_names(part.parts)
    if isinstance(statement, syntax.Loop):
        yield statement.name
    elif isinstance(statement, syntax.Simple):
        # Before a program, it is for that program alone. That may be a function.
        yield from (name for name, value in statement.assignments if value.source.strip('"${}') != name)
        if calls(statement, rf"(?:time )?(?:{_BINDS})"):
            yield from _bare_names(part for word in statement.words[1:] for part in word.parts)
        elif calls(statement, r"export|readonly|time|\w+[\[+].*"):
            yield from (found[1] for word in statement.words if (found := _ASSIGNED.match(word.source.lstrip("\"'"))))


def _exported(statement: syntax.Statement) -> Iterator[str]:
    if isinstance(statement, syntax.Simple) and statement.words:
        yield from (name for name, _ in statement.assignments)
        if calls(statement, r"export|(?:declare|typeset|local) -\w*x\w*"):
            yield from (found[0] for word in statement.words if (found := _NAME.match(text_of(word))))


def _bare_names(parts: Iterable[syntax.Part]) -> list[str]:
    return _BARE_NAME.findall(_text(parts))


def _text(parts: Iterable[syntax.Part]) -> str:
    return " ".join(part.text for part in parts if isinstance(part, syntax.Text))


def _parts(holders: Iterable[syntax.RawWord | syntax.Arithmetic | syntax.Unread]) -> Iterator[syntax.Part]:
    for part in (part for holder in holders for part in holder.parts):
        yield part
        if isinstance(part, syntax.Arithmetic | syntax.Unread):
            yield from _parts([part])
