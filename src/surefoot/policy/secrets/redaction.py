"""Turns secrets into placeholders, and back for the file they came from."""

import hmac
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator
from functools import lru_cache

from surefoot.core.values import SurefootError
from surefoot.policy.secrets.arguments import argument_spans
from surefoot.policy.secrets.context import Span, compiled
from surefoot.policy.secrets.key_blocks import KEY_HINT, KeyBlocks
from surefoot.policy.secrets.known import known_spans
from surefoot.policy.secrets.legible import OBSCURED, Legible
from surefoot.policy.secrets.next_lines import NEXT_LINE_HINT, NextLineValues
from surefoot.policy.secrets.settings import setting_spans
from surefoot.policy.secrets.shapes import shape_spans
from surefoot.policy.secrets.tables import TABLE_HINT, Tables
from surefoot.policy.secrets.unnamed import unnamed_spans

PLACEHOLDER = re.compile(r"\[REDACTED-[0-9a-f]{12}\]")
_HINT = f"(?m){KEY_HINT}|{NEXT_LINE_HINT}|{TABLE_HINT}|{OBSCURED}"
_WINDOW = 65536  # A longer line is handled in pieces that overlap by the margin.
_MARGIN = 8192
_PASSES = 4
_FINDERS = (shape_spans, argument_spans, setting_spans, unnamed_spans)

Hide = Callable[[str], str]


def has_placeholder(text: str) -> bool:
    return PLACEHOLDER.search(text) is not None


class Redactor:
    def __init__(self, key: bytes, literals: Callable[[], Iterable[str]]) -> None:
        self._key = key
        self._literals = literals
        # An edit asks several questions about the same two texts.
        self._scanned = lru_cache(maxsize=2)(self._scan_anew)

    def redact(self, text: str) -> str:
        return text and self._scan(text)[0]

    def redact_literals(self, text: str) -> str:
        return _replace(text, known_spans(text, self._literals()), self.placeholder)

    def stream(self) -> "StreamRedactor":
        return StreamRedactor(self.placeholder, self._literals)

    def restore(self, text: str, source: str) -> str:
        """`text` with each placeholder replaced by the secret of `source` that it stands for."""
        if not has_placeholder(text):
            return text
        shown, secrets = self._scan(source)
        # The source may hold both a secret and, as plain text, that secret's placeholder.
        if shown == text:
            return source
        originals = {written: written for written in PLACEHOLDER.findall(source)} | secrets
        try:
            return PLACEHOLDER.sub(lambda match: originals[match[0]], text)
        except KeyError:
            raise SurefootError("gate.foreign_placeholder") from None

    def secrets_in(self, text: str) -> dict[str, str]:
        """What `redact` hides in `text`, by placeholder."""
        return dict(self._scan(text)[1])

    def exposes(self, new: str, old: str, typed: str) -> bool:
        """Whether a secret of `old` stands in `new` unrecognised, and not just because `typed` has the same word."""
        shown, secrets = self._scan(old)
        finder = _Finder(secrets.values())
        return bool(secrets and Counter(finder.find(self.redact(new))) - Counter(finder.find(shown + typed)))

    def redact_change(self, old: str, new: str) -> tuple[str, str]:
        """Both sides of a diff. What the change itself brings stays readable: it is what the user approves."""
        (was, earlier), (now, later) = self._scan(old), self._scan(new)
        known = _Finder(earlier.values())
        brought = {each for each in later.values() if not any(known.find(each)) and self.redact_literals(each) == each}
        brought.difference_update(_Finder(brought).find(old))
        return was, PLACEHOLDER.sub(lambda match: later[match[0]] if later.get(match[0]) in brought else match[0], now)

    def _scan(self, text: str) -> tuple[str, dict[str, str]]:
        """The redacted text, and its secrets by placeholder."""
        return self._scanned(text, tuple(self._literals()))

    def _scan_anew(self, text: str, literals: tuple[str, ...]) -> tuple[str, dict[str, str]]:
        found: dict[str, str] = {}

        def remember(secret: str) -> str:
            found[placeholder := self.placeholder(secret)] = secret
            return placeholder

        stream = StreamRedactor(remember, lambda: literals)
        return stream.feed(text) + stream.flush(), found

    def placeholder(self, secret: str) -> str:
        digest = hmac.digest(self._key, secret.encode(errors="surrogatepass"), "sha256")
        return f"[REDACTED-{digest[:6].hex()}]"


