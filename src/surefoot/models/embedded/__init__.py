"""A small model on this machine. It runs in a child process, which keeps its logs off our output."""

import asyncio
import contextlib
import json
import os
import re
import sys
from collections.abc import Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from surefoot.core.events import Emit, Notice, Progress, ReplyDropped, Text
from surefoot.core.messages import Reply, Said, Usage
from surefoot.core.values import UsageError, phrase
from surefoot.models.base import EMBEDDED, ContextOverflow, ModelError, Request
from surefoot.models.embedded import notation, prompt
from surefoot.models.embedded.looking import first_look
from surefoot.models.faults import brief
from surefoot.models.keys import known_keys

DEFAULT_SOURCE = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
DEFAULT_WINDOW = 8192
# With -P, a file in the working folder cannot pose as a module.
WORKER = (sys.executable, "-P", str(Path(__file__).with_name("worker.py")))


def is_installed() -> bool:
    return bool(find_spec("mistralrs") and find_spec("huggingface_hub"))


class EmbeddedModel:
    def __init__(self, source: str, context_window: int | None = None) -> None:
        if not is_installed():
            raise UsageError("model.embedded_not_installed")
        self.name = f"{EMBEDDED}:{source}" if source else EMBEDDED
        self._source = _checked_source(source or DEFAULT_SOURCE)
        self._window_setting = context_window
        self.context_window = context_window or DEFAULT_WINDOW
        self._process: asyncio.subprocess.Process | None = None
        self._ready = False
        self._requests = 0
        # One reply at a time: two would only share the same cores.
        self._lock = asyncio.Lock()

    @property
    def secrets(self) -> Sequence[str]:
        return known_keys()

    async def load(self, emit: Emit) -> None:
        if not self._ready:
            async with self._lock:
                await self._load(emit)

    async def close(self) -> None:
        process, self._process, self._ready = self._process, None, False
        if process:
            with contextlib.suppress(ProcessLookupError):
                process.kill()
            await process.wait()

    async def respond(self, request: Request, emit: Emit) -> Reply:
        if any(isinstance(last, Said) and last.images for last in request.messages[-1:]):
            emit(Notice(phrase=phrase("model.embedded_images")))
        request = prompt.narrowed(request)
        if look := first_look(request):
            return look
        async with self._lock:
            await self._load(emit)
            self._requests += 1
            self._send(id=self._requests, messages=prompt.chat(request), grammar=notation.grammar(request))
            try:
                return await self._read_reply(emit)
            except asyncio.CancelledError:
                self._send(id=None)
                raise

    async def _load(self, emit: Emit) -> None:
        """A cancelled load goes on in the child, and the next call picks it up."""
        if self._process is None:
            self._process = await asyncio.create_subprocess_exec(
                *WORKER,
                self._source,
                str(self._window_setting or 0),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=asyncio.subprocess.DEVNULL,
                process_group=0,  # Ctrl-C stops a reply; it must not unload the model
            )
        while not self._ready:
            match await self._receive():
                case {"type": "download", "done": done, "total": total}:
                    emit(Progress(phrase=phrase("model.downloading", model=self._source), done=done, total=total))
                case {"type": "loading"}:
                    emit(Progress(phrase=phrase("model.loading", model=self._source)))
                case {"type": "ready", "window": window}:
                    self.context_window, self._ready = window, True
                case {"type": failure, "detail": detail}:
                    await self.close()
                    if failure == "download_failed":
                        raise ModelError("model.download_failed", model=self._source, detail=brief(detail))
                    raise UsageError("model.cannot_start", model=self._source, detail=brief(detail))

    async def _read_reply(self, emit: Emit) -> Reply:
        written = shown = ""
        try:
            while True:
                message = await self._receive()
                if message.get("id") != self._requests:
                    continue  # the tail of a reply that was stopped
                match message:
                    case {"type": "text", "text": text}:
                        written += text
                        if new := notation.answer_so_far(written)[len(shown) :]:
                            shown += new
                            emit(Text(text=new))
                    case {"type": "done", "usage": usage, "cut": cut, "spent": spent}:
                        if spent:
                            await self.close()
                        return notation.read(written, Usage(requests=1, **usage), cut=cut)
                    case {"type": "overflow", "detail": detail}:
                        raise ContextOverflow("model.context_overflow", model=self.name, detail=detail)
                    case {"detail": detail}:
                        raise ModelError("model.server_error", model=self.name, detail=brief(detail))
        except ModelError:
            if shown:
                emit(ReplyDropped())
            raise

    def _send(self, **message: object) -> None:
        if self._process and self._process.stdin:
            self._process.stdin.write(json.dumps(message).encode() + b"\n")

    async def _receive(self) -> dict[str, Any]:
        line = await self._process.stdout.readline() if self._process and self._process.stdout else b""
        if not line.endswith(b"\n"):
            await self.close()
            raise ModelError("model.embedded_stopped")
        message: dict[str, Any] = json.loads(line)
        return message


def _checked_source(source: str) -> str:
    """An absolute folder, or a repository on the model hub."""
    folder = os.path.abspath(os.path.expanduser(source))
    if os.path.isfile(os.path.join(folder, "config.json")) and source != DEFAULT_SOURCE:
        return folder
    if re.fullmatch(r"\w[\w.-]*/[\w.-]+", source):
        return source
    raise UsageError("model.embedded_not_found", source=source)
