"""A first look, taken for the model. A small one does not look by itself: it invents paths.

These are ordinary calls, so the gate and redaction apply, and they cost no model request.
"""

import re

from surefoot.core.messages import Call, Message, Reply, Said, Turn, Usage
from surefoot.models.base import Request
from surefoot.models.embedded.notation import COMMAND, call

LISTING = "find . -maxdepth 3 -not -type d -not -path '*/.*' 2>/dev/null | cut -c 3- | sort | head -n 30"
MOST_FILES = 2
# Not read_file: the model may be shown only a part, which must not count as having read the file.
# With -I, a binary file gives nothing.
PEEK = "grep -I -m 15 ^ ./"


def first_look(request: Request) -> Reply | None:
    """Lists the working folder, then reads the start of the files that the first message names."""
    said = [message for message in request.messages if isinstance(message, Said)]
    turns = [message for message in request.messages if isinstance(message, Turn)]
    if COMMAND not in request.usable or not said or said[0].restarts_history:
        return None
    calls: list[Call] = []
    if not turns:
        calls = [call(COMMAND, {"command": LISTING})]
    elif len(turns) == 1 and is_look(request.messages[-1]):
        words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", said[0].text, re.ASCII)}
        named = [path for path in "".join(turns[0].results.values()).splitlines() if path in words]
        calls = [call(COMMAND, {"command": PEEK + path}) for path in named[:MOST_FILES]]
    return Reply(calls=tuple(calls), usage=Usage()) if calls else None


def is_look(message: Message) -> bool:
    return isinstance(message, Turn) and message.reply.usage.requests == 0
