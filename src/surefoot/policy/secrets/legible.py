"""Text as a person would read it, without colours and whatever its encoding, so that the rules need know neither."""

import codecs
import re
from collections.abc import Iterator, Sequence

from surefoot.policy.secrets.context import Span, compiled
from surefoot.policy.secrets.shapes import CHINESE_NAME

OBSCURED = r"[\0\x1b\udc80-\udcff]"
_NOISE = (
    r"\x1b(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B)|\udcff\udcfe|\udcfe\udcff"
    # In UTF-16, a zero byte stands beside each Latin letter.
    r"|\0?(?P<wide>(?:[^\0\n]\0){4,}+)"
)
# A line of UTF-16 can start in the middle of a character, since lines are cut at a byte.
_ENCODINGS = (("gb18030", 0), ("big5", 0), ("utf-16-le", 0), ("utf-16-le", 1), ("utf-16-be", 0), ("utf-16-be", 1))


class Legible:
    """`raw` keeps bytes that are not UTF-8 as surrogates."""

    def __init__(self, raw: str) -> None:
        self.raw = self.text = raw
        self._places: Sequence[int] = range(len(raw))
        if compiled(OBSCURED).search(raw):
            for reader in (_decoded, _without_noise):
                pieces = list(reader(self.text))
                self.text = "".join(piece for piece, _ in pieces)
                self._places = [place for _, where in pieces for place in self._places[where]]

    def in_raw(self, span: Span) -> Span:
        return (self._places[span[0]], self._places[span[1] - 1] + 1) if span[0] < span[1] else (0, 0)


def _without_noise(text: str) -> Iterator[tuple[str, slice]]:
    at = 0
    for noise in compiled(_NOISE).finditer(text):
        kept = [slice(at, noise.start()), *([slice(*noise.span("wide"), 2)] if noise["wide"] else [])]
        yield from ((text[where], where) for where in kept)
        at = noise.end()
    yield text[at:], slice(at, None)


def _decoded(text: str) -> Iterator[tuple[str, slice]]:
    """An encoding cannot be told for sure, so a line is read in another only if it then names a secret."""
    at = 0
    for line in re.finditer(r"(?m)^[^\n\udc80-\udcff]*+[\udc80-\udcff].*", text):
        data = _bytes(line[0])
        for encoding, skipped in _ENCODINGS:
            if compiled(CHINESE_NAME).search(data[skipped:].decode(encoding, "replace")):
                yield text[at : line.start()], slice(at, line.start())
                decoder, last = codecs.getincrementaldecoder(encoding)("replace"), line.start()
                for place, raw in enumerate(line[0], line.start()):
                    last = last if raw == "\0" else place
                    letters = decoder.decode(_bytes(raw)[skipped if place == line.start() else 0 :])
                    yield from ((letter, slice(last, last + 1)) for letter in letters)
                at = line.end()
                break
    yield text[at:], slice(at, None)


def _bytes(text: str) -> bytes:
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:  # Half a pair, which JSON can carry.
        return text.encode(errors="replace")
