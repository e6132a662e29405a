"""What ssh's configuration says about one host."""

import getpass
import os
import re
import tempfile
from collections import defaultdict
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from asyncssh import SSHClientConnectionOptions
from asyncssh.config import ConfigParseError, SSHClientConfig

from surefoot.core.values import UsageError
from surefoot.hosts.targets import USER_CONFIG, Target

SYSTEM_CONFIG = "/etc/ssh/ssh_config"
BLOCK_START = re.compile(r"^(?=[ \t]*(?:host|match)[ \t=])", re.IGNORECASE | re.MULTILINE)
PLAIN_HOSTS = re.compile(r"[ \t]*host[ \t=]+([\w.\- \t]+)\n", re.IGNORECASE)


def version(path: Path) -> tuple[int, int]:
    """Changes when the file does."""
    status = path.stat()
    return status.st_mtime_ns, status.st_size


@lru_cache(maxsize=256)
def _blocks(path: Path, _version: tuple[int, int]) -> dict[str, list[tuple[int, str]]]:
    """A file's numbered blocks, by the alias that they are for. Those under "" may be for any host."""
    blocks = defaultdict(list)
    for number, block in enumerate(BLOCK_START.split(path.read_text("utf-8-sig", errors="replace"))):
        plain = PLAIN_HOSTS.match(block)
        for alias in set(plain[1].lower().split()) if plain else [""]:
            blocks[alias].append((number, block))
    return dict(blocks)


class HostConfig(SSHClientConfig):
    _handlers = SSHClientConfig._handlers | {
        "stricthostkeychecking": ("StrictHostKeyChecking", SSHClientConfig._set_string),
        "hashknownhosts": ("HashKnownHosts", SSHClientConfig._set_bool),
    }

    def parse(self, path: Path) -> None:
        """Parse only the blocks that can apply, or a fleet of n aliases would cost n² lines."""
        blocks = _blocks(path, version(path))
        text = "".join(block for _, block in sorted(blocks.get("", []) + blocks.get(self._host.lower(), [])))
        # asyncssh reads only from a path, and this must work on a full disk too.
        with suppress(OSError, ConfigParseError), tempfile.NamedTemporaryFile("w", errors="replace") as excerpt:
            excerpt.write(text)
            excerpt.flush()
            return super().parse(Path(excerpt.name))
        # The real file also gives an error its right name and line.
        return super().parse(path)

    def value(self, option: str, default: Any = None) -> Any:
        return self.get(option, default)

    def as_options(self) -> SSHClientConnectionOptions:
        """Options that `asyncssh.connect` builds on without reading the files again."""
        options = SSHClientConnectionOptions(config=None, client_keys=None, x509_trusted_certs=None)
        options.config = self
        return options


def _load(paths: list[Path], target: Target) -> HostConfig:
    who = (getpass.getuser(), target.user or (), target.host, target.port or (), (), ())
    config = HostConfig.load(None, paths, False, False, False, *who)
    if config.has_match_final():
        config = HostConfig.load(config, paths, True, False, True, *who)
    assert isinstance(config, HostConfig)
    return config


def load_config(ssh_config: str | None, target: Target) -> HostConfig:
    """As with `ssh -F`, a named file replaces both the user's and the system's."""
    own = Path(ssh_config or USER_CONFIG).expanduser()
    if ssh_config and not own.exists():
        raise UsageError("host.ssh_config_missing", path=ssh_config)
    paths = [own if own.exists() else Path(os.devnull)]
    if not ssh_config:
        # The user cannot mend the system's file, so it counts only if it can be read.
        with suppress(OSError, ValueError):
            return _load([*paths, Path(SYSTEM_CONFIG)], target)
    try:
        return _load(paths, target)
    except (OSError, ValueError) as error:
        raise UsageError("host.bad_ssh_config", detail=str(error)) from error
