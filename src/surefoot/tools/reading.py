"""The read tools."""

import codecs
import shlex
from dataclasses import replace

from pydantic import Field

from surefoot.actions.base import CONTENT_LIMIT, Context, Halt, Operation, Outcome, Petition, Tool
from surefoot.actions.output import OutputSink
from surefoot.actions.process import execute
from surefoot.actions.text import SECRET_LINES, as_text, is_utf8, printable
from surefoot.core.actions import Strict
from surefoot.core.events import CallStatus, FileRead
from surefoot.core.messages import Call
from surefoot.core.text import clip_bytes, digest, size, spelt_bytes, split_lines
from surefoot.core.values import phrase
from surefoot.hosts.base import Excerpt, ShellCommand
from surefoot.policy.gate import Decision, ListPath, ReadPath

DEFAULT_LINES = 1000
# Lines fetched on both sides, so that a secret is redacted whole before the slice is taken.
_MARGIN = SECRET_LINES
_FETCH_LIMIT = 8 * CONTENT_LIMIT


class PathArguments(Strict):
    path: str = Field(min_length=1, pattern=r"^[^\x00]*$")


class ReadArguments(PathArguments):
    offset: int = Field(1, description="First line, from 1; negative counts from the end")
    limit: int = Field(DEFAULT_LINES, gt=0)
    sudo: bool = False


class ReadFile(Tool[ReadArguments]):
    name = "read_file"
    description = "Read a text file, up to 64 KB a call."
    arguments = ReadArguments

    def intent(self, arguments: ReadArguments) -> ReadPath:
        return ReadPath(arguments.path, arguments.sudo)

    async def prepare(self, context: Context, call: Call, arguments: ReadArguments) -> Operation:
        given = self.intent(arguments)
        first_verdict = context.gate.judge(given)

        async def perform() -> Outcome:
            excerpt, lines, reaches_both_ends = await _fetch(context, arguments)
            resolved = ReadPath(excerpt.path, arguments.sudo)
            verdict = context.gate.judge(resolved)
            # A symlink may have hidden what the file is.
            if verdict.decision is not Decision.RUN and verdict.reason.code != first_verdict.reason.code:
                await context.gate.clear(Petition(resolved, {"path": excerpt.path}), call)
            if excerpt.content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
                raise Halt(CallStatus.FAILED, phrase("tool.utf16_file", path=excerpt.path))
            if b"\0" in excerpt.content:
                raise Halt(CallStatus.FAILED, phrase("tool.binary_file", path=excerpt.path))
            text = "".join(lines)
            shown = clip_bytes(text, CONTENT_LIMIT)
            complete = reaches_both_ends and size(text) <= CONTENT_LIMIT
            # A rewrite would lose the bytes that are not UTF-8, so such a file does not count as seen.
            if "\ufffd" in shown and not is_utf8(as_text(excerpt.content)[: -3 if excerpt.clipped else None]):
                return Outcome(output=shown, phrase=phrase("tool.not_utf8"), remark=_unseen(shown))
            whole = digest(excerpt.content) if complete else None
            context.journal.emit(FileRead(path=spelt_bytes(excerpt.path), digest=whole))
            part = phrase(
                "tool.part_of_file",
                offset=arguments.offset,
                lines=len(split_lines(shown)),
                file_bytes=excerpt.size,
            )
            return Outcome(output=shown, phrase=None if complete else part, remark=_unseen(shown))

        return Operation(perform, Petition(given, {"path": arguments.path}))


def _unseen(text: str) -> str:
    """What a model does not notice in the text itself, and what breaks a script."""
    crlf, lines = text.count("\r\n"), text.count("\n")
    found = {
        'Its lines end in CRLF, which a write keeps unless it has line_ends "lf"': 0 < crlf == lines,
        f"{crlf} of these {lines} lines end in CRLF": 0 < crlf < lines,
        "It starts with a byte order mark": text.startswith("\ufeff"),
    }
    return ". ".join(remark for remark, applies in found.items() if applies)


async def _fetch(context: Context, arguments: ReadArguments) -> tuple[Excerpt, list[str], bool]:
    """The redacted lines that were asked for, and whether they are all the file has."""
    offset, limit = arguments.offset or 1, arguments.limit

    async def read(start: int, count: int) -> tuple[Excerpt, list[str]]:
        excerpt = await context.host.read_lines(
            arguments.path, start, count, max_bytes=_FETCH_LIMIT, sudo=arguments.sudo
        )
        return excerpt, split_lines(printable(context.redactor.redact(as_text(excerpt.content))))

    if offset < 0:
        excerpt, lines = await read(offset - _MARGIN, _MARGIN - offset)
        if excerpt.clipped and len(lines) <= -offset and limit < -offset:
            raise Halt(CallStatus.FAILED, phrase("tool.offset_too_far_from_end"))
        wanted = lines[offset:][:limit]
        while len(wanted) > 1 and (excess := size("".join(wanted)) - CONTENT_LIMIT) > 0:
            wanted = wanted[max(1, len(wanted) * excess // (excess + CONTENT_LIMIT)) :]  # The end is what matters.
    else:
        skipped = min(_MARGIN, offset - 1)
        excerpt, lines = await read(offset - skipped, skipped + limit + _MARGIN)
        if excerpt.clipped and len(lines) <= skipped:
            skipped, (excerpt, lines) = 0, await read(offset, limit)
        wanted = lines[skipped : skipped + limit]
    return excerpt, wanted, offset <= 1 and not excerpt.clipped and len(wanted) == len(lines)


class ListDirectory(Tool[PathArguments]):
    name = "list_directory"
    description = "List a folder, with modes, owners and sizes."
    arguments = PathArguments

    def intent(self, arguments: PathArguments) -> ListPath:
        return ListPath(arguments.path)

    async def prepare(self, context: Context, call: Call, arguments: PathArguments) -> Operation:
        path = arguments.path.rstrip("/") + "/"
        operand = "~/" + shlex.quote(path[2:]) if path.startswith("~/") else shlex.quote(path)
        petition = Petition(self.intent(arguments), {"path": path})
        return Operation(lambda: _look(context, f"ls -lA -- {operand}"), petition)


class NoArguments(Strict):
    pass


class GetSystemInfo(Tool[NoArguments]):
    name = "get_system_info"
    description = "System, user, load, memory and disks."
    arguments = NoArguments

    def intent(self, arguments: NoArguments) -> ListPath:
        return ListPath("/")

    async def prepare(self, context: Context, call: Call, arguments: NoArguments) -> Operation:
        async def perform() -> Outcome:
            usage = await _look(context, "uname -a; uptime; free -m 2>/dev/null || vm_stat; df -h 2>/dev/null; true")
            return replace(usage, output=f"{context.redactor.redact(await context.host.facts())}\n{usage.output}")

        return Operation(perform, Petition(self.intent(arguments)))


async def _look(context: Context, command: str) -> Outcome:
    return replace(await execute(context, ShellCommand(command), OutputSink(context.redactor)), exit_code=None)
