"""How SSH hosts are named: on the command line, and in ssh's configuration."""

import glob
import ipaddress
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from surefoot.core.values import UsageError

USER_CONFIG = "~/.ssh/config"
# Names end up in ProxyCommand lines, so they hold nothing that a shell would interpret.
TARGET = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@+-]*)@)?"
    r"(?:\[(?P<address>\w*:[\w:.%]+|\w[\w.-]*)\]|(?P<host>\w[\w.+/-]*))(?::(?P<port>[0-9]{1,5}))?"
)


class Target(NamedTuple):
    text: str
    host: str
    user: str | None = None
    port: int | None = None


def parse_target(text: str) -> Target:
    text = text.strip()
    user, at, address = text.rpartition("@")
    bracketed = text
    with suppress(ValueError):
        bracketed = f"{user}{at}[{ipaddress.IPv6Address(address)}]"
    match = TARGET.fullmatch(bracketed)
    if not match or not 0 < int(match["port"] or 22) < 65536:
        raise UsageError("host.invalid_target", target=text)
    port = int(match["port"]) if match["port"] else None
    return Target(text, match["address"] or match["host"], match["user"], port)


def _host_patterns(path: Path, seen: set[Path]) -> Iterator[str]:
    """Includes are followed, and whatever cannot be read is skipped."""
    if path.resolve() in seen:
        return
    seen.add(path.resolve())
    try:
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    except OSError:
        return
    for keyword, rest in re.findall(r"^[ \t]*(host|include)[ \t=]+(.*)", text, re.IGNORECASE | re.MULTILINE):
        try:
            arguments = shlex.split(rest, comments=True)
        except ValueError:
            continue
        if keyword.lower() == "host":
            yield from arguments
            continue
        for pattern in arguments:
            full = os.path.join(os.path.expanduser("~/.ssh"), os.path.expanduser(pattern))
            for included in sorted(glob.glob(full)):
                yield from _host_patterns(Path(included), seen)


def configured_hosts(ssh_config: str | None) -> list[str]:
    """The aliases without wildcards, in the order written."""
    patterns = _host_patterns(Path(ssh_config or USER_CONFIG).expanduser(), set())
    return list(dict.fromkeys(name for name in patterns if not re.search(r"[*?!]", name)))
