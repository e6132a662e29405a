"""What an upload and a download share: the file on the user's computer, and progress."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from time import monotonic
from typing import Any

from pydantic import ConfigDict, Field

from surefoot.actions.base import Context, Halt
from surefoot.actions.variables import secrets_named
from surefoot.core.actions import Action, Strict
from surefoot.core.events import CallStatus, Progress
from surefoot.core.plan import preview_key
from surefoot.core.values import Phrase, phrase
from surefoot.hosts.base import HostError
from surefoot.policy.gate import ReadPath

_PROGRESS_EVERY = 0.25


class Route(Strict):
    model_config = ConfigDict(serialize_by_alias=True)

    source: str = Field(alias="from", min_length=1, pattern=r"^[^\x00]*$")
    to: str = Field(min_length=1, pattern=r"^[^\x00]*$")

    @property
    def target(self) -> str:
        """A final slash means a folder, in which the file keeps its name."""
        return self.to + os.path.basename(self.source) if self.to.endswith("/") else self.to


class Transfer(Action):
    """Its one field is a `Route` with `sudo`, which leads to the host if it changes the host."""

    @property
    def _route(self) -> Any:
        return getattr(self, self.kind)

    @property
    def subject(self) -> str:
        return str(self._route.target if self.changes_host else self._route.source)

    @property
    def local_path(self) -> str:
        return str(self._route.source if self.changes_host else self._route.target)

    @property
    def sudo(self) -> bool:
        return bool(self._route.sudo)


def located(path: str, origin: str | None) -> str:
    """With every symlink resolved, so that the user approves the file that is really meant."""
    return os.path.realpath(os.path.join(origin or ".", os.path.expanduser(path)))


def local_file(context: Context, action: Action) -> str:
    """Surefoot's own settings, store and secrets are refused."""
    path = located(action.local_path or "", context.journal.state.info.origin)
    context.gate.refuse_early(ReadPath(path))
    return path


def refuse_secret_in_path(context: Context, action: Action) -> None:
    if secrets_named(context.journal.state, action):
        raise Halt(CallStatus.REFUSED, phrase("transfer.secret_in_path"))


def unlike_draft(context: Context, action: Action, *now: str) -> Phrase | None:
    """Confirming a plan approves only the local file that its draft showed."""
    plan = context.journal.state.live_plan
    preview = plan.previews.get(preview_key(action, context.place.name)) if plan else None
    return phrase("transfer.differs_from_draft") if preview and preview.before not in now else None


@contextmanager
def local_errors(path: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise HostError("transfer.local_error", path=path, detail=error.strerror or "") from None


class Meter:
    def __init__(self, context: Context, what: Phrase, total: int) -> None:
        self._emit, self._what, self._total = context.emit, what, total
        self.done, self._shown_at = 0, 0.0

    def add(self, count: int) -> None:
        self.done += count
        if monotonic() - self._shown_at > _PROGRESS_EVERY or (count and self.done == self._total):
            self._shown_at = monotonic()
            self._emit(Progress(phrase=self._what, done=min(self.done, self._total), total=self._total))
