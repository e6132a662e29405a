"""Computing a file's new bytes. Everything outside the edit stays exactly as it is."""

import re
from collections.abc import Mapping
from itertools import takewhile

from surefoot.core.events import CallStatus
from surefoot.core.text import head_and_tail, split_lines, unified_diff
from surefoot.core.values import phrase
from surefoot.policy.secrets.redaction import Redactor
from surefoot.tools.base import Halt

VARIABLE = re.compile(r"\$\{\{\s*([A-Za-z_][A-Za-z0-9_]*)\s*\}\}")
SECRET_LINES = 120
"""More lines than any key block has."""
_DIFF_LIMIT = 256 * 1024
_HUNK = re.compile(r"^@@ -(\d+)(,\d+|) \+(\d+)", re.MULTILINE)


def as_text(content: bytes | None) -> str:
    """Any bytes, in a form that `as_bytes` turns back exactly."""
    return (content or b"").decode(errors="surrogateescape")


def as_bytes(text: str) -> bytes:
    return text.encode(errors="surrogateescape")


def fill(text: str, variables: Mapping[str, str]) -> str:
    """Puts in a runbook's variables. Other `${{ … }}` text belongs to the file."""
    return VARIABLE.sub(lambda found: variables.get(found[1], found[0]), text)


def replaced_once(text: str, old: str, new: str) -> str:
    # Models write bare line feeds, whatever the file uses.
    pattern = re.compile(r"\r?\n".join(map(re.escape, re.split(r"\r?\n", old))))
    found = pattern.search(text)
    if found is None:
        raise Halt(CallStatus.FAILED, phrase("tool.old_text_not_found"))
    inside_crlf = text.startswith("\r\n", found.start()) and old.startswith(("\n", "\r\n"))
    if pattern.search(text, found.start() + 1 + inside_crlf):
        raise Halt(CallStatus.FAILED, phrase("tool.old_text_not_unique"))
    if not new.isascii() and re.search("[\udc80-\udcff]", text):
        raise Halt(CallStatus.FAILED, phrase("tool.file_not_utf8"))
    if "\r" not in old:
        line_end = text.find("\n", found.start())
        line_end = text.rfind("\n") if line_end < 0 else line_end
        new = _with_crlf(new) if line_end > 0 and text[line_end - 1] == "\r" else new
    return text[: found.start()] + new + text[found.end() :]


def rewritten(text: str, content: str) -> str:
    all_crlf = 0 < text.count("\r\n") == text.count("\n")
    return _with_crlf(content) if all_crlf else content


def _with_crlf(text: str) -> str:
    return re.sub(r"\r?\n", "\r\n", text)


def changed_part(before: bytes | None, after: bytes | None) -> tuple[str, str, int]:
    """Both sides of what differs, with a margin that holds any secret whole, and the lines left out above."""
    old, new = (split_lines((side or b"").decode(errors="replace")) for side in (before, after))
    same_start = _common(old, new)
    same_end = _common(old[same_start:][::-1], new[same_start:][::-1])
    start, end = max(0, same_start - SECRET_LINES), max(0, same_end - SECRET_LINES)
    return "".join(old[start : len(old) - end]), "".join(new[start : len(new) - end]), start


def safe_diff(redactor: Redactor, path: str, before: bytes | None, after: bytes | None) -> str:
    old, new, start = changed_part(before, after)
    was, now = redactor.redact_change(old, new)
    diff = unified_diff(path, None if before is None else was, None if after is None else now)
    renumbered = _HUNK.sub(lambda hunk: f"@@ -{int(hunk[1]) + start}{hunk[2]} +{int(hunk[3]) + start}", diff)
    return head_and_tail(renumbered, _DIFF_LIMIT)


def _common(old: list[str], new: list[str]) -> int:
    return sum(1 for _ in takewhile(bool, map(str.__eq__, old, new)))
