"""The user's private keys. Each is loaded, and unlocked, once for all hosts."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any
from weakref import WeakKeyDictionary

import asyncssh
from asyncssh import SSHKey, SSHKeyPair

from surefoot.core.values import Phrase, phrase
from surefoot.hosts.base import ConnectionLost
from surefoot.hosts.ssh.config import HostConfig, version

DEFAULT_FILES = tuple(f"~/.ssh/id_{kind}" for kind in ("rsa", "ecdsa", "ecdsa_sk", "ed25519", "ed25519_sk"))
TRIES = 3

AskSecret = Callable[[Phrase], Awaitable[str]]


class Identity:
    def __init__(self, path: Path, certificates: tuple[str, ...]) -> None:
        self.path = path
        self.pairs: list[SSHKeyPair] = []
        self.public: SSHKey | None = None
        self.locked = False
        self.passphrase = ""
        self._certificates = certificates
        self._turns: WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock] = WeakKeyDictionary()
        for source in (path, f"{path}.pub"):
            with suppress(OSError, ValueError):
                self.public = self.public or asyncssh.read_public_key(source)
        try:
            self.pairs = self._load(None)
        except (OSError, ValueError) as error:
            # Like ssh, skip what is unusable, such as a public key that only selects one in the agent.
            self.locked = "passphrase" in str(error).lower()

    def _load(self, passphrase: str | Callable[[str], Coroutine[Any, Any, str]] | None) -> list[SSHKeyPair]:
        loop = asyncio.get_running_loop() if callable(passphrase) else None
        return list(asyncssh.load_keypairs([self.path], passphrase, self._certificates, loop=loop))

    def offers(self, ask: AskSecret) -> list[SSHKeyPair]:
        """A locked key is offered by its public half, and unlocked only if the server wants it."""
        if self.locked and self.public:
            return self._load(lambda _: self.unlock(ask))
        return self.pairs

    async def unlock(self, ask: AskSecret) -> str:
        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            for attempt in range(TRIES):
                if not self.locked:
                    break
                code = "host.key_passphrase_again" if attempt else "host.key_passphrase"
                passphrase = await ask(phrase(code, path=str(self.path)))
                with suppress(ValueError):
                    self.pairs = await asyncio.to_thread(self._load, passphrase)
                    self.locked, self.passphrase = False, passphrase
        if self.locked:
            raise ConnectionLost("host.key_passphrase_wrong", path=str(self.path))
        return self.passphrase


@lru_cache(maxsize=256)
def _identity(path: Path, certificates: tuple[str, ...], _versions: tuple[object, ...]) -> Identity:
    return Identity(path, certificates)


def identities(config: HostConfig) -> list[Identity]:
    def existing(names: list[str]) -> list[Path]:
        return [path for name in names if (path := Path(name).expanduser()).is_file()]

    certificates = tuple(map(str, existing(config.value("CertificateFile", []))))
    return [
        # Short-lived certificates are renewed while we run.
        _identity(path, certificates, tuple(map(version, existing([str(path), f"{path}-cert.pub", *certificates]))))
        for path in existing(config.value("IdentityFile", DEFAULT_FILES))
    ]
