"""Puts variables where a command has secrets, so that it does exactly the same, or refuses."""

import re
from collections.abc import Iterator, Mapping
from enum import StrEnum

from surefoot.policy.secrets.context import Span
from surefoot.policy.secrets.redaction import has_placeholder
from surefoot.policy.shell import lines, syntax
from surefoot.policy.shell.idioms import runs_a_script
from surefoot.policy.shell.parser import parse

_Edit = tuple[int, int, str]


class Obstacle(StrEnum):
    ESCAPED = "escaped"
    INNER_SCRIPT = "inner_script"
    PLAIN_WORD = "plain_word"


class Inexact(Exception):
    def __init__(self, obstacle: Obstacle) -> None:
        self.obstacle = obstacle


def with_variables(command: str, names: Mapping[Span, str]) -> str:
    if not names:
        return command
    try:
        script = parse(command, lenient=True)
    except syntax.Unparsed:
        raise Inexact(Obstacle.ESCAPED) from None
    edits: set[_Edit] = set()
    for (start, end), name in names.items():
        for pipeline in (place.pipeline for place in lines.places(command, script)):
            bodies = [each.target for stage in pipeline.stages for each in stage.redirections]
            inside = pipeline.start <= start < pipeline.end or any(body.start <= start < body.end for body in bodies)
            if inside and any(map(runs_a_script, pipeline.stages)):
                raise Inexact(Obstacle.INNER_SCRIPT)  # There, another value would be read as code.
        edits |= set(_edits(command, script, start, end, name))
    # The escapes that a here-document needs do not apply to the secrets that leave it.
    edits -= {edit for edit in edits if edit[0] == edit[1] and any(start <= edit[0] < end for start, end in names)}
    for start, end, text in sorted(edits, reverse=True):
        command = command[:start] + text + command[end:]
    return command


def _edits(command: str, script: syntax.Script, start: int, end: int, name: str) -> Iterator[_Edit]:
    statement, word, text = _holder(script, start, end)
    secret = command[start:end]
    is_pattern = re.search(r"[*?[{}]|^~", secret) and not has_placeholder(secret)
    # After `'it'` in `'it'\''s'` the secret goes on, unrecognised.
    continues = re.match(r"""(?:['"]|\\[^nrt\n])+\w""", command[end : word.end])
    here = next((each for each in statement.redirections if each.target is word and each.delimiter), None)
    if continues or (here and here.operator == "<<-" and "\n\t" in secret):
        raise Inexact(Obstacle.ESCAPED)
    if here and here.delimiter and not text.quote:
        # Nothing expands in a quoted here-document, so it loses its quotes, and its text is escaped instead.
        delimiter = here.delimiter.literal or ""
        if not delimiter.isidentifier() or command.count("`", 0, statement.start) % 2:
            raise Inexact(Obstacle.ESCAPED)
        yield here.delimiter.start, here.delimiter.end, delimiter
        yield from ((word.start + at, word.start + at, "\\") for at, each in enumerate(word.source) if each in "\\$`")
        yield start, end, f"${{{name}}}"
    elif text.quote == "'":
        opens, closes = command[start - 1] == "'", command[end] == "'"
        yield start - opens, end + closes, "'" * (not opens) + f'"${name}"' + "'" * (not closes)
    elif command[start - 1 : start] == "$" or (is_pattern and not text.quote):
        raise Inexact(Obstacle.ESCAPED)
    else:
        yield start, end, f"${{{name}}}" if text.quote else f'"${name}"'


def _holder(script: syntax.Script, start: int, end: int) -> tuple[syntax.Statement, syntax.RawWord, syntax.Text]:
    """Where the secret stands as it is meant: with no escape, expansion or change of quotes in it."""
    for statement in syntax.statements(script):
        for word in syntax.words_of(statement):
            texts = [
                (part, min(end, part.start + len(part.text)) - max(start, part.start))
                for part in word.parts
                if isinstance(part, syntax.Text) and part.start is not None
            ]
            if sum(max(overlap, 0) for _, overlap in texts) == end - start:
                return statement, word, next(part for part, overlap in texts if overlap > 0)
    raise Inexact(Obstacle.ESCAPED)
