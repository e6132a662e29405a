"""Follows a script, keeping track of what is known about its variables."""

import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from surefoot.policy.shell import syntax
from surefoot.policy.shell.calls import Caller
from surefoot.policy.shell.environment import require_harmless
from surefoot.policy.shell.findings import Argv, Findings, Opened, ProgramCall
from surefoot.policy.shell.known_output import is_silent, output_of
from surefoot.policy.shell.parser import parse
from surefoot.policy.shell.synopsis import Synopsis
from surefoot.policy.shell.syntax import RawWord, Script, Unparsed
from surefoot.policy.shell.words import (
    ANY_WORD,
    ANY_WORDS,
    HEX,
    NUMBER,
    UNKNOWN,
    Piece,
    Unproven,
    Word,
    fields,
    join,
)

_SINKS = ("/dev/null", "/dev/stdout", "/dev/stderr", "/dev/fd/1", "/dev/fd/2")
_MOST_UNROLLED = 24
_READ = Synopsis.of("-rs -dnNptu=")
_NUMBER = Word(NUMBER)
_GIVEN = {"HOME": Word("~"), "PWD": Word(f"/{UNKNOWN}")}
_FOLDER = "(folder)"  # It is known and forgotten as a variable is.
_ASSIGNING = re.compile(
    r"declare|typeset|local|readonly|export|unset|let|eval|\.|source|printf|getopts|mapfile|command|builtin"
)


def _takes_input(command: syntax.Statement) -> bool:
    inputs = [each for each in command.redirections if each.operator.startswith("<") or each.descriptor == "0"]
    return any((each.operator, each.target.source) != ("<", "/dev/null") for each in inputs)


