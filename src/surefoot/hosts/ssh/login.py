"""Getting from an address to an authenticated connection, asking the user where ssh would."""

import asyncio
import getpass
import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import asyncssh
from asyncssh import SSHClientConnection, SSHKey, SSHKeyPair

from surefoot.core.events import Emit, Notice
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.values import Phrase, SurefootError, UsageError, phrase
from surefoot.hosts.base import ConnectionLost
from surefoot.hosts.ssh.config import HostConfig
from surefoot.hosts.ssh.identities import TRIES, Identity, identities
from surefoot.hosts.ssh.known_hosts import KnownHost
from surefoot.hosts.targets import Target

CONNECT_TIMEOUT = 10
AUTH_TIMEOUT = 120
"""An agent may be waiting for a touch, and a second factor for a phone."""
KEEPALIVE = 15
# Hardware AES costs far less CPU than asyncssh's first choice.
CIPHERS = "^aes128-gcm@openssh.com,aes256-gcm@openssh.com"
# Without a known authority, a certificate would leave no key to ask about.
PLAIN_HOST_KEYS = [
    "ssh-ed25519",
    *(f"ecdsa-sha2-nistp{bits}" for bits in (256, 384, 521)),
    "rsa-sha2-512",
    "rsa-sha2-256",
]


@dataclass
class User:
    """The person who logs in, and what they have told us, which a reconnect does not ask again."""

    ask: Ask
    emit: Emit
    secrets: list[str] = field(default_factory=list)
    passwords: dict[Target, str] = field(default_factory=dict)
    trusted: dict[str, SSHKey] = field(default_factory=dict)


