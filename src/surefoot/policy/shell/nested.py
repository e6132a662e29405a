"""The scripts that a command hands to other shells on its host, and the programs that stand between."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from surefoot.policy.shell import syntax
from surefoot.policy.shell.forms import FORMS, Form
from surefoot.policy.shell.idioms import calls
from surefoot.policy.shell.launchers import LAUNCHER, SHELL
from surefoot.policy.shell.parser import parse

EXPANDED = "_sf_"
"""Stands for what the outer shell puts into a word."""
_SWITCHES_USER = r"su|runuser"
_ANY = 1000
_DEEPEST = 12
_OTHER_LAUNCHER = re.compile(rf"find|(?!ssh|trap|eval|alias)(?:{LAUNCHER.pattern})")
_OPTION = re.compile(rf"[-+]|\w+=|{EXPANDED}\Z")
_KEEPS_PATH_FIRST = re.compile(r"""(?!.*(^|["':=])(/usr)?/bin:.*\$\{?PATH).*\$\{?PATH\b""")


@dataclass
class Launch:
    """A program that starts another."""

    word: syntax.RawWord
    form: Form
    options: list[syntax.RawWord] = field(default_factory=list)  # With their values, and any `NAME=value`.
    operands: list[syntax.RawWord] = field(default_factory=list)

    def is_a(self, pattern: str) -> bool:
        return re.fullmatch(pattern, _program(self.word)) is not None

    def has(self, pattern: str) -> bool:
        return any(re.fullmatch(pattern, text_of(word), re.DOTALL) for word in self.options)

    @property
    def reads_profile(self) -> bool:
        if self.is_a("sudo"):
            return self.has(r"-[EHn]*i\w*|--login")
        return self.is_a(rf"{_SWITCHES_USER}|{SHELL.pattern}") and self.has(r"-|-[a-z]*[li][a-z]*|--login")

    @property
    def clears_environment(self) -> bool:
        if self.is_a(_SWITCHES_USER):
            return self.reads_profile
        if self.is_a("systemd-run"):
            return not self.has("--scope")
        return self.is_a("doas|pkexec") or (self.is_a("env") and self.has(r"-i?|--ignore-environment"))

    @property
    def resets_path(self) -> bool:
        if self.is_a("sudo"):  # The wrapper puts itself first again.
            return _sets_path(self.options)
        resets = self.is_a(_SWITCHES_USER) or (self.is_a("command") and self.has("-p"))
        return resets or self.reads_profile or self.clears_environment or _sets_path(self.options)


@dataclass
class Nesting:
    statement: syntax.Statement
    launches: list[Launch]
    script: str  # Empty if they start no shell, or one whose script is not in the command.


def nestings(command: str, depth: int) -> Iterator[Nesting]:
    """One for each statement that its own shell runs. What cannot be parsed has none."""
    try:
        statements = list(syntax.statements(parse(command, lenient=True))) if depth < _DEEPEST else []
    except (syntax.Unparsed, RecursionError):
        return
    for before, statement in zip([None, *statements], statements, strict=False):
        words = statement.words if isinstance(statement, syntax.Simple) else []
        launches, rest = _launches(words)
        piped = before if before and command[before.end : statement.start].strip() == "|" else None
        yield Nesting(statement, launches, _script(launches[-1], statement, piped) if launches and not rest else "")
        if words and words[0].source in ("trap", "eval"):
            code = words[1:] if words[0].source == "eval" else words[1:2]
            yield from nestings(" ".join(map(text_of, code)), depth + 1)


def text_of(word: syntax.RawWord) -> str:
    return "".join(part.text if isinstance(part, syntax.Text) else EXPANDED for part in word.parts)


def misses_sudo_wrapper(command: str, depth: int = 0, *, on_path: bool = True) -> bool:
    """The command's own shell has the wrapper as a function. Any other program finds it only on the path."""
    found = list(nestings(command, depth))
    on_path = on_path and not any(_resets_path(each.statement) for each in found)
    for each in found:
        reached = on_path
        for place, launch in enumerate(each.launches):
            if launch.is_a("sudo"):
                if (place or depth) and (not reached or "/" in text_of(launch.word)):
                    return True
                reached = True
            reached = reached and not launch.resets_path
        if each.script and misses_sudo_wrapper(each.script, depth + 1, on_path=reached):
            return True
    return False


def _program(word: syntax.RawWord) -> str:
    return text_of(word).rpartition("/")[2]


def _form(word: syntax.RawWord) -> Form | None:
    program = _program(word)
    return FORMS.get(program) or (Form("c", "command", _ANY) if _OTHER_LAUNCHER.fullmatch(program) else None)


def _launches(words: list[syntax.RawWord]) -> tuple[list[Launch], list[syntax.RawWord]]:
    """Those that the words begin with, and the words of the program that the last one starts."""
    launches: list[Launch] = []
    is_value = False
    for place, word in enumerate(words):
        text, last = text_of(word), launches[-1] if launches else None
        if last and last.is_a(SHELL.pattern) and not is_value and (last.operands or not text.startswith(("-", "+"))):
            last.operands.append(word)
        elif last and (is_value or _OPTION.match(text)):
            last.options.append(word)
            is_value = not is_value and (last.form.takes_value(text) or text in ("-name", "-iname"))
        elif form := _form(word):
            launches.append(Launch(word, form))
        elif last and len(last.operands) < last.form.operands and not last.has("-u|--user.*"):
            last.operands.append(word)
        else:
            return launches, words[place:]
    return launches, []


def _script(last: Launch, statement: syntax.Statement, piped: syntax.Statement | None) -> str:
    if last.is_a(SHELL.pattern):
        if last.has(r"-[a-z]*c[a-z]*"):
            return "".join(map(text_of, last.operands[:1]))
        return "" if last.operands and not last.has(r"-[a-z]*s") else _input(statement, piped)
    if given := last.form.script_in([*map(text_of, last.options)]):
        return given
    if last.is_a(rf"sudo|{_SWITCHES_USER}"):
        return _input(statement, piped)
    return "".join(map(text_of, last.operands[-1:])) if last.is_a("watch|tmux|parallel") else ""


def _input(statement: syntax.Statement, piped: syntax.Statement | None) -> str:
    if isinstance(piped, syntax.Simple) and calls(piped, "echo|printf"):
        return text_of(piped.words[-1])
    source = piped if piped and calls(piped, "cat") else statement
    return "".join(text_of(each.target) for each in source.redirections if each.operator.startswith("<<"))


def _resets_path(statement: syntax.Statement) -> bool:
    if not isinstance(statement, syntax.Simple):
        return False
    return (
        any(name == "PATH" and not _KEEPS_PATH_FIRST.match(value.source) for name, value in statement.assignments)
        or (calls(statement, "export|declare|typeset|local|readonly") and _sets_path(statement.words))
        or calls(statement, r"(?:\.|source) /etc/(?:profile|environment)|unset(?: \S+)* PATH")
    )


def _sets_path(words: list[syntax.RawWord]) -> bool:
    return any(text_of(word).startswith("PATH=") and not _KEEPS_PATH_FIRST.match(word.source) for word in words)
