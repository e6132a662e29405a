"""Finds the body lines of private keys, also where the BEGIN or END line was cut off."""

import re
from collections.abc import Callable

from surefoot.policy.secrets.context import PREFIX, compiled
from surefoot.policy.secrets.legible import Legible

_ARMOUR = re.compile(r"---- ?(BEGIN|END) ([A-Za-z0-9 ]{1,40}?) ?----")
_PRIVATE = re.compile(r"PRIVATE|SECRET|Static key|tls-crypt")
_PUTTY = re.compile(r"(Public|Private)-Lines: \d")
# Headers, and the blank line after them behind any prefix.
_HEADER = re.compile(r"(?:Proc-Type|DEK-Info|Version|Comment|Charset): |^\W*$|^\S*\d[:-]\s*$|^\s*\d+\t\s*$")
# Matched against the reversed line, so that any prefix (grep -n, diff, a log) is skipped in linear time.
_REVERSED_BODY = re.compile(r"[ \t\r\n\"',;$]*+(?:M\^)?(?:n\\)?([A-Za-z0-9+/=]+)")
# A line without any of this cannot begin a key.
KEY_HINT = r"----|-Lines: |[A-Za-z0-9+/=]{12}(?:\\n)?(?:\^M)?[ \t\r\"',;$]*+$"
_PREFIX = rf"""{PREFIX}[\s"'-]*+"""
_WIDTHS = (64, 70, 76)
_SHORTEST_GUESS = 12
_MOST_HELD = 200


class KeyBlocks:
    """Takes lines and gives them back. Base64 without a BEGIN line is held until its end shows what it is."""

    def __init__(self, hide: Callable[[str], str]) -> None:
        self._hide = hide
        self._private: bool | None = None  # None outside any block.
        self._held: list[tuple[str, str, Legible]] = []

    @property
    def idle(self) -> bool:
        return self._private is None and not self._held

    def feed(self, legible: Legible) -> str:
        line, raw = legible.text, legible.raw
        if "----" in line and (marks := _ARMOUR.findall(line)):
            edge, label = marks[-1]
            private = _PRIVATE.search(label) is not None
            released = self._release(bool(_PRIVATE.search(marks[0][1]))) if marks[0][0] == "END" else self.flush()
            self._private = private if edge == "BEGIN" else None
            return released + raw
        if "-Lines: " in line and (putty := _PUTTY.search(line)):
            released = self.flush()
            self._private = putty[1] == "Private"
            return released + raw
        before, body = _split(line)
        if self._private is not None:
            if _HEADER.search(line[:200]):
                return raw
            if body and (len(body) >= 32 or compiled(_PREFIX).fullmatch(before[-200:]) or _is_tail(before, body)):
                return self._hidden(before, body, legible) if self._private else raw
            self._private = None
        follows = self._held and len(self._held[-1][1]) in _WIDTHS and body and _is_tail(before, body)
        if follows or (_SHORTEST_GUESS <= len(body) <= _WIDTHS[-1] and _is_random(body)):
            self._held.append((before, body, legible))
            return self.flush() if len(self._held) >= _MOST_HELD else ""
        return self.flush() + raw if self._held else raw

    def flush(self) -> str:
        return self._release(None)

    def _hidden(self, before: str, body: str, line: Legible) -> str:
        start, end = line.in_raw((len(before), len(before) + len(body)))
        return line.raw[:start] + self._hide(line.raw[start:end]) + line.raw[end:]

    def _release(self, private: bool | None) -> str:
        """With no END line to say, full-width lines and the line after one are taken for a key."""
        lines = []
        after_full = False
        for before, body, line in self._held:
            full = len(body) in _WIDTHS and not before.endswith("sha384-")
            hidden = (full or after_full) if private is None else private
            lines.append(self._hidden(before, body, line) if hidden else line.raw)
            after_full = full
        self._held.clear()
        return "".join(lines)


def _split(line: str) -> tuple[str, str]:
    """What stands before the base64 at the end of a line, and the base64."""
    end = len(line)
    match = _REVERSED_BODY.match(line[max(end - 4096, 0) : end][::-1])
    if not match:
        return line, ""
    start, end = end - match.end(1), end - match.start(1)
    if line[start] == "+" and end - start - 1 in _WIDTHS:  # The mark of an added line in a diff.
        start += 1
    return line[:start], line[start:end]


def _is_random(body: str) -> bool:
    """Whether it looks like base64 of random bytes, and not like a path, a word, a rule or a hex sum."""
    capitals, small = sum(map(str.isupper, body)), sum(map(str.islower, body))
    if "=" in body.rstrip("=") or not (capitals and small):
        return False
    if len(body) in _WIDTHS:
        return body.count("/") < 3 or capitals * 5 > len(body)
    return body.endswith("=") or (capitals * 6 > len(body) and not body.isalpha())


def _is_tail(before: str, body: str) -> bool:
    """Whether this can be the short last line of a key, behind a prefix."""
    padded = body.endswith("=") and len(body) - len(body.rstrip("=")) <= 2 and body != "=="
    prefixed = compiled(_PREFIX).fullmatch(before[-200:]) is not None
    return padded or _is_random(body) or (prefixed and not (body.islower() or body.isdigit()))
