"""The action `download`: a file to the user's computer. It changes nothing on the host."""

import asyncio
import hashlib
import os
import shutil
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from surefoot.actions.base import UNKNOWN, ActionKind, Context, Operation, Outcome, Petition
from surefoot.actions.replacing import filled_in
from surefoot.actions.rights import with_facts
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
from surefoot.core.messages import Call
from surefoot.core.plan import Preview
from surefoot.core.state.ledger import Change
from surefoot.core.undo import Reversibility, WayBack
from surefoot.core.values import phrase
from surefoot.hosts.base import HostError
from surefoot.policy.gate import ReadPath

_WRITE_BACK_EVERY = 8 * 1024 * 1024


class FileDownload(Route):
    sudo: bool = False


class DownloadAction(Transfer):
    download: FileDownload

    changes_host = False

    @property
    def diff(self) -> str:
        return with_facts("", self.subject, to=(None, self.local_path))


def _diff(source: str, target: str) -> str:
    """A local file that it would replace is the old side."""
    old = f"{target} ({os.path.getsize(target):,} B)" if os.path.isfile(target) else None
    return with_facts("", source, to=(old, target))


class DownloadFile(ActionKind[FileDownload, DownloadAction]):
    name = "download"
    description = "Copy to the user's computer."
    arguments = FileDownload
    shape = DownloadAction
    one_host = True

    def arguments_of(self, action: DownloadAction) -> FileDownload:
        return action.download

    def intent(self, arguments: FileDownload) -> ReadPath:
        return ReadPath(arguments.source, arguments.sudo)

    async def preview(self, context: Context, action: DownloadAction) -> Preview:
        diff = _diff(action.subject, located(action.local_path, context.journal.state.info.origin))
        return Preview(diff=diff, before=diff)

    async def prepare(self, context: Context, call: Call, arguments: FileDownload) -> Operation:
        action = DownloadAction(download=arguments)
        refuse_secret_in_path(context, action)
        filled = filled_in(context, action)
        target = local_file(context, filled)
        if os.path.lexists(target) and not os.path.isfile(target):
            raise HostError("transfer.not_a_file", path=target)
        diff = _diff(filled.subject, target)
        shown: dict[str, object] = {"path": filled.subject, "local_path": target, "diff": diff}
        if os.path.exists(target):
            shown["way_back"] = WayBack(mark=Reversibility.NONE, stays=(phrase("transfer.replaces", path=target),))
        petition = Petition(self.intent(filled.download), shown, action, unlike_draft(context, action, diff))
        return Operation(lambda: _download(context, filled, Path(target)), petition)

    async def recover(self, context: Context, change: Change) -> Outcome:
        return UNKNOWN


class _Receiver:
    """Takes the first `size` bytes. It raises nothing, since that would end the connection that others share."""

    def __init__(self, file: BinaryIO, size: int, meter: Meter) -> None:
        self._file, self._size, self._meter = file, size, meter
        self.hash, self.failure = hashlib.sha256(), asyncio.get_running_loop().create_future()

    def take(self, chunk: bytes) -> None:
        if (chunk := chunk[: self._size - self._meter.done]) and not self.failure.done():
            try:
                self._file.write(chunk)
            except OSError as error:
                self.failure.set_result(error)
            self.hash.update(chunk)
            self._meter.add(len(chunk))
            if self._meter.done % _WRITE_BACK_EVERY < len(chunk):
                self._write_back()

    def _write_back(self) -> None:
        """Linux starts on what is unwritten and frees the rest, so the last sync is short and the cache stays small."""
        with suppress(AttributeError, OSError):
            os.posix_fadvise(self._file.fileno(), 0, 0, os.POSIX_FADV_DONTNEED)


@contextmanager
def _removed_afterwards(path: Path) -> Iterator[None]:
    """By a process that waits for its input to end, which it also does if this one is killed."""
    command = ["/bin/sh", "-c", 'read -r line; command -p rm -f -- "$0"', str(path)]
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, start_new_session=True
    ):
        yield


async def _download(context: Context, action: DownloadAction, target: Path) -> Outcome:
    transfers = context.host.transfers
    source, size = await transfers.find(action.subject, sudo=action.sudo)
    context.gate.refuse_early(ReadPath(source, action.sudo))
    draft = target.with_name(f".{target.name[:100]}.surefoot-part")  # After a power cut, the next try takes its place.
    with local_errors(str(target)):
        target.parent.mkdir(parents=True, exist_ok=True)
        draft.unlink(missing_ok=True)
        if shutil.disk_usage(target.parent).free < size:
            raise HostError("transfer.no_room", path=str(target), bytes=f"{size:,}")
        with _removed_afterwards(draft):
            with open(draft, "xb", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                receiver = _Receiver(file, size, Meter(context, phrase("transfer.downloading", path=source), size))
                fetching = asyncio.ensure_future(transfers.download(source, size, receiver.take, sudo=action.sudo))
                try:
                    await asyncio.wait([fetching, receiver.failure], return_when=asyncio.FIRST_COMPLETED)
                finally:
                    fetching.cancel()
                    await asyncio.wait([fetching])
                if receiver.failure.done():
                    raise receiver.failure.result()
                if (digest := fetching.result()) != receiver.hash.hexdigest():
                    raise HostError("host.transfer_damaged", path=source)
                file.flush()
                await asyncio.to_thread(os.fsync, file.fileno())
                if not os.path.samestat(os.fstat(file.fileno()), draft.stat()):  # Another download has the same target.
                    raise HostError("host.transfer_damaged", path=str(target))
            draft.replace(target)
    return Outcome(phrase=phrase("transfer.downloaded", path=str(target), bytes=f"{size:,}", sha256=digest))
