"""Which keys a host is known by."""

import base64
import hmac
import os
from contextlib import suppress
from pathlib import Path

from asyncssh import SSHKey, SSHKnownHosts

from surefoot.hosts.ssh.config import HostConfig

USER_FILES = ("~/.ssh/known_hosts", "~/.ssh/known_hosts2")
SYSTEM_FILES = ("/etc/ssh/ssh_known_hosts", "/etc/ssh/ssh_known_hosts2")

_parsed: dict[Path, tuple[bytes, SSHKnownHosts]] = {}


def _entries(path: Path) -> SSHKnownHosts:
    """Parses each line once, however many hosts are looked up or added. Like ssh, it skips bad lines."""
    try:
        content = path.read_bytes()
    except OSError:
        return SSHKnownHosts()
    before, entries = _parsed.get(path, (b"", SSHKnownHosts()))
    if content != before:
        if not (before.endswith(b"\n") and content.startswith(before)):
            before, entries = b"", SSHKnownHosts()
        for line in content[len(before) :].decode("utf-8-sig", errors="replace").splitlines():
            with suppress(ValueError):
                entries.load(line)
        _parsed[path] = content, entries
    return entries


def _paths(config: HostConfig, option: str, default: tuple[str, ...]) -> list[Path]:
    return [Path(name).expanduser() for name in config.value(option, default)]


class KnownHost:
    def __init__(self, config: HostConfig, host: str, port: int) -> None:
        alias = config.value("HostKeyAlias")
        bare = (alias or host).lower()
        self.name: str = bare if alias or port == 22 else f"[{bare}]:{port}"
        self.keys: list[SSHKey] = []
        self.authorities: list[SSHKey] = []
        self.revoked: list[SSHKey] = []
        self.other_port_keys: list[SSHKey] = []
        """ssh accepts these too, but a mismatch with them is no changed key."""
        self._hashed = config.value("HashKnownHosts")
        own = _paths(config, "UserKnownHostsFile", USER_FILES)
        self.file = own[0] if own else Path(os.devnull)
        """Where the host's key is, or will be saved."""
        for path in own + _paths(config, "GlobalKnownHostsFile", SYSTEM_FILES):
            entries = _entries(path)
            for name in {self.name, bare}:
                keys, authorities, revoked, *_ = entries.match(name, "", None)
                (self.keys if name == self.name else self.other_port_keys).extend(keys)
                self.authorities += authorities
                self.revoked += revoked
                if keys and name == self.name:
                    self.file = path

    def save(self, key: SSHKey) -> None:
        name = self.name
        if self._hashed:
            salt = os.urandom(20)
            parts = (salt, hmac.digest(salt, name.encode(), "sha1"))
            name = "|1|" + "|".join(base64.b64encode(part).decode() for part in parts)
        self.file.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with self.file.open("a+b") as file:
            file.seek(max(file.tell() - 1, 0))
            separator = b"" if file.read(1) in (b"", b"\n") else b"\n"
            file.write(separator + name.encode() + b" " + key.export_public_key())
