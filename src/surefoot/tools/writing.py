"""The file tools. A backup and both digests are committed before any write."""

from abc import abstractmethod
from dataclasses import asdict
from typing import TypeVar

from surefoot.core.actions import EditAction, FileEdit, FileWrite, WriteAction
from surefoot.core.events import CallStatus, Category, FileChanging, FileSettled
from surefoot.core.messages import Call
from surefoot.core.plan import preview_key
from surefoot.core.text import digest, size
from surefoot.core.values import phrase
from surefoot.hosts.base import FileState, HostError
from surefoot.policy.gate import ChangeFile, ReadPath
from surefoot.policy.paths import locate
from surefoot.policy.secrets.redaction import has_placeholder
from surefoot.tools.base import Context, Halt, Operation, Outcome, Tool
from surefoot.tools.commands import to_completion
from surefoot.tools.editing import as_bytes, as_text, changed_part, fill, replaced_once, rewritten, safe_diff
from surefoot.tools.reading import CONTENT_LIMIT

FileArguments = TypeVar("FileArguments", FileEdit, FileWrite)


class FileTool(Tool[FileArguments]):
    category = Category.ACTION

    def intent(self, arguments: FileArguments) -> ChangeFile:
        return ChangeFile(arguments.path, arguments.sudo)

    @abstractmethod
    def new_content(self, context: Context, arguments: FileArguments, file: FileState) -> bytes: ...

    def is_as_drafted(self, context: Context, arguments: FileArguments, file: FileState) -> bool:
        return True

    async def prepare(self, context: Context, call: Call, arguments: FileArguments) -> Operation:
        texts = {name: value for name, value in arguments if isinstance(value, str)}
        if max(map(size, texts.values())) > CONTENT_LIMIT:
            raise Halt(CallStatus.FAILED, phrase("tool.content_over_64_kb"))
        filled = arguments.model_copy(update={name: fill(text, context.variables) for name, text in texts.items()})
        if "\0" in filled.path:
            raise Halt(CallStatus.INVALID, phrase("tool.bad_arguments", detail="path holds a NUL"))
        context.gate.refuse_early(self.intent(filled))
        file = await context.host.read_file(filled.path, sudo=filled.sudo)
        context.gate.refuse_early(ChangeFile(file.path, filled.sudo))
        try:
            content = self.new_content(context, filled, file)
            if content == file.content:
                raise Halt(CallStatus.OK, phrase("tool.already_as_wanted", path=file.path))
        except Halt:
            if call.origin == "model":  # Whether a guess matched tells what the file holds, so it is a read.
                await context.gate.clear(ReadPath(file.path, filled.sudo), call.id, tool=self.name, path=file.path)
            raise
        if _exposes_secret(context, filled, file, content):
            raise Halt(CallStatus.REFUSED, phrase("tool.would_expose_secret", path=file.path))
        if file.links > 1:
            raise Halt(CallStatus.FAILED, phrase("tool.hard_linked", path=file.path))
        diff = safe_diff(context.redactor, file.path, file.content, content)
        return Operation(
            lambda: to_completion(_write(context, call, file, content, diff, sudo=filled.sudo)),
            ChangeFile(file.path, filled.sudo, digest(content)),
            {"path": file.path, "diff": diff},
            as_drafted=self.is_as_drafted(context, arguments, file),
        )


def _exposes_secret(context: Context, arguments: FileEdit | FileWrite, file: FileState, content: bytes) -> bool:
    """Moving a placeholder, or renaming the key in front of it, can put the secret in plain view."""
    typed = arguments.new_text if isinstance(arguments, FileEdit) else arguments.content
    if has_placeholder(typed):  # It may come from anywhere in the file.
        return context.redactor.exposes(as_text(content), as_text(file.content), typed)
    old, new, _ = changed_part(file.content, content)
    return context.redactor.exposes(new, old, typed)


async def _write(context: Context, call: Call, file: FileState, content: bytes, diff: str, *, sudo: bool) -> Outcome:
    journal, state = context.journal, context.journal.state
    if file.content is not None:
        journal.keep_backup(file.content)
    journal.emit(
        FileChanging(
            call_id=call.id,
            plan_id=state.live_plan.id if state.live_plan else None,
            step=state.current_step,
            path=file.path,
            before=file.digest,
            after=digest(content),
            diff=diff,
            sudo=sudo,
            **(asdict(file.ownership) if file.ownership else {}),
        )
    )
    await journal.commit()
    try:
        await context.host.replace_file(file.path, content, expect=file.digest, sudo=sudo)
    except HostError:
        journal.emit(FileSettled(call_id=call.id, path=file.path, state="untouched"))
        raise
    journal.emit(FileSettled(call_id=call.id, path=file.path, state="written"))
    return Outcome(phrase=phrase("tool.written", path=file.path))


class EditFile(FileTool[FileEdit]):
    name = "edit_file"
    description = "Replace old_text, which must occur exactly once in the file. Backed up and undoable."
    arguments = FileEdit

    def action(self, arguments: FileEdit) -> EditAction:
        return EditAction(edit=arguments)

    def new_content(self, context: Context, arguments: FileEdit, file: FileState) -> bytes:
        if file.content is None:
            raise Halt(CallStatus.FAILED, phrase("tool.file_missing", path=file.path))
        text = as_text(file.content)
        old, new = (context.redactor.restore(part, text) for part in (arguments.old_text, arguments.new_text))
        return as_bytes(replaced_once(text, old, new))


class WriteFile(FileTool[FileWrite]):
    name = "write_file"
    description = "Create a file, or overwrite one that you have read whole. Backed up and undoable."
    arguments = FileWrite
    hidden = frozenset({"expect"})

    def action(self, arguments: FileWrite) -> WriteAction:
        return WriteAction(write=arguments)

    def new_content(self, context: Context, arguments: FileWrite, file: FileState) -> bytes:
        text = as_text(file.content)
        content = as_bytes(rewritten(text, context.redactor.restore(arguments.content, text)))
        if content != file.content:
            if arguments.expect not in (None, file.digest):
                raise Halt(CallStatus.FAILED, phrase("tool.drifted", path=file.path))
            state = context.journal.state
            as_named = state.seen_whole.get(locate(arguments.path, state.folder), True)
            if file.content is not None and not state.seen_whole.get(file.path, as_named):
                raise Halt(CallStatus.FAILED, phrase("tool.seen_only_in_part", path=file.path))
        return content

    def is_as_drafted(self, context: Context, arguments: FileWrite, file: FileState) -> bool:
        plan = context.journal.state.live_plan
        preview = plan.previews.get(preview_key(self.action(arguments))) if plan else None
        if plan is None or preview is None or preview.before == file.digest:
            return True
        writes = (change.event for change in context.journal.state.file_changes.values())
        return any((write.plan_id, write.path, write.after) == (plan.id, file.path, file.digest) for write in writes)
