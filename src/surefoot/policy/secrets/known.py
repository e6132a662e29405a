"""Finds a secret whose value is known, also after a shell or a program has quoted or encoded it."""

import base64
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache

from surefoot.policy.secrets.context import Span

_SHORT = 6
"""A shorter value turns up by chance inside words, and so do its encodings."""
_QUOTING = r"""[\\'"$]{0,16}?"""
_LETTER_ESCAPES = {" ": r"\+", "\t": r"\\t", "\b": r"\\b", "\x1b": r"\\[eE]"}
_ENTITIES = {"&": "amp", "<": "lt", ">": "gt", '"': "quot", "'": "apos"}


def known_spans(text: str, secrets: Iterable[str]) -> Iterator[Span]:
    for secret in secrets:
        for hint, pattern in _spellings(secret):
            if hint in text:
                yield from (match.span() for match in pattern.finditer(text))


@lru_cache(maxsize=256)
def _spellings(secret: str) -> list[tuple[str, re.Pattern[str]]]:
    """Patterns, each with a piece that a text must hold to match."""
    found = [(each, re.escape(each)) for each in _encoded(secret.encode(errors="replace"))]
    lines = filter(str.strip, secret.splitlines())
    # Without quotes, a shell splits it at its blanks, and a program joins the words again.
    forms = (each for whole in lines for each in (whole, " ".join(whole.split()), "".join(whole.split())))
    for line in dict.fromkeys(forms):
        pieces = re.findall(r"[A-Za-z0-9]+|.", line)
        # Atomic, so that a secret full of quotes and backslashes cannot make the search backtrack.
        quoted = _escaped(pieces[0]) + "".join(f"(?>{_QUOTING}{_escaped(piece)})" for piece in pieces[1:])
        edged = "(?<![A-Za-z0-9]){}(?![A-Za-z0-9])" if len(line) < _SHORT else "{}"
        hint = max(re.split(r"[^A-Za-z0-9]", line), key=len)
        found.append((hint, edged.format(f"(?:{re.escape(line)}|{quoted})")))
    return [(hint, re.compile(pattern)) for hint, pattern in found]


def _encoded(data: bytes) -> Iterator[str]:
    if len(data) >= _SHORT:
        yield from (data.hex(), data.hex().upper())
        yield from (base64.b64encode(data + end).decode()[:76] for end in (b"", b"\n"))
        for skipped in range(3):  # Inside a longer text, as in `user:password`, its groups of three start anywhere.
            if len(inner := data[skipped:][: (len(data) - skipped) // 3 * 3]) >= _SHORT:
                yield base64.b64encode(inner).decode()[:76]


def _escaped(piece: str) -> str:
    """A character as shells, JSON, URLs and XML write it. None of them alters ASCII letters and digits."""
    if piece.isascii() and piece.isalnum():
        return piece
    data, units = piece.encode(errors="replace"), piece.encode("utf-16-be", "replace").hex(" ", 2).split()
    escapes = (
        "".join(rf"(?:%(?:25)?{byte:02x}|\\{{1,4}}x{byte:02x}|\\{{1,4}}{byte:03o})" for byte in data),
        "".join(rf"\\{{1,4}}u{unit}" for unit in units),
        rf"\\{{1,4}}[xu]0*{ord(piece):x}",
        rf"&(?:#0*{ord(piece)}|#x0*{ord(piece):x}|{_ENTITIES.get(piece, '(?!)')});",
        _LETTER_ESCAPES.get(piece, "(?!)"),
    )
    return f"(?:(?i:{'|'.join(escapes)})|{re.escape(piece)})"
