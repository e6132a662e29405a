"""Makes a command's exit code tell the truth, by putting calls to `scripts/stages.sh` around its parts.

The parts themselves stay as they were written and judged. Text that does not parse is left as it is.
"""

import re
from collections.abc import Iterator
from functools import cache
from importlib.resources import files

from surefoot.policy.shell import analyse, lines, syntax
from surefoot.policy.shell.idioms import calls, codes_for_no, may_leave_early
from surefoot.policy.shell.parser import parse

_DESCRIPTOR = re.compile(r"\b[789](?=[<>])|(?<=>&)[789]")


def code_lines(name: str) -> list[str]:
    """Of a file in `scripts/`, without indentation and comments."""
    text = (files(__package__) / "scripts" / f"{name}.sh").read_text("utf-8")
    return [line for line in map(str.strip, text.splitlines()) if line and line[0] != "#"]


@cache
def library(name: str) -> str:
    """On one line, so that the shell's messages count lines as the author of the command does."""
    goes_on = re.compile(r"(\{|\bdo|then|else| in|;;|^[\w |]+\))$")
    return "".join(line + (" " if goes_on.search(line) else "; ") for line in code_lines(name))


class Rewriting:
    def __init__(self, text: str) -> None:
        self.text, self.script = text, parse(text, lenient=True)
        self.left_out = False
        self._edits: list[tuple[int, int, str, int]] = []
        free = [digit for digit in "3456789" if not re.search(rf"\b{digit}[<>]|[<>]& *{digit}", text)]
        if len(free) < 3:
            raise syntax.Unparsed
        self._descriptors = dict(zip("789", free[-3:], strict=True))
        # Older bash misreads a block that ends after `<<END` while that command goes on for another line.
        self._no_block_ends = [
            range(each.delimiter.end, text.rfind("\n", 0, each.target.start - 1) + 1)
            for statement in syntax.statements(self.script)
            for each in statement.redirections
            if each.delimiter
        ]

    def with_free_descriptors(self, code: str) -> str:
        return _DESCRIPTOR.sub(lambda digit: self._descriptors[digit[0]], code)

    def wrap(self, start: int, end: int, before: str, after: str = "") -> None:
        """Outer parts must be wrapped first."""
        if "}" in after and any(end in stretch for stretch in self._no_block_ends):
            self.left_out = True
            return
        order = len(self._edits) + 1
        self._edits += [(start, order, before, start), (end, -order, after, end)]

    def replace(self, word: syntax.RawWord, text: str) -> None:
        self._edits.append((word.start, len(self._edits) + 1, text, word.end))

    def result(self) -> str:
        pieces, done = [], 0
        for at, _, addition, resume in sorted(self._edits):
            pieces += [self.text[done:at], addition]
            done = resume
        return "".join(pieces) + self.text[done:]

    def wrap_writer(self, writer: syntax.Statement, *, relay: bool, then: str = "") -> None:
        before = f"{{ sf_was=$? sf_relay={'1' * relay}; sf_body() {{ "
        self.wrap(writer.start, writer.end, before, f'; }}; sf_stage "$@"; {then}}}')


def writers(pipeline: syntax.Pipeline) -> Iterator[tuple[syntax.Statement, bool]]:
    """Each with whether a relay may stand behind it. One that follows a log must see at once that its reader left."""
    follows = any(
        calls(each, r"(?:tail|journalctl|.* logs)(?: .*)? -(?:\w*[fF]\w*|-follow\S*)") for each in pipeline.stages
    )
    # `jobs` knows nothing in a further subshell.
    return ((stage, not follows) for stage in pipeline.stages[:-1] if not calls(stage, "jobs"))


def as_command(text: str, *, strict: bool) -> str:
    """For a shell with `pipefail`, and if `strict`, with `set -e`."""
    if not re.search(r"\||&&|!" if strict else r"\|", text):
        return text
    try:
        rewriting = Rewriting(text)
        for place in lines.places(text, rewriting.script, stopping=True):
            pipeline = place.pipeline
            if strict and _is_overlooked(place):
                rewriting.wrap(pipeline.start, pipeline.end, "{ ", " || sf_stop; }")
            leaves_early = any(map(may_leave_early, pipeline.stages[1:]))
            for writer, may_relay in writers(pipeline):
                # Behind a relay a program writes a little longer, which must make no difference to the host.
                relay = may_relay and leaves_early and _only_prints(writer, text)
                rewriting.wrap_writer(writer, relay=relay)
    except (syntax.Unparsed, RecursionError):
        return text
    rewritten = rewriting.result()
    return text if rewritten == text else rewriting.with_free_descriptors(library("stages")) + rewritten


def _only_prints(writer: syntax.Statement, text: str) -> bool:
    return calls(writer, "curl|wget") or analyse(text[writer.start : writer.end]).read_only


def _is_overlooked(place: lines.PlacedPipeline) -> bool:
    """Whether `set -e` would go on after a failure here. A question may say no, as in `[ -f x ] && rm x`."""
    pipeline, last = place.pipeline, place.pipeline.stages[-1]
    if not place.needed:
        return False
    if pipeline is not place.chain.pipelines[-1]:
        return not (pipeline.negated or _only_asks(last))
    is_block = not (
        pipeline.stages[1:] or isinstance(last, syntax.Simple) or (isinstance(last, syntax.Group) and last.subshell)
    )
    return pipeline.negated or (place.around.tested and not is_block)


def _only_asks(statement: syntax.Statement) -> bool:
    inner = syntax.statements(statement.body) if isinstance(statement, syntax.Group) else [statement]
    return all(isinstance(each, syntax.Group) or codes_for_no(each) for each in inner)
