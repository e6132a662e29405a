"""The local file that an upload sends, and its hash."""

import hashlib
import os
import stat
import threading
from concurrent.futures import Future
from dataclasses import dataclass
from functools import lru_cache

from surefoot.actions.transfer import local_errors
from surefoot.hosts.base import HostError
from surefoot.policy import paths

_KEY_MARKS = (b"PRIVATE KEY-----", b"PRIVATE KEY BLOCK-----", b"AGE-SECRET-KEY-", b"PuTTY-User-Key-File")


@dataclass(frozen=True)
class Source:
    path: str
    version: tuple[int, ...]
    size: int
    digest: str
    is_private: bool
    """Only its owner may read it, or it is a key."""
    is_program: bool


def version_of(found: os.stat_result) -> tuple[int, ...]:
    return found.st_size, found.st_mode, found.st_ino, found.st_mtime_ns, found.st_ctime_ns


def require_source(path: str) -> os.stat_result:
    with local_errors(path):
        if not stat.S_ISREG((found := os.stat(path)).st_mode):
            raise HostError("transfer.not_a_file", path=path)
        open(path, "rb").close()
    return found


def measure(path: str) -> Future[Source]:
    """Starts at once. All hosts share one reading of it, also while that is under way."""
    version = version_of(require_source(path))
    if (earlier := _reading(path, version)).done() and earlier.exception():
        _reading.cache_clear()  # Another try may succeed.
    return _reading(path, version)


@lru_cache(maxsize=4096)
def _reading(path: str, version: tuple[int, ...]) -> Future[Source]:
    def read() -> None:
        try:
            reading.set_result(_read(path, version))
        except Exception as error:
            reading.set_exception(error)

    reading: Future[Source] = Future()
    reading.set_running_or_notify_cancel()  # One waiter's stop is not the others'.
    threading.Thread(target=read, daemon=True).start()  # An executor's thread would hold up the exit.
    return reading


def _read(path: str, version: tuple[int, ...]) -> Source:
    with local_errors(path), open(path, "rb") as file:
        head = file.read(64 * 1024)
        file.seek(0)
        digest = hashlib.file_digest(file, "sha256").hexdigest()
    size, mode, *_ = version
    is_key = any(mark in head for mark in _KEY_MARKS) or paths.is_secret(path)
    return Source(path, version, size, digest, is_key or not mode & 0o044, bool(mode & 0o100))
