"""What the actions on one file share. A backup and both digests are committed before any write."""

from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import TypeVar

from surefoot.actions.base import CONTENT_LIMIT, Context, Halt, Operation, Outcome, Petition
from surefoot.actions.process import to_completion
from surefoot.actions.replacing import ReplacingKind, as_a_read, backup_of, filled_in, is_private, written
from surefoot.actions.rights import PRIVATE, rights_to_set, with_rights
from surefoot.actions.text import as_bytes, as_text, changed_part, safe_diff
from surefoot.actions.variables import secrets_named, templated
from surefoot.core.actions import VARIABLE, Action, Rights, Strict
from surefoot.core.events import CallStatus, FileChanging, FileRead, FileSettled, Finding
from surefoot.core.messages import Call
from surefoot.core.text import digest, size
from surefoot.core.undo import Reversibility, WayBack
from surefoot.core.values import Phrase, phrase
from surefoot.hosts.base import FileState, HostError
from surefoot.policy.gate import ChangeFile
from surefoot.policy.secrets.redaction import has_placeholder


class FileAction(Action):
    """Its one field holds `path` and `sudo`. Texts here have bare line feeds."""

    @property
    def subject(self) -> str:
        return str(getattr(self, self.kind).path)

    @property
    def sudo(self) -> bool:
        return bool(getattr(self, self.kind).sudo)

    @property
    def mode(self) -> str | None:
        return None

    @property
    def owner(self) -> str | None:
        return None

    @property
    @abstractmethod
    def typed(self) -> str:
        """What it puts into the file."""

    @abstractmethod
    def applied_to(self, text: str | None) -> str | None:
        """The text after it, or `None` if that cannot be told. `text` is `None` if unknown."""

    @abstractmethod
    def taken_from(self, text: str) -> str | None:
        """The text before it, if `text` shows its work. What it overwrote is lost, and comes back empty."""


Details = TypeVar("Details", bound=Strict)
Shape = TypeVar("Shape", bound=FileAction)


class FileKind(ReplacingKind[Details, Shape]):
    @abstractmethod
    def new_text(self, context: Context, call: Call, action: Shape, filled: Shape, file: FileState) -> str:
        """Raises `Halt` if the file is not fit for it. `filled` has the variables put in."""

    def surprise(self, context: Context, call: Call, petition: Petition, file: FileState) -> Phrase | None:
        return None

    def result(self, filled: Shape, file: FileState, content: bytes) -> Phrase | None:
        """What to say in place of a plain success."""
        return None

    async def prepare(self, context: Context, call: Call, arguments: Details) -> Operation:
        action = self._action(arguments)
        if max(size(text) for _, text in action.texts()) > CONTENT_LIMIT:
            raise Halt(CallStatus.FAILED, phrase("tool.content_over_64_kb"))
        filled, sudo = filled_in(context, action), action.sudo
        secrets = secrets_named(context.journal.state, action)
        if secrets.intersection(VARIABLE.findall(f"{action.subject} {action.owner}")):
            raise Halt(CallStatus.REFUSED, phrase("transfer.secret_in_path"))
        if "\0" in filled.subject:
            raise Halt(CallStatus.INVALID, phrase("tool.bad_arguments", detail="path holds a NUL"))
        context.gate.refuse_early(ChangeFile(filled.subject, sudo))
        file = await context.host.read_file(filled.subject, sudo=sudo)
        context.gate.refuse_early(ChangeFile(file.path, sudo))
        old_rights = rights_of(file)
        rights = await rights_to_set(
            context, file.path, filled.mode, filled.owner, old_rights, PRIVATE if secrets else None
        )
        private = await is_private(context, file.path, sudo, exists=file.content is not None)
        about = {"path": file.path, "private": private}
        try:
            content = as_bytes(self.new_text(context, call, action, filled, file))
            if content == file.content and not rights:
                raise Halt(CallStatus.OK, self.result(filled, file, content) or _as_wanted(file))
            if _exposes_secret(context, filled.typed, file, content):
                raise Halt(CallStatus.REFUSED, phrase("tool.would_expose_secret", path=file.path))
            if file.links > 1:
                raise Halt(CallStatus.FAILED, phrase("tool.hard_linked", path=file.path))
        except Halt:
            await as_a_read(context, call, action, file.path, about)
            raise
        diff = named_diff(context, file.path, file.content, content)
        diff = with_rights(diff, file.path, old_rights, rights.mode, rights.owner and filled.owner)
        write = FileChanging(
            call_id=call.id,
            path=file.path,
            before=file.digest,
            after=digest(content),
            diff=diff,
            sudo=sudo,
            folders=tuple(map(str, PurePosixPath(file.path).parents))[: file.missing_folders],
            whole_diff=_whole_diff(context, file, content, rights),
            rights=rights,
            old_rights=old_rights,
            private=private,
        )
        petition = Petition(
            ChangeFile(
                file.path, sudo, write.after + (f" {rights.mode} {rights.owner}" if rights else ""), _sets_id(rights)
            ),
            {**about, "diff": diff, "way_back": WayBack(mark=Reversibility.FULL)},
            action,
        )
        petition = replace(petition, surprise=self.surprise(context, call, petition, file))

        async def perform() -> Outcome:
            outcome = await to_completion(_write(context, action, write, file, content))
            if secrets and old_rights and not filled.mode and int(old_rights.mode or "0", 8) & 0o004:
                return Outcome(phrase=phrase("tool.written_readable", path=file.path))
            return replace(outcome, phrase=self.result(filled, file, content) or outcome.phrase)

        return Operation(perform, petition)


