"""What ssh's configuration says about one host, as ssh itself reads it, and what Surefoot sets on top."""

import asyncio
import os
import re
import signal
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from subprocess import DEVNULL, PIPE

from surefoot.core.values import UsageError
from surefoot.hosts.targets import USER_CONFIG, Target, parse_target

CONNECT_TIMEOUT = 10
KEEPALIVE = 15
FORCED = {
    "BatchMode": "no",
    "CheckHostIP": "no",
    "ClearAllForwardings": "yes",
    "ControlMaster": "yes",
    "ControlPersist": "no",
    "ForwardAgent": "no",
    "ForwardX11": "no",
    "LogLevel": "DEBUG1",
    "NoHostAuthenticationForLocalhost": "no",
    "NumberOfPasswordPrompts": "9",  # Surefoot counts the tries
    "PermitLocalCommand": "no",
    "RemoteCommand": "none",
    "RequestTTY": "no",
    "StrictHostKeyChecking": "ask",  # `no` would let a changed key pass, so Surefoot answers in the user's stead
    "Tunnel": "no",
    "UpdateHostKeys": "no",
}
OFF_IF_KNOWN = ("forkafterauthentication", "gssapidelegatecredentials")
"""Not every build of ssh has these."""
STOCK_CIPHERS = "chacha20-poly1305@openssh.com,aes128-"
"""How OpenSSH's own order begins. Any other is the user's choice."""
FAST_CIPHER = "aes256-gcm@openssh.com"
"""As strong as ssh's first choice, and processors have instructions for it."""


@dataclass(frozen=True)
class SshProgram:
    """How ssh is run."""

    config: str | None
    env: Mapping[str, str]

    def arguments(self, target: Target, options: Mapping[str, object]) -> list[str]:
        given = {**dict(target.options), **options}
        if "ProxyCommand" in given:
            given.pop("ProxyJump", None)
        flags = {"-F": self.config and os.path.expanduser(self.config), "-l": target.user, "-p": target.port}
        words = [word for flag, value in flags.items() if value for word in (flag, str(value))]
        return ["-N", *words, *(f"-o{name}={value}" for name, value in given.items()), "--", target.host]

    async def settings(self, target: Target, options: Mapping[str, object] = {}) -> dict[str, str]:
        """By names in lower case. The values of an option that repeats are joined."""
        own = os.path.expanduser(self.config or USER_CONFIG)
        if self.config and not os.path.exists(own):
            raise UsageError("host.ssh_config_missing", path=self.config)
        if target.config and os.path.realpath(target.config) != os.path.realpath(own):
            raise UsageError("host.needs_ssh_config", host=target.name, path=target.config)
        # On Debian, BatchMode would stretch ServerAliveInterval to five minutes.
        command = ["ssh", "-G", *self.arguments(target, {"BatchMode": "no", "LogLevel": "ERROR", **options})]
        try:
            process = await asyncio.create_subprocess_exec(
                *command, stdin=DEVNULL, stdout=PIPE, stderr=PIPE, env=self.env, start_new_session=True
            )
        except OSError as error:
            raise UsageError("host.no_ssh", detail=error.strerror or "") from None
        try:
            output, errors = await process.communicate()
        except asyncio.CancelledError:
            with suppress(OSError):
                os.killpg(process.pid, signal.SIGTERM)  # with any `Match exec`
            raise
        if process.returncode:
            raise UsageError("host.bad_ssh_config", detail=" ".join(errors.decode(errors="replace").split()))
        settings: dict[str, str] = {}
        for name, _, value in (line.partition(" ") for line in os.fsdecode(output).splitlines()):
            settings[name] = f"{settings[name]} {value}" if name in settings else value
        return settings


def overrides(settings: Mapping[str, str]) -> dict[str, object]:
    options: dict[str, object] = {**FORCED, **{name: "no" for name in OFF_IF_KNOWN if name in settings}}
    # ssh's clock would also run while a ProxyCommand logs in, which may take a browser or a phone.
    if settings["connecttimeout"] == "none" and "proxycommand" not in settings:
        options["ConnectTimeout"] = CONNECT_TIMEOUT
    if settings["serveraliveinterval"] == "0":
        options["ServerAliveInterval"] = KEEPALIVE
    if settings.get("userknownhostsfile", "none") == "none":  # or ssh would refuse without asking
        options["UserKnownHostsFile"] = os.devnull
    if (ciphers := settings.get("ciphers", "")).startswith(STOCK_CIPHERS):
        options["Ciphers"] = ",".join(sorted(ciphers.split(","), key=FAST_CIPHER.__ne__))
    return options


def moved(target: Target, settings: Mapping[str, str], port: int, known_as: str | None) -> Target:
    """The same host on another port. It must show the key that it has on its own, and no other is accepted."""
    own = settings["hostname"] if settings["port"] == "22" else f"[{settings['hostname']}]:{settings['port']}"
    pinned = {"HostKeyAlias": known_as or settings.get("hostkeyalias", own), "StrictHostKeyChecking": "yes"}
    return target._replace(port=port, options=tuple((dict(target.options) | pinned).items()))


def last_jump(target: Target, settings: Mapping[str, str]) -> Target | None:
    """As with ssh, it is reached through the jump hosts before it, and only the first one's own ProxyJump counts."""
    if "proxyjump" not in settings:
        return None
    tokens = {"%": "%", "h": settings["hostname"], "n": target.host, "p": settings["port"], "r": settings["user"]}
    before, _, last = re.sub("%([%hnpr])", lambda token: tokens[token[1]], settings["proxyjump"]).rpartition(",")
    return parse_target(last)._replace(options=(("ProxyJump", before),) if before else ())
