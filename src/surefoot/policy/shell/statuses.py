"""Whether a plain script can fail or pass, by following the exit statuses that its parts can have."""

import re

from surefoot.policy.shell import syntax
from surefoot.policy.shell.parser import parse

Statuses = frozenset[bool]  # True stands for failure.
_PASS, _FAIL, _EITHER = frozenset({False}), frozenset({True}), frozenset({False, True})

_ALWAYS_PASSES = re.compile(r"true|:|echo|printf|sleep|pwd|date|uptime|whoami|uname|hostname|set|export|break|continue")
# At the end of a pipe these pass whatever comes in, even nothing.
_FILTERS = re.compile(r"cat|head|tail|sort|uniq|wc|cut|tr|tee|column|nl|tac|rev|less|more|paste|fold|sed|[gm]?awk")


def can_fail(script: syntax.Script) -> bool:
    shell = _Shell()
    return True in shell.run(script) | shell.exits


def can_pass(script: syntax.Script) -> bool:
    shell = _Shell()
    return False in shell.run(script) | shell.exits


class _Shell:
    def __init__(self, *, errexit: bool = False) -> None:
        self.exits: Statuses = frozenset()
        self._errexit = errexit
        self._pipefail = False
        self._last = _PASS

    def run(self, script: syntax.Script) -> Statuses:
        """The statuses with which it can reach its end."""
        statuses = _PASS
        for chain in script:
            if chain.background:
                statuses = _PASS
            elif statuses:
                statuses = self._chain(chain)
            self._last = statuses
        return statuses

    def _chain(self, chain: syntax.Chain) -> Statuses:
        statuses = _PASS
        for pipeline in chain.pipelines:
            wanted = pipeline.joint == "||"
            if wanted in statuses:
                result = self._pipeline(pipeline)
                if self._errexit and pipeline is chain.pipelines[-1] and not pipeline.negated:
                    self.exits |= result & _FAIL
                self._last = statuses = (statuses - {wanted}) | result
        return statuses

    def _pipeline(self, pipeline: syntax.Pipeline) -> Statuses:
        if len(pipeline.stages) == 1:
            statuses = self._command(pipeline.stages[0], piped=False)
        else:
            stage = _Shell()
            statuses = _EITHER if self._pipefail else stage._command(pipeline.stages[-1], piped=True) | stage.exits
        return frozenset(status != pipeline.negated for status in statuses)

    def _command(self, command: syntax.Statement, *, piped: bool) -> Statuses:
        if any(
            r.operator in ("<", ">", ">>") and not r.target.source.startswith("/dev/") for r in command.redirections
        ):
            return _EITHER
        match command:
            case syntax.Simple(words=[]):
                parts = (part for _, value in command.assignments for part in value.parts)
                return _EITHER if any(isinstance(part, syntax.Substitution) for part in parts) else _PASS
            case syntax.Simple():
                if any(re.search(r"\$\{\w+:?\?", word.source) for word in command.words):
                    self.exits |= _FAIL
                return self._simple([word.literal or word.source for word in command.words], piped=piped)
            case syntax.Group(subshell=True):
                inner = _Shell(errexit=self._errexit)
                return inner.run(command.body) | inner.exits
            case syntax.Group():
                return self.run(command.body)
            case syntax.Branches():
                statuses = frozenset() if command.exhaustive else _PASS
                for condition, body in command.arms:
                    self._test(condition)
                    statuses |= self.run(body)
                return statuses
            case syntax.Loop():
                self._test(command.condition)
                return _PASS | self.run(command.body)
        return _PASS

    def _test(self, condition: syntax.Script) -> None:
        errexit, self._errexit = self._errexit, False
        self.run(condition)
        self._errexit = errexit

    def _simple(self, words: list[str], *, piped: bool) -> Statuses:
        while words[0] in ("sudo", "command", "env") and words[1:] and not words[1].startswith("-"):
            words = words[1:]
        program, rest = words[0].rpartition("/")[2], " ".join(words[1:])
        if program == "exit":
            self.exits |= (
                self._last if rest in ("", "$?") else _PASS if rest == "0" else _FAIL if rest.isdigit() else _EITHER
            )
            return frozenset()
        if program == "set":
            self._errexit |= re.search(r"-\w*e|errexit", rest) is not None
            self._pipefail |= "pipefail" in rest
        if program in ("sh", "bash", "dash") and words[1:2] == ["-c"] and words[2:]:
            try:
                return _EITHER if can_fail(parse(words[2])) else _PASS
            except syntax.Unparsed:
                return _EITHER
        constant = program in ("test", "[", "[[") and re.fullmatch(r"(\w+)( (?:==?|-eq) \1)?( \]\]?)?", rest)
        filters = (
            piped
            and _FILTERS.fullmatch(program)
            and not re.search(r"exit|[qQ] ?[1-9]|^-[cC]$" if program in ("sed", "sort") else "exit", rest)
        )
        if constant or filters or _ALWAYS_PASSES.fullmatch(program):
            return _PASS
        return _FAIL if program == "false" else _EITHER
