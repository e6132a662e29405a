"""Earlier messages, for the Up key. Each names its session, so that `forget` reaches it."""

import json
import os
from collections import deque
from contextlib import suppress
from pathlib import Path

_LOADED = 1000


class History:
    """A convenience: a file that cannot be read or written stops nothing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / "history.jsonl"

    def messages(self) -> list[str]:
        """Oldest first."""
        messages = []
        with suppress(OSError), self._path.open("rb") as file:
            for entry in deque(file, _LOADED):
                with suppress(ValueError, LookupError, TypeError):
                    messages.append(str(json.loads(entry)["text"]))
        return messages

    def add(self, session: str, text: str) -> None:
        with suppress(OSError):
            self._path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            with open(self._path, "a", opener=lambda path, flags: os.open(path, flags, 0o600)) as file:
                file.write(json.dumps({"session": session, "text": text}) + "\n")

    def forget(self, session: str) -> None:
        start = json.dumps({"session": session})[:-1].encode()
        with suppress(FileNotFoundError), self._path.open("r+b") as file:
            kept = [entry for entry in file if not entry.startswith(start)]
            file.seek(0)
            file.writelines(kept)
            file.truncate()
