"""How a command uses variables. Any quoted text may be a script for another shell, so it counts too."""

import re
from functools import lru_cache

from surefoot.policy.shell import syntax
from surefoot.policy.shell.parser import parse

_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
# In each, the group holds names.
_NAMING = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        r"\$(?:\{[#!]?)?([A-Za-z_]\w*)",
        r"\(\(([^\n;]*)\)\)",
        r"""\b(?:printenv|export|declare -[px]+)((?:[ \t]+["']?[\w-]+(?![\w=])["']?)+)""",
        r"(?:--preserve-env=|--env[= ]|--build-arg[= ])([\w,]+)(?![\w,=])",
        r"""(?i:\b(?:get)?env(?:iron)?)(?:\.get|\.fetch)?(?:[\[({]\\?["']?|[.:])(\w+)""",  # Other languages.
    )
]
_CONTAINER = re.compile(r"\b(?:docker|podman|nerdctl)\b.*")  # Their `-e NAME` passes a variable on.
_ARITHMETIC = re.compile(
    r"\(\(|\$\[|\[\[.*\s-(eq|ne|[lg][te])\s|\blet\s|\b(declare|local|typeset)\s+-\w*i"
    r"|\w\[.*\]\+?=|\$\{\w+(\[|:(?![-=?+]))"  # Subscripts and offsets are arithmetic too.
)


@lru_cache(maxsize=256)
def named_variables(command: str) -> frozenset[str]:
    """Those that it expands, or asks for by name, as `printenv NAME` does. Printing them all names none."""
    text = _unquoted(command)
    found = [names for form in _NAMING for names in form.findall(text)]
    found += [name for call in _CONTAINER.findall(text) for name in re.findall(r" -[dit]*e ?(\w+)(?![\w=])", call)]
    return frozenset(_NAME.findall(" ".join(found)))


def may_set(command: str, name: str) -> bool:
    """Whether the command gives it a value. A file of settings that it sources may set any name in capitals."""
    assigned = rf"(?<![\w${{-]){name}\+?=(?![\"']?\$\{{?{name}\b)|\$\{{{name}:?="
    bound = rf"\b(?:for|select|printf -v|(?:read|mapfile|getopts)\b[^\n;|&<]*?) +{name}\b|--arg(?:json)? {name}\b"
    sourced = name.isupper() and re.search(r"(?:^|[\n;&|({'\"])\s*(?:\.|source|eval) ", command)
    return bool(sourced or re.search(f"{assigned}|{bound}", command))


def does_arithmetic(command: str) -> bool:
    return _ARITHMETIC.search(_unquoted(command)) is not None


def _unquoted(command: str) -> str:
    """A line for each statement, without comments and the outer quoting."""
    try:
        script = parse(command, lenient=True)
    except syntax.Unparsed:
        return command
    return "\n".join(" ".join(_shown(w.parts) for w in syntax.words_of(each)) for each in syntax.statements(script))


def _shown(parts: tuple[syntax.Part, ...]) -> str:
    return "".join(map(_shown_part, parts))


def _shown_part(part: syntax.Part) -> str:
    match part:
        case syntax.Text():
            return part.text
        case syntax.Parameter() | syntax.Unread():
            return part.source
        case syntax.Arithmetic():
            return f"$(({_shown(part.parts)}))"
    return "$()"
