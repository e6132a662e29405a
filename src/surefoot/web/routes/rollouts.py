"""The API for rollouts. An action returns once it is under way, and the events socket shows what follows."""

import asyncio
import time
from contextlib import suppress

from fastapi import APIRouter, WebSocket

from surefoot.api.fleet import Fleet
from surefoot.core.rollouts import HostProgress
from surefoot.core.values import SurefootError, Value
from surefoot.views.rollout import HostRow, host_row
from surefoot.views.rollout_board import Board, ListedRollout, board, listed
from surefoot.views.words import Words
from surefoot.web.live.rollouts import LiveRollouts
from surefoot.web.live.state import TheServer, TheWords, explain
from surefoot.web.routes.runbooks import NewRollout, create_rollout
from surefoot.web.routes.sessions import GivenAnswer, Report
from surefoot.web.routes.sockets import exchange, until_closed

router = APIRouter(prefix="/rollouts")
_FRAME_SECONDS = 0.05
_POLL_SECONDS = 0.5
_REST = 10
"""A feed rests this many times as long as it worked, so that watching a large fleet never holds it up."""


class Started(Value):
    id: str


class RolloutFrame(Value):
    """Without a board, the rollout cannot be shown, and `error` says why."""

    board: Board | None = None
    rows: dict[int, HostRow] = {}
    """By position: all of them first, then only those that changed."""
    error: str = ""


class RolloutFeed:
    def __init__(self, rollouts: LiveRollouts, id: str, words: Words) -> None:
        self._rollouts, self.id, self._words = rollouts, id, words
        self._sent: dict[int, HostProgress] = {}

    def frame(self) -> RolloutFrame:
        record, words, sent = self._rollouts.record(self.id), self._words, self._sent
        self.id, drive = record.id, self._rollouts.drive(record.id)
        hosts = enumerate(record.hosts.values())
        changed = {number: host for number, host in hosts if not (sent.get(number) is host or sent.get(number) == host)}
        sent |= changed
        return RolloutFrame(
            board=board(record, drive.activity, words),
            rows={number: host_row(record, host, words) for number, host in changed.items()},
            error=explain(drive.error, words) if drive.error else "",
        )


@router.get("")
async def list_rollouts(server: TheServer, words: TheWords) -> list[ListedRollout]:
    drives = ((entry, server.rollouts.drive(entry.id)) for entry in server.rollouts.entries())
    return [listed(entry, drive.activity, words, check=drive.check is not None) for entry, drive in drives]


@router.post("")
async def start_rollout(new: NewRollout, server: TheServer, words: TheWords) -> Started:
    """It tries the hosts, and changes nothing before its confirmation is answered."""
    rollout = await create_rollout(new, server, words)
    await server.rollouts.start(rollout)
    return Started(id=rollout.id)


@router.get("/{rollout_id}")
async def read_rollout(rollout_id: str, server: TheServer, words: TheWords) -> RolloutFrame:
    """The first frame that the events socket would send."""
    return RolloutFeed(server.rollouts, rollout_id, words).frame()


@router.websocket("/{rollout_id}/events")
async def watch_rollout(socket: WebSocket, rollout_id: str, server: TheServer, words: TheWords) -> None:
    await socket.accept()
    rollouts, news, feed = server.rollouts, asyncio.Event(), RolloutFeed(server.rollouts, rollout_id, words)

    async def write() -> None:
        last = RolloutFrame()
        while True:
            news.clear()
            began = time.thread_time()
            try:
                frame = feed.frame()
            except SurefootError as error:
                await socket.send_text(RolloutFrame(error=explain(error.phrase, words)).model_dump_json())
                return
            rollouts.watchers[news], rest = feed.id, _REST * (time.thread_time() - began)
            if frame.rows or (frame.board, frame.error) != (last.board, last.error):
                await socket.send_text((last := frame).model_dump_json())
            await asyncio.sleep(max(_FRAME_SECONDS, rest))
            with suppress(TimeoutError):  # What another process does comes unannounced.
                await asyncio.wait_for(news.wait(), None if rollouts.drive(feed.id).rollout else _POLL_SECONDS)

    try:
        await exchange(socket, write(), until_closed(socket))
    finally:
        rollouts.watchers.pop(news, None)


@router.post("/{rollout_id}/answers", status_code=204)
async def answer_rollout(rollout_id: str, answer: GivenAnswer, server: TheServer) -> None:
    server.rollouts.answer(server.rollouts.record(rollout_id).id, answer)


@router.post("/{rollout_id}/stop", status_code=204)
async def stop_rollout(rollout_id: str, server: TheServer) -> None:
    server.rollouts.stop(server.rollouts.record(rollout_id).id)


@router.post("/{rollout_id}/resume", status_code=204)
async def resume_rollout(rollout_id: str, server: TheServer) -> None:
    """It asks again for its secrets, and for the confirmation."""
    await server.rollouts.start(Fleet(server.surefoot).open(rollout_id))


@router.post("/{rollout_id}/undo", status_code=204)
async def undo_rollout(rollout_id: str, server: TheServer) -> None:
    await server.rollouts.start(Fleet(server.surefoot).open(rollout_id), undo=True)


@router.get("/{rollout_id}/report")
async def read_rollout_report(rollout_id: str, server: TheServer, words: TheWords) -> Report:
    return Report(markdown=Fleet(server.surefoot, words).report(rollout_id))


@router.delete("/{rollout_id}", status_code=204)
async def forget_rollout(rollout_id: str, server: TheServer) -> None:
    server.rollouts.forget(server.rollouts.record(rollout_id).id)
