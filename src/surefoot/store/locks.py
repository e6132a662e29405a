"""One driver at a time. These are OS locks, so a crash releases them and a slow process keeps them."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from surefoot.core.values import SurefootError
from surefoot.store.database import StoreFailure

# Long enough to outlast a watcher's probe.
PATIENCE = 0.25


class Locks:
    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._own: set[str] = set()

    @contextmanager
    def hold(self, name: str, patience: float = PATIENCE) -> Iterator[None]:
        if self._folder is None:
            yield
            return
        import filelock

        lock = filelock.FileLock(self._folder / f"{name}.lock", mode=0o600, thread_local=False)
        try:
            self._folder.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            lock.acquire(timeout=patience, poll_interval=0.01)
        except filelock.Timeout:
            raise Busy("store.busy", id=name) from None
        except OSError as error:
            raise StoreFailure("store.unusable", file=str(self._folder), detail=str(error)) from error
        self._own.add(name)
        try:
            yield
        finally:
            self._own.discard(name)
            lock.release()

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