class Walker:
    def __init__(self, found: Findings, variables: Mapping[str, Word], via: tuple[Argv, ...] = ()) -> None:
        self._found = found
        self._via = via
        self._values = {**_GIVEN, **variables}  # A name that is missing is unknown.
        self._values |= {_FOLDER: found.folder} if found.folder else {}
        self._assigned: list[str] = []
        self._mark = 0  # Where in `_assigned` the innermost `_maybe` began.
        self._has_function = False  # From then on, any command can assign anything.

    def source(self, text: str) -> Script | None:
        self._found.spend(len(text))
        try:
            script = parse(text)
        except Unparsed:
            self._found.doubt(Unproven("shell.syntax"))
            self._found.opaque = True
            return None
        self._script(script)
        return script

    def _script(self, script: Script) -> None:
        for chain in script:
            self._found.background |= chain.background
            with self._maybe(chain.background):
                self._pipeline(chain.pipelines[0])
                with self._maybe():
                    # In `a && b && c`, c runs only after b, but after `||` nothing is certain.
                    certain = True
                    for pipeline in chain.pipelines[1:]:
                        if certain and pipeline.joint == "||" and len(chain.pipelines) > 2:
                            certain = False
                            self._forget(self._assigned[self._mark :])
                        with self._maybe(not certain):
                            self._pipeline(pipeline)

    @contextmanager
    def _maybe(self, uncertain: bool = True) -> Iterator[None]:
        """What is assigned inside may not have happened, or not in this shell."""
        outer, self._mark = self._mark, len(self._assigned)
        yield
        if uncertain:
            self._forget(self._assigned[self._mark :])
        self._mark = outer

    def _forget(self, names: list[str]) -> None:
        self._found.spend(len(names))
        for name in names:
            self._values.pop(name, None)

    def _assign(self, name: str, value: Word, *, exported: bool = False) -> None:
        with self._found.in_shell():
            require_harmless(name, value, exported=exported)
        if value.prefix:
            self._found.named.append(Opened(value.pattern))
        self._values[name] = replace(value, many=False, wild=False)
        self._assigned.append(name)

    def _pipeline(self, pipeline: syntax.Pipeline) -> None:
        fed = self._found.fed
        for stage in pipeline.stages:
            with self._maybe(len(pipeline.stages) > 1), self._found.feeding(fed or _takes_input(stage)):
                self._command(stage)
            fed = not is_silent(stage)

    def _command(self, command: syntax.Statement) -> None:
        self._found.spend(1)
        if isinstance(command, syntax.Simple) and command.redirections:
            # In `x=file >$x`, shells differ on which comes first.
            self._forget([name for name, _ in command.assignments])
        for redirection in command.redirections:
            with self._found.in_shell():
                self._redirection(redirection)
        # A redirection that fails keeps the command from running.
        with self._maybe(bool(command.redirections)):
            match command:
                case syntax.Simple():
                    self._simple(command)
                case syntax.Group():
                    with self._maybe(command.subshell):
                        self._script(command.body)
                case syntax.Branches():
                    self._branches(command)
                case syntax.Loop():
                    self._loop(command)
                case syntax.Function():
                    self._found.doubt(Unproven("shell.construct", text="function"))
                    self._found.shell_effects = True
                    Walker(self._found, {}, self._via)._script(command.body)
                    self._has_function = True

    def _branches(self, branches: syntax.Branches) -> None:
        for word in branches.words:
            self._pieces(word)
        for condition, body in branches.arms:
            with self._maybe():
                self._script(condition)
                self._script(body)

    def _loop(self, loop: syntax.Loop) -> None:
        items = [item for word in loop.words for item in self._fields(word)]
        self._found.named += [Opened(item.pattern) for item in items if item.prefix]
        if len(items) > _MOST_UNROLLED or not items:
            items = [_NUMBER if items and all(item.is_number for item in items) else ANY_WORD]
        waiting = items[::-1]
        while waiting:
            known = set(self._values) - {loop.name, _FOLDER}
            self._found.spend(len(known))
            with self._maybe():
                if loop.name:
                    self._assign(loop.name, ANY_WORD if waiting[-1].wild else waiting[-1])
                self._script(loop.condition)
                self._script(loop.body)
            # A pass that assigns a known variable is repeated without that knowledge.
            if known <= self._values.keys():
                waiting.pop()

    def _redirection(self, redirection: syntax.Redirection) -> None:
        operator, source = redirection.operator, redirection.target.source
        if operator.startswith("<<"):
            self._pieces(redirection.target)
            return
        for target in self._fields(redirection.target) or [ANY_WORD]:
            file = ProgramCall((target,), False, self._via, folder=self._values.get(_FOLDER))
            if operator == "<":
                self._found.opens(target)
                self._found.inputs.append(file)
                # bash connects to what /dev/tcp and /dev/udp name.
                devices = ("/dev/tcp/", "/dev/udp/")
                start = target.text.partition(UNKNOWN)[0]
                harmless = not any(start.startswith(d) or (d.startswith(start) and target.has_marks) for d in devices)
            else:
                descriptor = operator in (">&", "<&") and target.text in ("1", "2", "-")
                harmless = target.known and bool(descriptor or target.text in _SINKS)
                if not (harmless or operator == "<&" or (operator == ">&" and target.text.isdigit())):
                    self._found.written.append(file)
            if not harmless:
                raise Unproven("shell.redirection", target=source)
        if operator == "<" and redirection.descriptor not in ("", "0"):
            raise Unproven("shell.redirection", target=source)  # `1<file >/dev/stdout` would empty the file.

    def _simple(self, command: syntax.Simple) -> None:
        if command.words and command.words[0].source == "export":
            self._export(command)
            return
        if command.words and command.words[0].source == "[[":  # It splits nothing.
            words = tuple(replace(join(self._pieces(raw)), source=raw.source) for raw in command.words)
        else:
            words = tuple(word for raw in command.words for word in self._fields(raw))
        reads = bool(words) and words[0].known and words[0].text == "read"
        with self._maybe(bool(command.words)):
            for name, raw in command.assignments:
                value = join(self._pieces(raw))
                if not (reads and name == "IFS"):
                    self._assign(name, value, exported=bool(command.words))
        if reads:
            with self._found.in_shell():
                for word in _READ.match("read", words[1:]).operands:
                    self._assign(word.text if word.known else word.shown, ANY_WORD)
        elif words:
            self._found.folder = self._values.get(_FOLDER)
            Caller(self._found, self._subshell).call(words, self._via)
            only_prints = words[0].text == "printf" and len(words) > 1 and not words[1].may_be_flag
            if self._has_function or (self._found.reason and _ASSIGNING.fullmatch(words[0].text) and not only_prints):
                self._forget(list(self._values))
            elif words[0].text in ("cd", "pushd", "popd"):
                self._enter(words[-1] if len(words) > 1 else Word("~" if words[0].text == "cd" else "-"))

    def _enter(self, target: Word) -> None:
        folder = self._values.pop(_FOLDER, None)
        start = "" if target.text.startswith(("/", "~")) else folder.text if folder else None
        if start is not None and not (target.text.startswith("-") or target.glob):
            self._values[_FOLDER] = Word(posixpath.join(start, target.text))
        self._assigned.append(_FOLDER)

    def _export(self, command: syntax.Simple) -> None:
        for raw in (*(raw for _, raw in command.assignments), *command.words[1:]):
            word = join(self._pieces(raw))
            name, equals, _ = word.text.partition("=")
            self._assign(name, word.after(len(name) + 1) if equals else ANY_WORD, exported=True)
        if command.assignments:
            self._assign(command.assignments[0][0], ANY_WORD, exported=True)

    def _subshell(self, text: str, via: tuple[Argv, ...]) -> None:
        Walker(self._found, {}, via).source(text)

    def _fields(self, raw: RawWord) -> list[Word]:
        words = fields(self._pieces(raw), raw.source)
        self._found.spend(sum(len(word.text) + 1 for word in words))
        return words

    def _pieces(self, raw: RawWord) -> list[Piece]:
        pieces = [self._piece(part) for part in raw.parts]
        self._found.spend(sum(len(value.text) for value, _ in pieces))
        if re.match(r"~[-+\d]", raw.source):  # These come from variables.
            return [(ANY_WORD, "quoted"), *pieces]
        return pieces

    def _piece(self, part: syntax.Part) -> Piece:
        match part:
            case syntax.Text():
                return Word(part.text), "quoted" if part.quoted else "bare"
            case syntax.Parameter():
                value = self._parameter(part)
            case syntax.Substitution():
                with self._maybe():
                    self._script(part.script)
                value = Word(f"/dev/fd/{NUMBER}") if part.as_file else output_of(part.script)
            case syntax.Arithmetic():
                with self._found.in_shell():
                    self._arithmetic(part)
                return _NUMBER, "quoted"
            case syntax.Unread():
                raise Unparsed
        return value, "quoted" if part.quoted else "unquoted"

    def _parameter(self, parameter: syntax.Parameter) -> Word:
        if parameter.name in ("?", "$", "#", "UID", "EUID", "PPID", "RANDOM") and not parameter.operation:
            return Word(NUMBER, many=parameter.name.isalpha())  # dash lacks those with names.
        if parameter.name == "@" or parameter.operation == "[@]":
            return ANY_WORDS
        value = ANY_WORD if parameter.name == "_" else self._values.get(parameter.name, ANY_WORD)
        defaulted = value.prefix and parameter.operation.startswith((":-", ":?", "-", "?"))
        if parameter.operation and not defaulted:
            self._found.named.append(Opened(parameter.operation.lstrip(":-+")))
            return ANY_WORD
        return replace(value, many=NUMBER in value.text or HEX in value.text)

    def _arithmetic(self, arithmetic: syntax.Arithmetic) -> None:
        """bash evaluates any text in it as an expression, and an expression can run commands."""
        values = [self._piece(part)[0] for part in arithmetic.parts]
        text = "".join(value.text for value in values)
        names = re.findall("(?<![\\w\1])[\\w\1]*[A-Za-z_][\\w\1]*", text)
        plain = re.fullmatch("[\\w\1 \t+*/%<>=!&|^~?:,-]*", text) and not any(value.glob for value in values)
        assigns = re.search(r"(?<![=!<>])=(?!=)|<<=|>>=|\+\+|--", text)
        if not plain or assigns or not all(self._parameter(syntax.Parameter(name, True)).is_number for name in names):
            self._forget(names)
            raise Unproven("shell.construct", text=f"$(({text}))")
