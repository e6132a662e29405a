"""Where settings and data live. The working folder is never one of these places."""

import errno
import os
from dataclasses import dataclass
from pathlib import Path

from surefoot.core.values import UsageError


@dataclass(frozen=True)
class Home:
    settings: Path
    data: Path

    @classmethod
    def find(cls, folder: str | os.PathLike[str] | None = None) -> "Home":
        if folder := folder or os.environ.get("SUREFOOT_HOME"):
            path = Path(folder).expanduser().resolve()
            return cls(path, path)
        import platformdirs

        return cls(platformdirs.user_config_path("surefoot"), platformdirs.user_data_path("surefoot"))

    @property
    def config_file(self) -> Path:
        return self.settings / "config.toml"

    @property
    def protected(self) -> tuple[str, ...]:
        return tuple({str(path) for folder in (self.settings, self.data) for path in (folder, folder.resolve())})


def absolute(path: str | os.PathLike[str]) -> str:
    """A path that the user gave, so that it means the same in a later process. Symlinks stay."""
    return os.path.abspath(os.path.expanduser(path))


def read_bytes(path: Path, limit: int) -> bytes:
    """A file that the user brought, or an error that names it and the cause."""
    try:
        if path.exists() and not path.is_file():
            raise UsageError("input.not_a_file", file=str(path))
        with path.open("rb") as file:
            content = file.read(limit + 1)
    except FileNotFoundError:
        raise UsageError("input.missing", file=str(path)) from None
    except OSError as error:
        raise UsageError("input.unreadable", file=str(path), detail=error.strerror or "") from None
    if len(content) > limit:
        raise UsageError("input.too_large", file=str(path), limit=limit // 1024)
    return content


def decode(content: bytes, name: str) -> str:
    try:
        if b"\0" not in content:
            return content.decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError:
        pass
    raise UsageError("input.not_text", file=name)


def read_text(path: Path, limit: int = 1024 * 1024) -> str:
    return decode(read_bytes(path, limit), str(path))


def write_whole(path: Path, text: str, *, overwrite: bool = True, mode: int = 0o666) -> None:
    """The file has all of the text, or is as it was. `mode` is for a new one."""
    path = path.resolve()
    if path.exists() and not (overwrite and path.is_file()):
        raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST))
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.touch(path.stat().st_mode if path.exists() else mode)
        with draft.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
