"""A command's output: streamed to the user, held in bounded memory, and redacted before it is cut."""

import codecs
from collections.abc import Callable

from surefoot.actions.text import as_text, is_utf8, printable
from surefoot.core.text import digest, head_and_tail
from surefoot.policy.secrets.redaction import Redactor
from surefoot.policy.secrets.tables import GAP

MODEL_LIMIT = 7900
"""Leaves room for the result's first line within 8 KB."""
LIVE_LIMIT = 1024 * 1024
# Far more than the model gets, so that a secret across the final cut is still seen whole.
_KEPT_AT_EACH_END = 32 * 1024


class OutputSink:
    def __init__(self, redactor: Redactor, show: Callable[[str], None] | None = None) -> None:
        self._redactor, self._show = redactor, show
        self._decoder = codecs.getincrementaldecoder("utf-8")("surrogateescape")
        self._stream = redactor.stream()
        self._head = self._tail = b""
        self._total = 0

    def feed(self, chunk: bytes) -> None:
        if self._show and self._total < LIVE_LIMIT and (text := self._stream.feed(self._decoder.decode(chunk))):
            self._show(printable(text))
        self._total += len(chunk)
        room = _KEPT_AT_EACH_END - len(self._head)
        self._head += chunk[:room]
        self._tail = (self._tail + chunk[room:][-_KEPT_AT_EACH_END:])[-_KEPT_AT_EACH_END:]

    @property
    def is_utf8(self) -> bool:
        kept = as_text(self._head + self._tail) if self._is_whole else as_text(self._head)[:-3]  # Cut anywhere.
        return is_utf8(kept)

    @property
    def digest(self) -> str | None:
        """Of the output, if the model gets every byte of it."""
        return digest(self._head) if self._total <= MODEL_LIMIT and self.is_utf8 else None

    @property
    def _is_whole(self) -> bool:
        return self._total == len(self._head) + len(self._tail)

    def finish(self) -> str:
        pieces = (self._head + self._tail,) if self._is_whole else _whole_lines(self._head, self._tail)
        text = printable(self._redactor.redact(f"\n{GAP}\n".join(map(as_text, pieces))))
        result = head_and_tail(text, MODEL_LIMIT, total=self._total)
        if self._show and self._total >= LIVE_LIMIT:
            self._show("\n[…]\n" + result[-MODEL_LIMIT // 4 :])
        elif self._show and (rest := self._stream.feed(self._decoder.decode(b"", True)) + self._stream.flush()):
            self._show(printable(rest))
        return result


def _whole_lines(head: bytes, tail: bytes) -> tuple[bytes, bytes]:
    """Half a line may hold half a secret, which no pattern knows."""
    return head.rpartition(b"\n")[0] or head, tail.partition(b"\n")[2] or tail