class StreamRedactor:
    """Gives the same text however the input is split, since it works on whole lines or fixed windows."""

    def __init__(self, hide: Hide, literals: Callable[[], Iterable[str]]) -> None:
        self._hide = hide
        self._literals = literals
        self._keys = KeyBlocks(hide)
        self._values = NextLineValues(self._spans)
        self._tables = Tables()
        self._pending = ""

    def feed(self, text: str) -> str:
        released = []
        for start in range(0, len(text), _WINDOW):
            self._pending += text[start : start + _WINDOW]
            while (end := self._pending.rfind("\n", 0, _WINDOW) + 1) or len(self._pending) >= _WINDOW:
                released.append(self._take_lines(end) if end else self._take_window())
        return "".join(released)

    def flush(self) -> str:
        return self._take_lines(len(self._pending)) + self._scrub(self._keys.flush())

    def _take_lines(self, end: int) -> str:
        lines, self._pending = self._pending[:end], self._pending[end:]
        pieces = []
        at = 0
        while at < end:
            if self._keys.idle and self._values.idle and self._tables.idle:  # Most lines need no second look.
                hint = compiled(_HINT).search(lines, at)
                start = max(lines.rfind("\n", at, hint.start()) + 1, at) if hint else end
                pieces.append(lines[at:start])
                at = start
            line = lines[at : lines.find("\n", at) + 1 or end]
            pieces.append(line and self._take_line(Legible(line)))
            at += len(line)
        return self._scrub("".join(pieces))

    def _take_line(self, line: Legible) -> str:
        if spans := self._values.feed(line.text) + self._tables.feed(line.text):
            line = Legible(_replace(line.raw, map(line.in_raw, spans), self._hide))
        return self._keys.feed(line)

    def _take_window(self) -> str:
        window = self._pending[:_WINDOW]
        # A secret that starts near the end may be incomplete, so it waits for the next window.
        spans = [span for span in self._spans(window) if span[0] < _WINDOW - _MARGIN]
        window = _replace(window, spans, self._hide)
        cut = max(len(window) - 2 * _MARGIN, 0)
        if (split := PLACEHOLDER.search(window, max(cut - 32, 0), cut + 32)) and split.start() < cut:
            cut = split.end()
        self._pending = window[cut:] + self._pending[_WINDOW:]
        return self._scrub(self._keys.flush()) + window[:cut]

    def _spans(self, raw: str) -> list[Span]:
        text, known = (legible := Legible(raw)).text, tuple(self._literals())
        spans = [span for find in _FINDERS for span in find(text)] + [*known_spans(text, known)]
        return [*map(legible.in_raw, spans), *(known_spans(raw, known) if raw != text else ())]

    def _scrub(self, text: str) -> str:
        # A placeholder can change how its neighbours read; repeating keeps redaction idempotent.
        for _ in range(_PASSES if text else 0):
            text, before = _replace(text, self._spans(text), self._hide), text
            if text == before:
                break
        return text


class _Finder:
    """Looks for many strings in one pass. A pass for each would be quadratic in a file full of tokens."""

    def __init__(self, wanted: Iterable[str]) -> None:
        self._wanted = set(wanted)
        self._width = min([8, *map(len, self._wanted)])
        self._lengths: dict[str, set[int]] = defaultdict(set)
        for each in self._wanted:
            self._lengths[each[: self._width]].add(len(each))

    def find(self, text: str) -> Iterator[str]:
        for start in range(len(text) if self._wanted else 0):
            for length in self._lengths.get(text[start : start + self._width], ()):
                if start + length <= len(text) and (piece := text[start : start + length]) in self._wanted:
                    yield piece


def _replace(text: str, spans: Iterable[Span], hide: Hide) -> str:
    """Hides the union of the spans, leaving alone the placeholders that are already there."""
    edges = [edge for start, end in spans for edge in ((start, 1, 0), (end, -1, 0))]
    if not edges:
        return text
    for match in PLACEHOLDER.finditer(text):
        edges += [(match.start(), 0, 1), (match.end(), 0, -1)]
    pieces = []
    copied = secrets = placeholders = 0
    hiding = False
    for position, secret, placeholder in sorted(edges):
        secrets += secret
        placeholders += placeholder
        if hiding != (secrets > 0 and placeholders == 0):
            piece = text[copied:position]
            pieces.append(hide(piece) if hiding and piece else piece)
            copied, hiding = position, not hiding
    return "".join(pieces) + text[copied:]
