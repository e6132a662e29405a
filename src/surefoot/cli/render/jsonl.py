"""`--json`: events out, and answers and stops in."""

import asyncio
import contextlib
import json
import os
import select
import signal
import threading
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from surefoot.cli.invocation import Invocation
from surefoot.core import events as ev
from surefoot.core.values import UsageError

if TYPE_CHECKING:
    from surefoot.api.session import Session

LINE_LIMIT = 8 * 1024 * 1024
_INTERNAL: dict[type, Any] = {
    ev.Replied: {"reply": {"replay"}},
    ev.RunStarted: {"attachments": {"__all__": {"content"}}},
    ev.Compacted: {"text", "keep"},
}


def event_json(event: ev.AnyEvent) -> dict[str, Any] | None:
    """`None` for what only the model is meant to read."""
    if isinstance(event, ev.PromptFixed | ev.Told):
        return None
    return {"type": event.type, **event.model_dump(mode="json", exclude=_INTERNAL.get(type(event)))}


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


def listen(on_line: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
    """Calls back on the event loop. A thread reads, because the loop cannot watch a file or /dev/null."""
    loop = asyncio.get_running_loop()

    def read() -> None:
        signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGTTIN])  # A background job sees the end of input.
        with contextlib.suppress(RuntimeError):  # The loop has closed.
            for line in input_lines():
                loop.call_soon_threadsafe(on_line, line)
            loop.call_soon_threadsafe(on_end)

    threading.Thread(target=read, name="stdin", daemon=True).start()


class JsonRenderer:
    def __init__(self, invocation: Invocation, session: "Session") -> None:
        self._invocation, self._session = invocation, session
        self._held: list[dict[str, Any]] = []
        self._shown: set[str] = set()
        self._expected = set(session.state.questions)
        """Questions from before a resume. The host's own may come ahead of them."""
        self._early_errors: list[UsageError] | None = []
        """They wait for the `session` line, which must be first."""
        self._input_ended = self._finished = False

    async def __aenter__(self) -> "JsonRenderer":
        listen(self._take_line, self._take_end)
        return self

    async def __aexit__(self, *exception: object) -> None:
        self._finished = True

    def show(self, event: ev.AnyEvent) -> None:
        line = event_json(event)
        if line is None:
            return
        if isinstance(event, ev.SessionStarted):
            line["permission"] = self._session.state.permission
        elif isinstance(event, ev.Result):
            self._finished = True
            for answer in self._held:
                self._invocation.complain(UsageError("run.no_such_question", id=answer["id"]))
            line["resume"] = self._session.id if can_resume(self._session) else None
        self._invocation.write_json(line)
        if isinstance(event, ev.SessionStarted):
            early, self._early_errors = self._early_errors or [], None
            for error in early:
                self._invocation.complain(error)
        if isinstance(event, ev.Question):
            self._shown.add(event.id)
            self._expected.discard(event.id)
            self._use_held()

    def _take_line(self, line: bytes) -> None:
        if self._finished:
            return
        with self._complaining():
            message = parse_line(line)
            if message.get("type") == "stop":
                self._session.stop()
            elif message.get("type") != "answer":
                raise UsageError("cli.line_type_unknown")
            elif not all(isinstance(message.get(key), str) for key in ("id", "choice")):
                raise UsageError("cli.answer_incomplete")
            else:
                self._held.append(message)
                self._use_held()

    def _take_end(self) -> None:
        self._input_ended = True
        if not self._finished:
            self._use_held()

    def _use_held(self) -> None:
        held, self._held = self._held, []
        for answer in held:
            is_early = answer["id"] in self._expected or not (self._waiting() or answer["id"] in self._shown)
            if is_early:
                self._held.append(answer)
                continue
            details = {key: answer.get(key) for key in ("steps", "check", "note", "value")}
            with self._complaining():
                self._session.answer(answer["id"], answer["choice"], **details)
        if self._input_ended and (self._waiting() or not self._held):
            self._session.detach()

    def _waiting(self) -> bool:
        question = self._session.question
        return question is not None and question.id in self._shown

    @contextlib.contextmanager
    def _complaining(self) -> Iterator[None]:
        try:
            yield
        except UsageError as error:
            if self._early_errors is not None:
                self._early_errors.append(error)
                return
            with contextlib.suppress(BrokenPipeError):  # The next event finds it too, and ends the run.
                self._invocation.complain(error)


def can_resume(session: "Session") -> bool:
    return not session.engine.journal.unrecorded and (session.state.run is not None or session.state.can_go_on)
