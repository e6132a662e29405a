"""Confinement: an unprivileged user, a scratch folder, a private loopback, and nothing else to write to."""

import asyncio
import os
import socket
import subprocess
from collections.abc import Iterable
from pathlib import Path
from typing import Self

from surefoot.hosts.base import HostError
from surefoot.hosts.script import START
from surefoot.hosts.shell import Shell
from surefoot.hosts.streams import Descriptors, Terminal

NAME = "drill"
FOLDER = "/srv"
NOBODY = 65534
SCRIPT_SECONDS = 15

_SYSTEM = ("/usr", "/bin", "/sbin", "/lib", "/lib64")
_ETC = ("passwd", "group", "hosts", "nsswitch.conf", "os-release", "alternatives", "ld.so.cache", "ssl/openssl.cnf")
# With these, plain `nginx` and `nginx -s reload` work on the drill's own files.
_LINKS = {"/etc/nginx": f"{FOLDER}/nginx", "/var/lib/nginx": "/tmp", "/var/log/nginx": "/tmp", "/run": "/tmp"}
_ENVIRONMENT = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/tmp", "LANG": "C.UTF-8"}


class CannotConfine(Exception):
    pass


def confined(*command: str, read_only: Iterable[Path] = (), options: Iterable[str] = ()) -> list[str]:
    """The arguments that run `command` in a new sandbox. `options` are bubblewrap's own."""
    words = ["bwrap", "--unshare-net", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--hostname", NAME]
    words += ["--die-with-parent", "--new-session", "--clearenv", "--dev", "/dev", "--proc", "/proc"]
    for name, value in _ENVIRONMENT.items():
        words += ["--setenv", name, value]
    for folder, megabytes in ((FOLDER, 4), ("/tmp", 64)):
        words += ["--perms", "0777", "--size", str(megabytes * 2**20), "--tmpfs", folder]
    paths = [*map(Path, _SYSTEM), *(Path("/etc", name) for name in _ETC), *read_only]
    # Folders that bubblewrap makes on the way to a mount would be closed to other users.
    for parent in sorted({parent for path in (*paths, *map(Path, _LINKS)) for parent in path.parents}):
        words += ["--dir", str(parent)]
    for path in paths:
        words += ["--ro-bind-try", str(path), str(path)]
    for link, target in _LINKS.items():
        words += ["--symlink", target, link]
    words += [*options, "--remount-ro", "/dev", "--remount-ro", "/", "--chdir", FOLDER]
    if os.geteuid() != 0:
        return [*words, "--unshare-user", "--", *command]
    # In a user namespace root would still be root to the files it can see, so it really becomes another user.
    user = [f"--reuid={NOBODY}", f"--regid={NOBODY}", "--clear-groups"]
    return [*words, "--", "setpriv", *user, "--no-new-privs", "--inh-caps=-all", "--bounding-set=-all", *command]


class Sandbox:
    """A host transport whose shells all start in one sandbox. Leaving the `with` block ends all that runs there."""

    name = NAME

    def __init__(self) -> None:
        self.secrets: list[str] = []

    def __enter__(self) -> Self:
        init = ["--as-pid-1", "--ro-bind", str(Path(__file__).with_name("init.py")), "/init"]
        self._control, theirs = socket.socketpair()
        self._control.settimeout(SCRIPT_SECONDS)
        with theirs:
            command = confined("python3", "-IS", "/init", START, options=init)
            self._process = subprocess.Popen(command, stdin=theirs.fileno(), stdout=subprocess.DEVNULL)
        return self

    def __exit__(self, *exception: object) -> None:
        self._control.close()
        self._process.wait()

    async def spawn(self, shell: Shell) -> None:
        shell.serve(self._open_shell())

    async def takes_new_logins(self) -> bool:
        return True

    async def succeeds(self, script: str) -> bool:
        """Runs it with `set -e`, out of the model's sight."""
        pipe, ended = self._open_shell(), asyncio.Event()
        try:
            pipe.on_readable(ended.set)
            pipe.write(f"(set -e\n{script}\n) </dev/null >/dev/null 2>&1; echo $?\n".encode())
            await asyncio.wait_for(ended.wait(), SCRIPT_SECONDS)
            return pipe.read() == b"0\n"
        except TimeoutError:
            return False
        finally:
            pipe.close()

    async def open_terminal(self, columns: int, rows: int, cwd: str | None) -> Terminal:
        raise HostError("host.no_shell", host=NAME, detail="a drill has no terminal")

    async def close(self) -> None:
        """The sandbox outlives the session, for the judge."""

    def _open_shell(self) -> Descriptors:
        try:
            self._control.send(b".")
            reader, writer = socket.recv_fds(self._control, 1, 2)[1]
        except (OSError, ValueError) as error:
            raise HostError("host.no_shell", host=NAME, detail="the sandbox has ended") from error
        return Descriptors(reader, writer)


def require_confinement() -> None:
    """Starts a sandbox and looks at it from inside."""
    promises = """test "$(id -u)" != 0 && test -w . && ! test -w / && ! test -w /usr &&
        grep -q '^CapEff:.0*$' /proc/self/status && test "$(readlink /proc/self/ns/net)" != "$1" """
    try:
        command = confined("sh", "-c", promises, "sh", os.readlink("/proc/self/ns/net"))
        probe = subprocess.run(command, capture_output=True, text=True)
    except OSError as error:
        raise CannotConfine(str(error)) from error
    if probe.returncode:
        raise CannotConfine(probe.stderr.strip() or "the sandbox is not as tight as it should be")
