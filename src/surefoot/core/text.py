"""Cutting and comparing text."""

import difflib
import hashlib
import re
from collections.abc import Iterable

ELLIPSIS = "…"


def size(text: str) -> int:
    return len(text.encode(errors="replace"))


def valid_text(text: str) -> str:
    """Without lone surrogates, which neither a request nor the store can encode."""
    return text.encode(errors="replace").decode()


def spelt_bytes(text: str) -> str:
    r"""With `\xc5` for each byte of a file's name that is not UTF-8, which the store could not encode."""
    return re.sub("[\udc80-\udcff]", lambda found: f"\\x{ord(found[0]) & 0xFF:x}", text)


def spelt_path(path: str) -> str:
    """To be shown on one line."""
    return _spelt_apart(path).replace("\n", "\\n")


def spelt_names(listing: bytes) -> str:
    """Lines with the names of files."""
    return _spelt_apart(listing.decode(errors="surrogateescape"))


def _spelt_apart(text: str) -> str:
    """A name's own backslashes are doubled where they could be read as a spelt byte or line break."""
    return spelt_bytes(re.sub(r"\\+(?=x[89a-f][0-9a-f]|[n\n\udc80-\udcff])", r"\g<0>\g<0>", text))


def clip(text: str, characters: int) -> str:
    return text if len(text) <= characters else text[: characters - 1] + ELLIPSIS


def clip_bytes(text: str, limit: int) -> str:
    """At most `limit` bytes of UTF-8, cut between characters."""
    if size(text) <= limit:
        return text
    room = limit - size(ELLIPSIS)
    return text.encode(errors="replace")[:room].decode(errors="ignore") + ELLIPSIS if room > 0 else ""


def head_and_tail(text: str, limit: int, *, total: int = 0) -> str:
    """Both ends of `text` within `limit` bytes. `total` is its size before any earlier cut."""
    data = text.encode(errors="replace")
    if len(data) <= limit:
        return text
    half = (limit - 64) // 2
    omitted = max(total, len(data)) - 2 * half
    head, tail = data[:half].decode(errors="ignore"), data[-half:].decode(errors="ignore")
    return f"{head}\n[... {omitted} bytes omitted ...]\n{tail}"


def one_line(text: str) -> str:
    return " ".join(text.split())


def nearest(word: str, known: Iterable[str], *, cutoff: float = 0) -> str:
    """For a misspelt name. Empty if none is at least `cutoff` alike."""
    return next(iter(difflib.get_close_matches(word, list(known), n=1, cutoff=cutoff)), "")


def split_lines(text: str) -> list[str]:
    """Lines with their ends. Only a line feed ends one, as on the host."""
    *whole, last = text.split("\n")
    return [line + "\n" for line in whole] + ([last] if last else [])


def digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


FACTS = "@@ stat @@\n"
"""Heads the part of a diff that is about the file, and not its lines."""


def without_facts(diff: str) -> str:
    return re.sub(rf"(?m)^{FACTS}(?:[-+].*\n)*", "", diff)


def unified_diff(path: str, before: str | None, after: str | None) -> str:
    """`None` stands for a file that does not exist."""
    lines = difflib.unified_diff(
        split_lines(before or ""),
        split_lines(after or ""),
        "/dev/null" if before is None else path,
        "/dev/null" if after is None else path,
    )
    return "".join(line if line.endswith("\n") else line + "\n\\ No newline at end of file\n" for line in lines)


def reversed_diff(diff: str) -> str:
    """The diff that takes this one back."""

    def swapped(found: re.Match[str]) -> str:
        return re.sub(r"(?m)^\+", "-", found["added"]) + re.sub("(?m)^-", "+", found["removed"])

    before, after, hunks = diff.split("\n", 2)
    hunks = re.sub(r"(?m)^(?=[-+])(?P<removed>(-.*\n(\\.*\n)?)*)(?P<added>(\+.*\n(\\.*\n)?)*)", swapped, hunks)
    return f"---{after[3:]}\n+++{before[3:]}\n" + re.sub(r"(?m)^@@ -(\S+) \+(\S+)", r"@@ -\2 +\1", hunks)
