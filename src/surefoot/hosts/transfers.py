"""Files of any size: looking at one by its hash, and streaming it up or down."""

import asyncio
import os
from collections.abc import AsyncIterator, Awaitable, Callable
from dataclasses import dataclass
from shlex import join, quote

from surefoot.core.actions import ABSENT, Rights
from surefoot.hosts import script
from surefoot.hosts.base import HostError
from surefoot.hosts.shell import Message, Shell

FileCall = Callable[..., Awaitable[dict[str, Message]]]


@dataclass(frozen=True)
class Stream:
    """Data beside a script's messages, which is never held whole."""

    take: Callable[[bytes], None] | None = None
    feed: Callable[[Shell], None] | None = None
    """Is called when the script says `send`."""
    library: str = ""

    def call(self, body: str, path: str, *, sudo: bool) -> str:
        call = script.file_call(body, path, sudo=sudo)
        if not self.feed:
            return script.call(call)
        call = call.replace("as_root", "as_root_with_input", 1) if sudo else call
        # What is left of an upload that failed must never be read as commands.
        after = "sf_status=$?; say exit $sf_status; [ $sf_status = 0 ] || exec cat >/dev/null"
        return f"({self.library}{call}\n) <&3 3<&- 5>&-; {after}"


@dataclass(frozen=True)
class Sighting:
    path: str
    """Absolute, with every symlink resolved."""
    login: str
    """The id of the user who looked."""
    digest: str = ABSENT
    size: int = 0
    rights: Rights | None = None
    links: int = 1
    missing_folders: int = 0
    stamp: str = ""


@dataclass(frozen=True)
class Parcel:
    size: int
    chunks: Callable[[], AsyncIterator[bytes]]


def _library(**variables: str | int) -> str:
    settings = " ".join(f"sf_{name}={quote(str(value))}" for name, value in variables.items())
    return f"{script.load('images', 'transfers')}\n{settings}\n"


def _words(rights: Rights) -> str:
    return join([rights.mode or "", rights.owner or ""])


def _stamp(reply: dict[str, Message]) -> str:
    return "".join(reply["stamp"].values)


def kept_path(old: Sighting, session: str, call: str) -> str:
    """Among the before-images, so that it goes when they go."""
    return f"/var/tmp/surefoot-{old.login}/images/{script.job_word(session)}/{script.job_word(call)}/files{old.path}"


def path_as_text(resolved: bytes) -> str:
    """A file tool's path is recorded, to be used again, so it must be text. A link may lead to one that is not."""
    try:
        return resolved.decode()
    except UnicodeDecodeError:
        raise HostError("host.name_not_text", path=os.fsdecode(resolved)) from None


class Transfers:
    def __init__(self, call: FileCall) -> None:
        self._call = call

    async def look(self, path: str, *, sudo: bool) -> Sighting:
        reply = await self._call(f'{_library()}look_at "$1"', path, sudo)
        resolved, login = path_as_text(reply["file"].data), reply["login"].values[0]
        if not reply["file"].values:
            return Sighting(resolved, login, missing_folders=int(reply["missing"].values[0]))
        mode, owner, links, size, digest = reply["file"].values
        rights = Rights(mode=f"{int(mode, 8):o}", owner=owner)
        return Sighting(resolved, login, digest, int(size), rights, int(links), stamp=_stamp(reply))

    async def find(self, path: str, *, sudo: bool) -> tuple[str, int]:
        """Where a file really is, and its size."""
        found = (await self._call(f'{_library()}find_file "$1"', path, sudo))["file"]
        return path_as_text(found.data), int(found.values[0])

    async def ids(self, owner: str, path: str) -> str:
        """`user:group` in numbers. A part that is left out stays empty. An error names `path`."""
        user, _, group = owner.partition(":")
        return (await self._call(f"{_library()}say_ids {join([user, group])}", path, False))["ids"].values[0]

    async def set_rights(self, path: str, rights: Rights, *, expect: str, sudo: bool) -> None:
        await self._call(f'{_library()}set_rights "$1" {quote(expect)} {_words(rights)}', path, sudo, change=True)

    async def upload(self, parcel: Parcel, old: Sighting, rights: Rights, *, kept: str, sudo: bool) -> str:
        """Replaces `old` once all has arrived, and returns the new file's stamp. Cancelling cuts the stream."""
        sending: asyncio.Task[None] | None = None

        async def send(shell: Shell) -> None:
            try:
                async for chunk in parcel.chunks():
                    await shell.send_in_bulk(chunk)
            except HostError:
                shell.close()
                raise

        def feed(shell: Shell) -> None:
            nonlocal sending
            sending = asyncio.create_task(send(shell))

        name = "/".join(kept.split("/")[5:7])
        library = _library(bytes=parcel.size, kept=kept, name=name)
        body = f'{library}receive_file "$1" {old.digest} {parcel.size} {_words(rights)}'
        try:
            return _stamp(await self._call(body, old.path, sudo, change=True, stream=Stream(None, feed, library)))
        finally:
            if sending and sending.done():
                sending.result()
            elif sending:
                sending.cancel()

    async def bring_back(self, path: str, kept: str, digest: str, rights: Rights, *, expect: str, sudo: bool) -> None:
        body = f'{_library(digest=digest, kept=kept)}bring_back_file "$1" {quote(expect)} {_words(rights)}'
        await self._call(body, path, sudo, change=True)

    async def download(self, path: str, size: int, take: Callable[[bytes], None], *, sudo: bool) -> str:
        """The digest of the first `size` bytes of the resolved `path`. If it has grown, `take` gets more than that."""
        reply = await self._call(f'{_library(bytes=size)}send_file "$1"', path, sudo, stream=Stream(take=take))
        return reply["idle"].values[0]
