"""Which parts of a script must succeed for the whole to have succeeded. `docs/checks.md` has the rules."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace

from surefoot.policy.shell import syntax
from surefoot.policy.shell.idioms import calls, may_leave_early
from surefoot.policy.shell.statuses import can_fail, can_pass
from surefoot.policy.shell.syntax import Chain, Pipeline, Script, Statement

_FARTHEST = 4000  # How far on, in characters, a variable's test is looked for.


@dataclass(frozen=True)
class Surroundings:
    required: bool = True  # Nothing around it takes its failure for an answer.
    captured: bool = False  # Its output is used, by a pipe or a substitution.
    tested: bool = False  # It stands before `&&`, where the shell ignores `set -e`.
    background: bool = False


@dataclass(frozen=True)
class PlacedPipeline:
    chain: Chain
    pipeline: Pipeline
    around: Surroundings
    needed: bool  # The pipeline must succeed, if it runs.
    counts: bool  # So must the whole chain.


def alone(*stages: Statement, negated: bool = False) -> Script:
    return [Chain([Pipeline("", negated, list(stages))])]


def waits(loop: syntax.Loop) -> bool:
    return any(calls(statement, "sleep") for statement in syntax.statements(loop.body))


def retries(loop: syntax.Loop) -> bool:
    """Whether it waits and leaves on success, so that a turn which runs to its end is one that failed."""
    endings = [chain.pipelines[-1].stages[-1] for chain in loop.body if chain.pipelines[-1].joint != "||"]
    arms = [body for each in endings if isinstance(each, syntax.Branches) for _, body in each.arms if body]
    endings += [body[-1].pipelines[-1].stages[-1] for body in arms]
    return waits(loop) and any(calls(_ending(each), r"break|(?:exit|return) 0") for each in endings)


def check_can_fail(source: str, script: Script) -> bool:
    if can_fail(script):
        return True
    placed = list(places(source, script))
    chains = {id(place.chain): place.chain for place in placed if place.counts}  # Each once, not once a pipeline.
    needed = (each for place in placed if place.needed for each in place.pipeline.stages)
    return any(can_fail([chain]) for chain in chains.values()) or any(
        isinstance(each, syntax.Loop) and retries(each) for each in needed
    )


def places(
    source: str, script: Script, around: Surroundings = Surroundings(), *, stopping: bool = False
) -> Iterator[PlacedPipeline]:
    """Every pipeline, outer ones first. With `stopping`, a failure ends the script, which must not skip an `||`."""
    walk = _Walk(source, stopping)
    yield from walk.script(script, around)
    while walk.functions:
        function, inside = walk.functions.pop()
        unseen = (each for other, _ in [*walk.functions, (function, inside)] for each in syntax.statements(other.body))
        required = walk.always_needed.get(function.name, False) and not any(
            calls(each, re.escape(function.name)) for each in unseen
        )
        yield from walk.script(function.body, replace(inside, required=required, captured=function.name in walk.used))


@dataclass
class _Walk:
    source: str
    stopping: bool
    functions: list[tuple[syntax.Function, Surroundings]] = field(default_factory=list)
    always_needed: dict[str, bool] = field(default_factory=dict)  # For each name that is called.
    used: set[str] = field(default_factory=set)  # Names whose output is captured somewhere.

    def script(self, script: Script, around: Surroundings) -> Iterator[PlacedPipeline]:
        for number, chain in enumerate(script):
            here = replace(around, background=around.background or chain.background)
            required = around.required and not (chain.background or self._is_examined(chain, script[number + 1 :]))
            guard = _is_guard(chain)
            for index, pipeline in enumerate(chain.pipelines):
                rest = chain.pipelines[index + 1 :]
                needed = required and not (rest and (guard or self._has_fallback(rest)))
                yield PlacedPipeline(chain, pipeline, here, needed, counts=required and not guard)
                inside = replace(here, required=needed and not pipeline.negated, tested=here.tested or bool(rest))
                *writers, reader = pipeline.stages
                judged = writers and (
                    can_fail(alone(*pipeline.stages)) or any(map(may_leave_early, pipeline.stages[1:]))
                )
                for writer in writers:
                    yield from self._statement(
                        writer, replace(inside, required=inside.required and not judged, captured=True)
                    )
                yield from self._statement(reader, inside)

    def _statement(self, statement: Statement, around: Surroundings) -> Iterator[PlacedPipeline]:
        free = replace(around, required=False)
        for word in syntax.words_of(statement):
            for script in syntax.substitutions(word.parts):
                yield from self.script(script, replace(free, captured=True))
        match statement:
            case syntax.Simple(words=[program, *_]):
                self.always_needed[program.source] = self.always_needed.get(program.source, True) and around.required
                self.used |= {program.source} if around.captured else set()
            case syntax.Function():
                self.functions.append((statement, around))
            case syntax.Group():
                yield from self.script(statement.body, around)
            case syntax.Loop():
                yield from self.script(statement.condition, replace(free, captured=False))
                yield from self.script(statement.body, free if retries(statement) else around)
            case syntax.Branches():
                for condition, body in statement.arms:
                    yield from self.script(condition, replace(free, captured=False))
                    yield from self.script(body, around)

    def _has_fallback(self, rest: list[Pipeline]) -> bool:
        """`|| exit 1` is none."""
        fallbacks = (alone(*each.stages, negated=each.negated) for each in rest if each.joint == "||")
        return any(self.stopping or can_pass(each) for each in fallbacks)

    def _is_examined(self, chain: Chain, later: Script) -> bool:
        """Whether the next line reads its status, or a later test reads the output that it keeps in a variable."""
        if not later:
            return False
        if re.search(r"\$\{?(\?|PIPESTATUS)", self.source[later[0].start : later[0].end]):
            return True
        only = chain.pipelines[0].stages[-1]
        if self.stopping or chain.pipelines[1:] or not isinstance(only, syntax.Simple) or only.words:
            return False
        lines = self.source[chain.end : min(later[-1].end, chain.end + _FARTHEST)].splitlines()
        tests = "\n".join(line for line in lines if re.search(r"\[ |\b(test|case|grep) ", line))
        return any(re.search(rf"\$\{{?{name}\b", tests) for name, _ in only.assignments)


def _ending(statement: Statement) -> Statement:
    while isinstance(statement, syntax.Group) and not (statement.subshell or statement.body[-1].pipelines[1:]):
        statement = statement.body[-1].pipelines[0].stages[-1]
    return statement


def _is_guard(chain: Chain) -> bool:
    """`a && exit 1` and `a && found=1` are short for an `if`. A block that ends in one has its status."""
    last = chain.pipelines[-1]
    ending = _ending(last.stages[-1])
    if last.joint == "&&":
        return (isinstance(ending, syntax.Simple) and not ending.words and not can_fail(alone(ending))) or calls(
            ending, "break|continue|exit|return"
        )
    if chain.pipelines[1:] or last.stages[1:] or last.negated:
        return False
    blocks = [body for _, body in ending.arms] if isinstance(ending, syntax.Branches) else []
    blocks += [ending.body] if isinstance(ending, syntax.Loop | syntax.Group) else []
    # A search that runs out without its `break` has failed.
    searches = any(calls(each, "break") for block in blocks for each in syntax.statements(block))
    return not searches and any(block and _is_guard(block[-1]) for block in blocks)
