"""One page's view of a rollout, sent as the rows that have changed."""

import asyncio
import time
from collections.abc import AsyncGenerator
from contextlib import suppress

from surefoot.core.rollouts import HostProgress
from surefoot.core.values import Value
from surefoot.views.rollout import HostRow, host_row
from surefoot.views.rollout_board import Board, board
from surefoot.views.words import Words
from surefoot.web.live.rollouts import LiveRollouts
from surefoot.web.wording import explain

_FRAME_SECONDS = 0.05
_POLL_SECONDS = 0.5
_REST = 10
"""A feed rests this many times as long as it worked, so that watching a large fleet never holds it up."""


class RolloutFrame(Value):
    """Without a board, the rollout cannot be shown, and `error` says why."""

    board: Board | None = None
    rows: dict[int, HostRow] = {}
    """By position: all of them first, then only those that changed."""
    error: str = ""


class RolloutFeed:
    def __init__(self, rollouts: LiveRollouts, id: str, words: Words) -> None:
        self._rollouts, self._id, self._words = rollouts, id, words
        self._sent: dict[int, HostProgress] = {}

    def frame(self) -> RolloutFrame:
        (record, live), words, sent = self._rollouts.find(self._id), self._words, self._sent
        self._id, self._driven = record.id, live.busy
        hosts = enumerate(record.hosts.values())
        changed = {number: host for number, host in hosts if not (sent.get(number) is host or sent.get(number) == host)}
        sent |= changed
        return RolloutFrame(
            board=board(record, live.activity, words),
            rows={number: host_row(record, host, words) for number, host in changed.items()},
            error=explain(live.error, words) if live.error else "",
        )

    async def frames(self) -> AsyncGenerator[RolloutFrame, None]:
        last, news = RolloutFrame(), asyncio.Event()
        try:
            while True:
                news.clear()
                began, frame = time.thread_time(), self.frame()
                self._rollouts.watchers[news], rest = self._id, _REST * (time.thread_time() - began)
                if frame.rows or (frame.board, frame.error) != (last.board, last.error):
                    yield (last := frame)
                await asyncio.sleep(max(_FRAME_SECONDS, rest))
                with suppress(TimeoutError):  # What another process does comes unannounced.
                    await asyncio.wait_for(news.wait(), None if self._driven else _POLL_SECONDS)
        finally:
            self._rollouts.watchers.pop(news, None)
