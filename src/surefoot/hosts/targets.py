"""How SSH hosts are named: on the command line, and in ssh's configuration."""

import glob
import ipaddress
import os
import re
import shlex
from collections.abc import Iterator
from contextlib import suppress
from itertools import starmap
from pathlib import Path
from typing import NamedTuple
from urllib.parse import parse_qsl

from surefoot.core.values import UsageError

USER_CONFIG = "~/.ssh/config"
# Names end up in ProxyCommand lines, so they hold nothing that a shell would run or split, or ssh take for an option.
ADDRESS = re.compile(
    r"(?:ssh://)?(?:(?P<user>\w[\w.@+#%/:=\\-]*(?<!\\)\$?)@)?"
    r"(?:\[(?P<address>\w*:[\w:.%]+|\w[\w.-]*)\]|(?P<host>\w[\w.+/-]*))(?::(?P<port>[0-9]{1,5}))?"
)
ROUTING = ("ProxyJump", "HostName", "HostKeyAlias", "AddressFamily", "BindAddress", "BindInterface")
"""The options of ssh that a target may carry. They choose a machine, and run nothing."""
CONFIG = "ConfigFile"


class Target(NamedTuple):
    """Written `[user@]host[:port]`. A host list may add `?ProxyJump=bastion&...`, so that a session keeps its route."""

    name: str
    host: str
    user: str | None = None
    port: int | None = None
    options: tuple[tuple[str, str], ...] = ()
    config: str | None = None
    """The configuration of ssh that the name is meant for. It is never read on a target's word."""


def _address(text: str) -> Target | None:
    user, at, address = text.rpartition("@")
    bracketed = text
    with suppress(ValueError):
        bracketed = f"{user}{at}[{ipaddress.IPv6Address(address)}]"
    match = ADDRESS.fullmatch(bracketed)
    if not match or not 0 < int(match["port"] or 22) < 65536:
        return None
    return Target(text, match["address"] or match["host"], match["user"], int(match["port"] or 0) or None)


def is_route(option: str, value: str) -> bool:
    if option == "ProxyJump":
        return all(map(_address, value.split(",")))
    return option in ROUTING and re.fullmatch(r"[\w:][\w.:-]*", value) is not None


def parse_target(text: str) -> Target:
    address, mark, query = text.strip().partition("?")
    options = dict(parse_qsl(query, keep_blank_values=True))
    config = options.pop(CONFIG, None)
    target = _address(address)
    if not target or (mark and not query) or "\0" in (config or "") or not all(starmap(is_route, options.items())):
        raise UsageError("host.invalid_target", target=text.strip())
    return target._replace(name=text.strip(), options=tuple(options.items()), config=config)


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
