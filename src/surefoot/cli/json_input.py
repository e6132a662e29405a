"""Reading JSON lines from stdin."""

import contextlib
import json
import os
import select
from collections.abc import Iterator
from typing import Any

from surefoot.core.values import UsageError

LINE_LIMIT = 8 * 1024 * 1024


def input_lines() -> Iterator[bytes]:
    """The lines of stdin that are not blank. One past the limit is cut just beyond it."""
    line = bytearray()
    with contextlib.suppress(OSError):
        while select.select([0], [], []) and (chunk := os.read(0, 65536)):
            *ends, rest = chunk.split(b"\n")
            for end in ends:
                if (whole := bytes(line + end)).strip():
                    yield whole
                line.clear()
            if len(line) <= LINE_LIMIT:
                line += rest
    if line.strip():
        yield bytes(line)


def parse_line(line: bytes) -> dict[str, Any]:
    if len(line) > LINE_LIMIT:
        raise UsageError("cli.line_too_long", limit=LINE_LIMIT // 2**20)
    try:
        value = json.loads(line.decode("utf-8-sig"))
        json.dumps(value, ensure_ascii=False).encode()  # Half a surrogate pair could never be stored.
    except (ValueError, RecursionError):
        value = None
    if not isinstance(value, dict):
        raise UsageError("cli.line_not_json")  # The line is not quoted: it may hold a password.
    return value
