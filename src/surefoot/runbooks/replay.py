"""The file tools as a runbook needs them: an action whose work is already in the file changes nothing."""

import re
from collections.abc import Sequence
from contextlib import suppress
from typing import TypeVar

from surefoot.core.actions import FileEdit, FileWrite
from surefoot.core.events import CallStatus
from surefoot.core.values import phrase
from surefoot.hosts.base import FileState
from surefoot.runbooks.schema import file_of
from surefoot.tools.base import Context, Halt
from surefoot.tools.editing import as_text, fill, replaced_once
from surefoot.tools.writing import EditFile, WriteFile

SUPERSEDED = phrase("fleet.superseded")
WORD_CHARACTERS = "A-Za-z0-9_"
_WORD = re.compile(f"[{WORD_CHARACTERS}]")

FileAction = TypeVar("FileAction", bound=FileEdit | FileWrite)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def _spans(text: str, part: str) -> list[tuple[int, int]]:
    """Where `part` occurs without cutting a word: `port=80` is in neither `port=8000` nor `admin_port=80`."""
    start = f"(?<!{_WORD.pattern})" if _WORD.match(part) else ""
    end = f"(?!{_WORD.pattern})" if _WORD.match(part[-1:]) else ""
    return [found.span() for found in re.finditer(start + re.escape(_plain(part)) + end, text)]


def is_applied(text: str, edit: FileEdit) -> bool:
    olds = _spans(text, edit.old_text)
    if not edit.new_text:
        return _plain(edit.old_text) not in text
    news = _spans(text, edit.new_text)
    if olds:  # An edit that adds to its old text still matches afterwards.
        return all(any(start <= old[0] and old[1] <= end for start, end in news) for old in olds)
    return any(not text[text.rfind("\n", 0, start) + 1 : start].lstrip().startswith(("#", ";")) for start, _ in news)


def _is_superseded(text: str, action: FileEdit | FileWrite, later: Sequence[FileEdit | FileWrite]) -> bool:
    """Whether the file has been through `action`, and through later actions that hide its work."""
    if any(isinstance(write, FileWrite) and _leads_to(text, write, later[n + 1 :]) for n, write in enumerate(later)):
        return True
    for edit in reversed(later):
        if isinstance(action, FileEdit) and isinstance(edit, FileEdit) and edit.new_text and is_applied(text, edit):
            text = text.replace(_plain(edit.new_text), _plain(edit.old_text), 1)
            if is_applied(text, action):
                return True
    return False


def _leads_to(text: str, write: FileWrite, later: Sequence[FileEdit | FileWrite]) -> bool:
    """Whether the write, alone or with some of the edits that follow it, gives `text`."""
    content = _plain(write.content)
    with suppress(Halt):
        for edit in later:
            if content == text or isinstance(edit, FileWrite):
                break
            content = replaced_once(content, _plain(edit.old_text), _plain(edit.new_text))
    return content == text


def _later(context: Context, action: FileEdit | FileWrite) -> list[FileEdit | FileWrite]:
    """The plan's actions on the same file after this one."""
    files = (file_of(each) for step in context.journal.state.the_plan().steps for each in step.actions)
    same = [each for file in files if file and (each := _filled(context, file)).path == action.path]
    return same[same.index(action) + 1 :]


def _filled(context: Context, action: FileAction) -> FileAction:
    texts = {name: fill(text, context.variables) for name, text in action if isinstance(text, str)}
    return action.model_copy(update=texts)  # type: ignore[return-value]


class ReplayedEdit(EditFile):
    def new_content(self, context: Context, arguments: FileEdit, file: FileState) -> bytes:
        if file.content is not None:
            text = _plain(as_text(file.content))
            if is_applied(text, arguments):
                return file.content
            if not _spans(text, arguments.old_text):
                if _is_superseded(text, arguments, _later(context, arguments)):
                    raise Halt(CallStatus.OK, SUPERSEDED)
                raise Halt(CallStatus.FAILED, phrase("fleet.edit_drifted", path=file.path))
        return super().new_content(context, arguments, file)


class ReplayedWrite(WriteFile):
    def new_content(self, context: Context, arguments: FileWrite, file: FileState) -> bytes:
        text, later = _plain(as_text(file.content)), _later(context, arguments)
        if file.content is not None and arguments.expect != file.digest and text != _plain(arguments.content):
            guarded = arguments.expect is not None
            if _leads_to(text, arguments, later) or (guarded and _is_superseded(text, arguments, later)):
                raise Halt(CallStatus.OK, SUPERSEDED)
        return super().new_content(context, arguments, file)
