"""The action `upload`: a file from the user's computer. What it replaces stays on the host, for undo."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import suppress
from pathlib import PurePosixPath

from surefoot.actions.base import Context, Halt, Operation, Outcome, Petition
from surefoot.actions.replacing import ReplacingKind, as_a_read, filled_in, is_private
from surefoot.actions.rights import PRIVATE, Mode, Owner, rights_to_set, with_facts, with_rights
from surefoot.actions.sources import Source, measure, version_of
from surefoot.actions.transfer import (
    Meter,
    Route,
    Transfer,
    local_errors,
    local_file,
    located,
    refuse_secret_in_path,
    unlike_draft,
)
from surefoot.core.actions import ABSENT, Rights
from surefoot.core.events import CallStatus, FileChanging, FileSettled, SourceRead
from surefoot.core.messages import Call
from surefoot.core.plan import Preview
from surefoot.core.undo import Reversibility, WayBack
from surefoot.core.values import Phrase, phrase
from surefoot.hosts.base import HostError
from surefoot.hosts.streams import CHUNK
from surefoot.hosts.transfers import Parcel, Sighting, kept_path
from surefoot.policy import paths
from surefoot.policy.gate import ChangeFile


class FileUpload(Route):
    mode: Mode = None
    owner: Owner = None
    sudo: bool = False


class UploadAction(Transfer):
    upload: FileUpload

    @property
    def diff(self) -> str:
        return self.diff_from(self.local_path)

    def diff_from(self, source: str, digest: str | None = None) -> str:
        diff = with_facts("", self.subject, **{"from": (None, source), "sha256": (None, digest)})
        return with_rights(diff, self.subject, None, self.upload.mode, self.upload.owner)

    def anchored(self, origin: str | None) -> "UploadAction":
        paths = {"source": located(self.local_path, origin), "to": self.subject}
        return UploadAction(upload=self.upload.model_copy(update=paths))


class UploadFile(ReplacingKind[FileUpload, UploadAction]):
    name = "upload"
    description = "Copy from the user's computer."
    arguments = FileUpload
    shape = UploadAction

    async def preview(self, context: Context, action: UploadAction) -> Preview:
        source = located(action.local_path, context.journal.state.info.origin)
        with suppress(Halt, HostError):  # An earlier step may bring it.
            digest = (await asyncio.wrap_future(measure(local_file(context, action)))).digest
            return Preview(diff=action.diff_from(source, digest), before=f"{source}\n{digest}")
        return Preview(diff=action.diff_from(source), before=source)

    async def prepare(self, context: Context, call: Call, arguments: FileUpload) -> Operation:
        action = UploadAction(upload=arguments)
        refuse_secret_in_path(context, action)
        filled, sudo = filled_in(context, action), action.sudo
        context.gate.refuse_early(ChangeFile(filled.subject, sudo))
        measuring = measure(local_file(context, filled))
        old, source = await context.host.transfers.look(filled.subject, sudo=sudo), await asyncio.wrap_future(measuring)
        context.gate.refuse_early(ChangeFile(old.path, sudo))
        unlike_others = _unlike_others(context, source)
        if unlike_others and context.journal.state.info.rollout:
            raise Halt(CallStatus.FAILED, unlike_others)
        private = source.is_private or paths.is_secret(old.path)
        if_new = ("700" if private else "755") if source.is_program else PRIVATE if private else None
        mode, old_mode = filled.upload.mode, int(old.rights.mode or "0", 8) if old.rights else 0
        if private and not mode and old_mode & 0o004:  # Its group may be how a service reads it.
            mode = f"{old_mode & ~0o007:o}"
        rights = await rights_to_set(context, old.path, mode, filled.upload.owner, old.rights, if_new)
        is_hidden = await is_private(context, old.path, sudo, exists=old.digest != ABSENT)
        about = {"path": old.path, "local_path": source.path, "private": is_hidden}
        if old.digest == source.digest and not rights:
            await as_a_read(context, call, action, old.path, about)
            raise Halt(CallStatus.OK, phrase("tool.already_as_wanted", path=old.path))
        if old.links > 1:
            await as_a_read(context, call, action, old.path, about)
            raise Halt(CallStatus.FAILED, phrase("tool.hard_linked", path=old.path))
        write = FileChanging(
            call_id=call.id,
            path=old.path,
            before=old.digest,
            after=source.digest,
            diff=_diff(source, old, rights, filled.upload.owner),
            sudo=sudo,
            folders=tuple(map(str, PurePosixPath(old.path).parents))[: old.missing_folders],
            old_rights=old.rights,
            rights=rights,
            kept=kept_path(old, context.journal.state.info.id, call.id),
            stamp=old.stamp,
            private=is_hidden,
        )
        shown = {**about, "diff": write.diff, "way_back": WayBack(mark=Reversibility.FULL)}
        surprise = unlike_draft(context, action, source.path, f"{source.path}\n{source.digest}") or unlike_others
        petition = Petition(ChangeFile(old.path, sudo, source.digest), shown, action, surprise)
        return Operation(lambda: _upload(context, source, old, write), petition)


def _unlike_others(context: Context, source: Source) -> Phrase | None:
    """A canary proves nothing about other bytes."""
    state, place = context.journal.state, context.place
    if not (state.live_plan and (state.info.rollout or state.info.hosts)):
        return None
    read = SourceRead(path=source.path, digest=source.digest, receiver=place.label, folder=place.cwd)
    other = context.store.read_for_another(read, state.info, state.plan_seq)
    if other and other.digest != source.digest:
        return phrase("transfer.source_changed", path=source.path, other=other.receiver)
    context.journal.emit(read)
    return None


def _diff(source: Source, old: Sighting, rights: Rights, owner: str | None) -> str:
    facts = {
        "from": (None, source.path),
        "bytes": (f"{old.size:,}" if old.rights else None, f"{source.size:,}"),
        "sha256": (old.digest if old.rights else None, source.digest),
    }
    heading = f"--- {'/dev/null' if old.digest == ABSENT else old.path}\n+++ {old.path}\n"
    return with_rights(
        with_facts(heading, old.path, **facts), old.path, old.rights, rights.mode, rights.owner and owner
    )


async def _chunks(source: Source, meter: Meter) -> AsyncIterator[bytes]:
    """The host takes only the whole size, so the last chunk is held back if this is not the file that was hashed."""
    with local_errors(source.path), open(source.path, "rb", buffering=0) as file:
        while left := source.size - meter.done:
            if not (chunk := file.read(min(left, CHUNK))) or version_of(os.fstat(file.fileno())) != source.version:
                raise HostError("host.transfer_damaged", path=source.path)
            meter.add(len(chunk))
            yield chunk


async def _upload(context: Context, source: Source, old: Sighting, write: FileChanging) -> Outcome:
    journal, transfers = context.journal, context.host.transfers
    meter = Meter(context, phrase("transfer.uploading", path=old.path), source.size)

    async def put() -> None:
        try:
            if old.digest == source.digest:
                await transfers.set_rights(old.path, write.rights, expect=old.digest, sudo=write.sudo)
                stamp = old.stamp
            else:
                parcel = Parcel(source.size, lambda: _chunks(source, meter))
                stamp = await transfers.upload(parcel, old, write.rights, kept=write.kept, sudo=write.sudo)
        except HostError:
            journal.emit(FileSettled(call_id=write.call_id, path=old.path, state="untouched"))
            raise
        journal.emit(FileSettled(call_id=write.call_id, path=old.path, state="written", stamp=stamp))

    journal.emit(write)
    await journal.commit()
    putting = asyncio.ensure_future(put())
    try:
        await asyncio.shield(putting)
    except asyncio.CancelledError:
        # The host takes only a whole file. Once all has been sent, it is too late to stop.
        if old.digest != source.digest and meter.done < source.size and putting.cancel():
            journal.emit(FileSettled(call_id=write.call_id, path=old.path, state="untouched"))
        await asyncio.gather(putting, return_exceptions=True)
        raise
    return Outcome(phrase=phrase("transfer.uploaded", path=old.path, bytes=f"{source.size:,}", sha256=source.digest))
