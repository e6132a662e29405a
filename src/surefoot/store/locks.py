"""One driver at a time. These are OS locks, so a crash releases them and a slow process keeps them."""

import fcntl
import os
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from surefoot.core.values import SurefootError
from surefoot.store.database import StoreFailure

# Long enough to outlast a watcher's probe.
PATIENCE = 0.25


def _lock(file: int, patience: float) -> None:
    deadline = time.monotonic() + patience
    while True:
        try:
            return fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            if time.monotonic() >= deadline:
                raise
            time.sleep(0.01)


class Locks:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._own: set[str] = set()

    @contextmanager
    def hold(self, name: str, patience: float = PATIENCE) -> Iterator[None]:
        if self._folder is None:
            yield
            return
        with ExitStack() as held:
            try:
                for folder in (self._folder.parent, self._folder):
                    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
                # The file stays, or two processes could each lock another file of this name.
                file = os.open(self._folder / f"{name}.lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
                held.callback(os.close, file)
                _lock(file, patience)
            except BlockingIOError:
                raise Busy("store.busy", id=name) from None
            except OSError as error:
                raise StoreFailure("store.unusable", file=str(self._folder), detail=str(error)) from error
            held.callback(fcntl.flock, file, fcntl.LOCK_UN)  # A forked child may have the file open too.
            held.callback(self._own.discard, name)
            self._own.add(name)
            yield

    def is_held(self, name: str) -> bool:
        if name in self._own:  # Probing would stall the sessions that this process drives.
            return True
        try:
            # Two watchers' probes must not look like a driver to each other.
            with self.hold(name, patience=0.02):
                return False
        except Busy:
            return True


class Busy(SurefootError):
    """Another process holds the lock."""
