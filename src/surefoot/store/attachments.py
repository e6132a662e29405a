"""Files that the user sends with a message."""

import base64
import os
from collections.abc import Sequence
from pathlib import Path

from surefoot.core.messages import Attachment
from surefoot.core.values import UsageError
from surefoot.store.home import decode, read_bytes

MOST_OF_A_KIND = 4
TEXT_LIMIT = 1024 * 1024
IMAGE_LIMIT = 8 * 1024 * 1024


def _image_type(content: bytes) -> str | None:
    signatures = {
        "image/png": content.startswith(b"\x89PNG\r\n\x1a\n"),
        "image/jpeg": content.startswith(b"\xff\xd8\xff"),
        "image/gif": content.startswith((b"GIF87a", b"GIF89a")),
        "image/webp": content.startswith(b"RIFF") and content[8:12] == b"WEBP",
    }
    return next((media_type for media_type, matches in signatures.items() if matches), None)


def attachment(name: str, content: bytes) -> Attachment:
    media_type = _image_type(content)
    limit = IMAGE_LIMIT if media_type else TEXT_LIMIT
    if len(content) > limit:
        raise UsageError("input.attachment_too_large", file=name)
    if media_type:
        return Attachment(name=name, media_type=media_type, content=base64.b64encode(content).decode())
    return Attachment(name=name, content=decode(content, name))


def _read(path: str | os.PathLike[str]) -> Attachment:
    file = Path(path).expanduser()
    name = os.fsencode(file.name).decode(errors="replace")
    if os.path.isfile(file) and file.stat().st_size > IMAGE_LIMIT:
        raise UsageError("input.attachment_too_large", file=name)
    return attachment(name, read_bytes(file, IMAGE_LIMIT))


def read_attachments(files: Sequence[Attachment | str | os.PathLike[str]]) -> list[Attachment]:
    """All that go with one message. Those that are paths are read."""
    attachments = [file if isinstance(file, Attachment) else _read(file) for file in files]
    check_count(attachments)
    return attachments


def check_count(attachments: Sequence[Attachment]) -> None:
    for is_image in (False, True):
        alike = [file for file in attachments if file.is_image is is_image]
        if len(alike) > MOST_OF_A_KIND:
            raise UsageError("input.too_many_attachments", file=alike[MOST_OF_A_KIND].name)