class Login(asyncssh.SSHClient):
    """One attempt to log in to one host."""

    def __init__(self, target: Target, config: HostConfig, user: User) -> None:
        self._target, self._config, self._user = target, config, user
        self._host = target.text
        self._name: str = config.value("User") or getpass.getuser()
        self._known = KnownHost(config, config.value("Hostname", target.host), config.value("Port", 22))
        if trusted := user.trusted.get(self._known.name):
            self._known.keys.append(trusted)
        self._identities = identities(config)
        self._seconds = config.value("ConnectTimeout") or CONNECT_TIMEOUT
        self._passwords: list[str] = []
        self._late: list[Identity] = []
        self._challenges = 0
        self._stranger: SSHKey | None = None
        self._interruption: BaseException | None = None
        self._connection: SSHClientConnection | None = None

    async def connect(self, tunnel: SSHClientConnection | None) -> SSHClientConnection:
        try:
            async with asyncio.timeout(self._seconds) as self._deadline:
                connection = await asyncssh.connect(self._target.host, tunnel=tunnel, **self._options())
        except (OSError, ValueError, asyncssh.Error) as error:
            failure = error
        else:
            if not self._interruption:
                self._remember()
                return connection
        if self._interruption:
            raise self._interruption
        if self._stranger and not self._known.keys:
            # The key is checked in a callback that cannot wait for an answer.
            await self._trust(self._stranger)
            return await Login(self._target, self._config, self._user).connect(tunnel)
        raise self._explain(failure) from failure

    def _remember(self) -> None:
        self._user.secrets += [identity.passphrase for identity in self._identities]
        if self._passwords:
            self._user.passwords[self._target] = self._passwords[-1]

    def _options(self) -> dict[str, Any]:
        config, known = self._config, self._known
        ask = self._ask_secret
        options: dict[str, Any] = {
            "options": config.as_options(),
            "client_factory": lambda: self,
            "known_hosts": (known.keys, known.authorities, known.revoked),
            "client_keys": [pair for identity in self._identities for pair in identity.offers(ask)],
            "keepalive_interval": config.value("ServerAliveInterval") or KEEPALIVE,
            "connect_timeout": None,
            "login_timeout": 0,
            "agent_forwarding": False,
            "x11_forwarding": False,
            "x509_trusted_certs": None,
            "utf8_decode_errors": "replace",
            "encoding": None,
        }
        if self._target.user:
            options["username"] = self._target.user
        if self._target.port:
            options["port"] = self._target.port
        if config.value("IdentitiesOnly"):
            options["agent_identities"] = [each.public for each in self._identities if each.public]
        if not config.value("Ciphers"):
            options["encryption_algs"] = CIPHERS
        if not config.value("Compression"):
            options["compression_algs"] = None
        if not (known.keys or known.authorities or config.value("HostKeyAlgorithms")):
            options["server_host_key_algs"] = PLAIN_HOST_KEYS
        return options

    def _explain(self, error: Exception) -> SurefootError:
        host, known = self._host, self._known
        other_kind = isinstance(error, asyncssh.KeyExchangeFailed) and "host key" in error.reason.lower()
        if known.keys and (self._stranger or other_kind):
            return ConnectionLost("host.key_changed", host=host, name=known.name, file=str(known.file))
        if isinstance(error, asyncssh.HostKeyNotVerifiable):
            return ConnectionLost("host.key_not_trusted", host=host, detail=error.reason)
        if isinstance(error, asyncssh.PermissionDenied):
            return ConnectionLost("host.login_refused", host=host, user=self._name)
        if isinstance(error, TimeoutError):
            return ConnectionLost("host.connect_timeout", host=host, seconds=round(self._seconds))
        if isinstance(error, ValueError):
            return UsageError("host.bad_ssh_config", detail=str(error))
        number = getattr(error, "errno", None) or 0
        detail = os.strerror(number) if number > 0 else getattr(error, "strerror", None) or str(error)
        return ConnectionLost("host.unreachable", host=host, detail=detail)

    async def _trust(self, key: SSHKey) -> None:
        about = {"host": self._host, "fingerprint": key.get_fingerprint()}
        checking = (self._config.value("StrictHostKeyChecking") or "ask").lower()
        if checking in ("yes", "true"):
            raise ConnectionLost("host.key_unknown_strict", **about)
        if checking in ("accept-new", "no", "off", "false"):
            self._user.emit(Notice(phrase=phrase("host.key_added", **about)))
        else:
            asked = phrase("host.key_unknown", algorithm=key.get_algorithm(), **about)
            if (await self._user.ask(question(QuestionKind.HOST_KEY, asked))).choice != "allow":
                raise ConnectionLost("host.key_denied", host=self._host)
        self._user.trusted[self._known.name] = key
        try:
            self._known.save(key)
        except OSError as error:
            where = {"file": str(self._known.file), "detail": error.strerror or ""}
            self._user.emit(Notice(phrase=phrase("host.key_not_saved", host=self._host, **where)))

    async def _ask_secret(self, asked: Phrase) -> str:
        """This runs in asyncssh's task, so whatever ends the question is handed over to `connect`."""
        assert self._connection
        self._deadline.reschedule(None)
        try:
            answer = await self._user.ask(question(QuestionKind.PASSWORD, asked))
            if answer.choice != "submit":
                raise ConnectionLost("host.login_cancelled", host=self._host)
        except BaseException as error:
            if not self._connection.is_closed():
                self._interruption = error
                self._connection.abort()
            raise asyncio.CancelledError from None
        self._extend_deadline()
        self._user.secrets.append(answer.value or "")
        return answer.value or ""

    def _extend_deadline(self) -> None:
        self._seconds = AUTH_TIMEOUT
        if not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + AUTH_TIMEOUT)

    # The rest is called by asyncssh.

    def connection_made(self, conn: SSHClientConnection) -> None:
        self._connection = conn

    def validate_host_public_key(self, host: str, addr: str, port: int, key: SSHKey) -> bool:
        if not self._known.keys and key in self._known.other_port_keys:
            return True
        self._stranger = key
        return False

    def begin_auth(self, username: str) -> None:
        assert self._connection
        self._extend_deadline()
        if not self._config.value("PreferredAuthentications"):
            # Offering a key at once saves the round trip that asks which methods there are.
            self._connection._auth_methods = [b"publickey", b"none"]

    async def public_key_auth_requested(self) -> list[SSHKeyPair] | None:
        """Last come the locked keys whose public half is unknown."""
        for identity in self._identities:
            if not identity.public and identity not in self._late:
                self._late.append(identity)
                await identity.unlock(self._ask_secret)
                if identity.pairs:
                    return identity.pairs
        return None

    async def password_auth_requested(self) -> str | None:
        password = self._user.passwords.pop(self._target, None)
        while password is None and len(self._passwords) < TRIES:
            code = "host.login_password_again" if self._passwords else "host.login_password"
            password = await self._ask_secret(phrase(code, user=self._name, host=self._host))
            if password in self._passwords:  # rejected once already
                self._passwords.append(password)
                password = None
        if password is not None:
            self._passwords.append(password)
        return password

    def kbdint_auth_requested(self) -> str | None:
        self._challenges += 1
        return "" if self._challenges <= TRIES else None

    async def kbdint_challenge_received(
        self, name: str, instructions: str, lang: str, prompts: Sequence[tuple[str, bool]]
    ) -> list[str] | None:
        answers = []
        for prompt, _ in prompts:
            if prompt.strip().lower() == "password:":
                if (password := await self.password_auth_requested()) is None:
                    return None
                answers.append(password)
            else:
                text = f"{instructions} {prompt}".strip()
                answers.append(await self._ask_secret(phrase("host.login_challenge", host=self._host, prompt=text)))
        return answers