def _as_wanted(file: FileState) -> Phrase:
    return phrase("tool.already_as_wanted", path=file.path)


def rights_of(file: FileState) -> Rights | None:
    now = file.ownership
    return Rights(mode=f"{now.mode:o}", owner=f"{now.uid}:{now.gid}") if now else None


def _sets_id(rights: Rights) -> bool:
    return bool(int(rights.mode or "0", 8) & 0o6000)


def named_diff(context: Context, path: str, before: bytes | None, after: bytes | None) -> str:
    """A named secret shows as its name."""
    hidden = {name: context.redactor.placeholder(value) for name, value in context.secrets.values.items()}
    return templated(safe_diff(context.redactor, path, before, after), hidden)


def _whole_diff(context: Context, file: FileState, content: bytes, rights: Rights) -> str | None:
    state = context.journal.state
    history = state.ledger.of_plan(state.live_plan.id if state.live_plan else None, context.place.name)
    writes = [change.reverse for change in history if change.reverse and change.stands and change.subject == file.path]
    if not writes or rights or any(write.kept or write.rights for write in writes) or context.journal.unrecorded:
        return None
    return named_diff(context, file.path, backup_of(context, writes[0]), content)


def halt_if_superseded(context: Context, action: FileAction, text: str, *, by_any_later: bool) -> None:
    """For a file that has been through `action`, and through later actions of the plan that hide its work."""
    steps = (step for step in context.journal.state.the_plan().steps if step.runs_on(context.place.name))
    planned = (filled_in(context, each) for step in steps for each in step.actions if isinstance(each, FileAction))
    same = [each for each in planned if each.subject == action.subject]
    chain, text = same[same.index(action) :], text.replace("\r\n", "\n")
    if _led_to(text, chain, by_any_later) or (by_any_later and _hid(text, chain)):
        raise Halt(CallStatus.OK, phrase("fleet.superseded"), finding=Finding.SUPERSEDED)


def _led_to(text: str, chain: Sequence[FileAction], past_writes: bool) -> bool:
    """Whether a write in the chain, alone or with edits after it, gives `text`."""
    known = chain[0].applied_to(None)
    for action in chain[1:]:
        if action.applied_to(None) is not None and not past_writes:
            break
        if (known := action.applied_to(known)) == text:
            return True
    return False


def _hid(text: str, chain: Sequence[FileAction]) -> bool:
    """Whether the first action's work shows once the later ones are taken back."""
    for action in reversed(chain[1:]):
        if earlier := action.taken_from(text):
            text = earlier
            if chain[0].taken_from(text) is not None:
                return True
    return False


def _exposes_secret(context: Context, typed: str, file: FileState, content: bytes) -> bool:
    """Moving a placeholder, or renaming the key in front of it, can put the secret in plain view."""
    if has_placeholder(typed):  # It may come from anywhere in the file.
        return context.redactor.exposes(as_text(content), as_text(file.content), typed)
    old, new, _ = changed_part(file.content, content)
    return context.redactor.exposes(new, old, typed)


async def _write(context: Context, action: FileAction, write: FileChanging, file: FileState, content: bytes) -> Outcome:
    journal = context.journal
    if file.content is not None:
        journal.keep_backup(file.content, context.secrets.known)
    journal.emit(write)
    await journal.commit()
    try:
        await context.host.replace_file(
            file.path,
            content,
            expect=file.digest,
            sudo=write.sudo,
            rights=write.rights,
            sequel=context.sequel_to(write.call_id),
        )
    except HostError:
        journal.emit(FileSettled(call_id=write.call_id, path=file.path, state="untouched"))
        raise
    wrote_all = action.applied_to(None) is not None and not journal.state.runbook
    if wrote_all or journal.state.had_seen(file.digest):
        journal.emit(FileRead(path=file.path, digest=write.after, written=True))
    return written(context, write)
