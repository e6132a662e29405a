"""One `ssh` process, which holds a connection and opens sessions on it through a private socket."""

import asyncio
import fnmatch
import os
import re
import secrets
import signal
import socket
import struct
import subprocess
import tempfile
import threading
from collections import deque
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from surefoot.core.values import UsageError
from surefoot.hosts.local import wait_briefly
from surefoot.hosts.shell import NoFreeSession
from surefoot.hosts.streams import Descriptors

HERE = Path(__file__).parent
# From OpenSSH's PROTOCOL.mux. Speaking it saves a process a shell, and `ssh -S` would log in anew when refused.
HELLO, VERSION, NEW_SESSION, SESSION_OPENED, NO_ESCAPE = 1, 4, 0x10000002, 0x80000006, 0xFFFFFFFF


def _private_folder() -> Path:
    for parent in (os.environ.get("TMPDIR", ""), "/tmp", "/var/tmp", "/dev/shm"):
        # A socket's path must be short, and ssh and a shell must find nothing in it to expand.
        if re.fullmatch(r"/[\w./-]{1,55}", parent, re.ASCII):
            with suppress(OSError):
                return Path(tempfile.mkdtemp(prefix="surefoot-ssh-", dir=parent))
    raise UsageError("host.no_room_for_ssh")


def _packed(*fields: int | str | bytes) -> bytes:
    parts = [field if isinstance(field, int) else os.fsencode(field) for field in fields]
    return b"".join(struct.pack(">I", part) if isinstance(part, int) else _packed(len(part)) + part for part in parts)


async def _reply(control: socket.socket) -> int:
    """The kind of the next message."""

    async def take(count: int) -> bytes:
        data = b""
        while len(data) < count:
            if not (more := await asyncio.get_running_loop().sock_recv(control, count - len(data))):
                raise ConnectionResetError
            data += more
        return data

    return int.from_bytes((await take(int.from_bytes(await take(4))))[:4])


class Master:
    def __init__(self, arguments: Sequence[str], env: Mapping[str, str], send_env: Sequence[str]) -> None:
        self._sent = [f"{name}={env[name]}" for pattern in send_env for name in fnmatch.filter(env, pattern)]
        self.log: deque[str] = deque()
        self.prompts: asyncio.Queue[tuple[str, str]] = asyncio.Queue()
        """Each with its hint. The hint `settled` ends the login, whether or not it worked."""
        folder, mark, self._held = _private_folder(), secrets.token_hex(8), b""
        # A prompt or a line. The mark keeps a server's banner, which is logged too, from posing as a prompt.
        self._entry = re.compile(rf"\x00{mark}(\w+):([^\x00]*)\x00|(?!\x00{mark})(.*?)(?:\n|(?=\x00{mark}))".encode())
        self.path = folder / "socket"
        for name in ("log", "answers"):
            os.mkfifo(folder / name)
        self._io = Descriptors(os.open(folder / "log", os.O_RDWR), os.open(folder / "answers", os.O_RDWR))
        self._io.on_readable(self._read)
        own = {
            "SSH_ASKPASS": str(HERE / "askpass.sh"),
            "SSH_ASKPASS_REQUIRE": "force",
            "SUREFOOT_SSH_FOLDER": str(folder),
            "SUREFOOT_SSH_MARK": mark,
        }
        self._keeper = subprocess.Popen(
            ["/bin/sh", HERE / "master.sh", "-S", self.path, *arguments],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env={"DISPLAY": "none", **env, **own},  # before version 8.4, ssh asks only if there is a display
            start_new_session=True,
        )
        threading.Thread(target=self._keeper.wait, daemon=True).start()

    def _read(self) -> None:
        self._held += self._io.read() or b""
        at = 0
        while found := self._entry.match(self._held, at):
            at = found.end()
            hint, prompt, line = (part.decode(errors="replace") for part in found.groups(b""))
            if hint:
                self.prompts.put_nowait((hint, prompt))
            elif line.strip():
                self.log.append(line.strip())
        self._held = self._held[at:]

    def answer(self, text: str) -> None:
        self._io.write(text.partition("\n")[0].encode(errors="replace") + b"\n")

    async def _greet(self) -> socket.socket:
        control = socket.socket(socket.AF_UNIX)
        try:
            control.setblocking(False)
            await asyncio.get_running_loop().sock_connect(control, str(self.path))
            control.send(_packed(_packed(HELLO, VERSION)))
            await _reply(control)
        except BaseException:
            control.close()
            raise
        return control

    async def alive(self) -> bool:
        with suppress(OSError), await self._greet():
            return True
        return False

    async def open_session(self, command: str, streams: Sequence[int], terminal: str = "") -> socket.socket:
        """Returns once the server has agreed, before the command starts. Closing the result ends the session."""
        control = await self._greet()
        try:
            # The zeros say: no X11, no agent, no subsystem.
            request = _packed(NEW_SESSION, 1, "", bool(terminal), 0, 0, 0, NO_ESCAPE, terminal, command, *self._sent)
            await asyncio.get_running_loop().sock_sendall(control, _packed(request))
            for stream in streams:
                socket.send_fds(control, [b"\0"], [stream])
            if await _reply(control) != SESSION_OPENED:
                raise NoFreeSession if await self.alive() else ConnectionResetError
        except BaseException:
            control.close()
            raise
        return control

    def send_signal(self, number: int) -> None:
        if self._keeper.returncode is None:
            with suppress(OSError):
                os.killpg(self._keeper.pid, number)

    async def close(self) -> None:
        assert self._keeper.stdin
        self._keeper.stdin.close()
        self._io.close()
        await wait_briefly(self._keeper)
        self.send_signal(signal.SIGKILL)
