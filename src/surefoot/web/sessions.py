"""The API for sessions. An action returns once it is under way, and the events socket shows what follows."""

import base64

from fastapi import APIRouter, WebSocket
from pydantic import Base64Bytes, Field

from surefoot.core.messages import Attachment
from surefoot.core.plan import Mode
from surefoot.core.questions import Answer
from surefoot.core.settings import Permission
from surefoot.core.values import SurefootError, UsageError, Value
from surefoot.store.attachments import attachment
from surefoot.store.store import LAST, SessionEntry
from surefoot.views.overview import Overview, Place, overview
from surefoot.views.replies import Replies
from surefoot.views.report import report
from surefoot.views.text import visible
from surefoot.views.worded import worded
from surefoot.web.feed import Feed, Frame
from surefoot.web.hub import Body, TheHub, TheRoom, TheWords, explain
from surefoot.web.room import RUNS_PER_PAGE, conversation
from surefoot.web.sockets import exchange, until_closed

router = APIRouter()
MOST_LISTED = 500


class GivenAnswer(Answer, Body):
    pass


class NewSession(Place, Body):
    mode: Mode | None = None
    permission: Permission | None = None


class Upload(Body):
    name: str = Field(min_length=1, max_length=2000)
    data: Base64Bytes


class NewMessage(Body):
    text: str = ""
    attachments: tuple[Upload, ...] = ()
    plan: bool = False


class Replacement(Body):
    text: str | None = None
    """Without it, the same message is sent again."""


class Tier(Body):
    permission: Permission


class UndoScope(Body):
    path: str | None = None


class Accepted(Value):
    name: str
    """With any hidden characters spelt out."""


class Report(Value):
    markdown: str


def _as_upload(file: Attachment) -> Upload:
    data = file.content.encode() if file.is_image else base64.b64encode(file.content.encode())
    return Upload(name=file.name, data=data)


@router.get("/sessions")
async def list_sessions(hub: TheHub) -> list[SessionEntry]:
    entries = hub.surefoot.sessions(limit=MOST_LISTED)
    return [entry.model_copy(update={"title": visible(entry.title)}) for entry in entries if entry.title]


@router.post("/sessions")
async def create_session(new: NewSession, hub: TheHub, words: TheWords) -> Overview:
    """It connects, and is stored, with its first message."""
    room = hub.create(new, mode=new.mode, permission=new.permission)
    return overview(room.state, words, busy=False, elsewhere=False)


@router.get("/sessions/{session_id}")
async def read_session(room: TheRoom, words: TheWords) -> Frame:
    """The first frame that the events socket would send."""
    room.refresh()
    return await Feed(room, words).next_frame()


@router.get("/sessions/{session_id}/earlier")
async def read_earlier(before: int, room: TheRoom, hub: TheHub, words: TheWords) -> Frame:
    events, earlier = conversation(hub.surefoot.look(room.id, runs=RUNS_PER_PAGE, before=min(max(before, 2), LAST)))
    replies = Replies(words, events)
    return Frame(earlier=earlier, groups=tuple(replies.groups), items=tuple(replies.items.values()))


@router.websocket("/sessions/{session_id}/events")
async def watch_session(socket: WebSocket, session_id: str, hub: TheHub, words: TheWords) -> None:
    await socket.accept()
    try:
        room = hub.room(session_id)
        room.refresh()
    except SurefootError as error:
        await socket.send_text(Frame(reset=True, error=explain(error.phrase, words)).model_dump_json())
        await socket.close()
        return
    feed = Feed(room, words)

    async def write() -> None:
        while True:
            await socket.send_text((await feed.next_frame()).model_dump_json())

    room.watchers.add(feed)
    try:
        await exchange(socket, write(), until_closed(socket))
    finally:
        room.watchers.discard(feed)


@router.post("/attachments")
async def check_attachment(upload: Upload) -> Accepted:
    """Says at once whether a file can go with a message. It keeps nothing."""
    return Accepted(name=attachment(visible(upload.name), upload.data).name)


@router.post("/sessions/{session_id}/messages", status_code=204)
async def send_message(message: NewMessage, room: TheRoom) -> None:
    files = [attachment(upload.name, upload.data) for upload in message.attachments]
    await room.send(message.text, files, plan=message.plan, replace=None)


@router.put("/sessions/{session_id}/messages/{group}", status_code=204)
async def replace_message(group: int, replacement: Replacement, room: TheRoom) -> None:
    """Edits or regenerates: the conversation starts over from this message, with its attachments."""
    old = room.message_at(min(max(group, 0), LAST))
    text = old.text if replacement.text is None else replacement.text
    await room.send(text, old.attachments, plan=old.force_plan, replace=group)


@router.post("/sessions/{session_id}/answers", status_code=204)
async def answer_question(answer: GivenAnswer, room: TheRoom) -> None:
    await room.answer(answer)


@router.post("/sessions/{session_id}/stop")
async def stop_run(room: TheRoom) -> NewMessage | None:
    """Stopping a forced proposal gives its message back."""
    start = await room.stop()
    return (
        NewMessage(text=start.text, attachments=tuple(map(_as_upload, start.attachments)), plan=True) if start else None
    )


@router.post("/sessions/{session_id}/resume", status_code=204)
async def resume_run(room: TheRoom) -> None:
    await room.resume()


@router.post("/sessions/{session_id}/undo", status_code=204)
async def undo_changes(scope: UndoScope, room: TheRoom) -> None:
    await room.undo(scope.path)


@router.post("/sessions/{session_id}/dismiss", status_code=204)
async def dismiss_plan(room: TheRoom) -> None:
    async with room.recording() as session:
        await session.dismiss_plan()


@router.put("/sessions/{session_id}/permission", status_code=204)
async def set_permission(tier: Tier, room: TheRoom) -> None:
    async with room.recording() as session:
        await session.set_permission(tier.permission)


@router.post("/sessions/{session_id}/close", status_code=204)
async def close_session(room: TheRoom) -> None:
    """Stops it, cancels its plan and its grants, and disconnects. The record stays."""
    async with room.recording() as session:
        await session.cancel()
    await room.close()


@router.delete("/sessions/{session_id}", status_code=204)
async def forget_session(room: TheRoom, hub: TheHub) -> None:
    if room.busy:
        raise UsageError("run.already_running")
    hub.surefoot.forget(room.id)
    hub.rooms.pop(room.id, None)
    await room.close()


@router.get("/sessions/{session_id}/report")
async def read_report(room: TheRoom, hub: TheHub, words: TheWords) -> Report:
    whole = hub.surefoot.look(room.id)
    return Report(markdown=report([worded(event, words) for event in whole.events], whole.state, words))
