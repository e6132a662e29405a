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
from surefoot.web.live.feed import Frame, SessionFeed
from surefoot.web.live.session import RUNS_PER_PAGE, conversation
from surefoot.web.live.state import Body, TheServer, TheSession, TheWords, explain
from surefoot.web.routes.sockets import exchange, until_closed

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
async def list_sessions(server: TheServer) -> list[SessionEntry]:
    entries = server.surefoot.sessions(limit=MOST_LISTED)
    return [entry.model_copy(update={"title": visible(entry.title)}) for entry in entries if entry.title]


@router.post("/sessions")
async def create_session(new: NewSession, server: TheServer, words: TheWords) -> Overview:
    """It connects, and is stored, with its first message."""
    live = server.create(new, mode=new.mode, permission=new.permission)
    return overview(live.state, words, busy=False, elsewhere=False)


@router.get("/sessions/{session_id}")
async def read_session(live: TheSession, words: TheWords) -> Frame:
    """The first frame that the events socket would send."""
    live.refresh()
    return await SessionFeed(live, words).next_frame()


@router.get("/sessions/{session_id}/earlier")
async def read_earlier(before: int, live: TheSession, server: TheServer, words: TheWords) -> Frame:
    events, earlier = conversation(server.surefoot.look(live.id, runs=RUNS_PER_PAGE, before=min(max(before, 2), LAST)))
    replies = Replies(words, events)
    return Frame(earlier=earlier, groups=tuple(replies.groups), items=tuple(replies.items.values()))


@router.websocket("/sessions/{session_id}/events")
async def watch_session(socket: WebSocket, session_id: str, server: TheServer, words: TheWords) -> None:
    await socket.accept()
    try:
        live = server.live(session_id)
        live.refresh()
    except SurefootError as error:
        await socket.send_text(Frame(reset=True, error=explain(error.phrase, words)).model_dump_json())
        await socket.close()
        return
    feed = SessionFeed(live, words)

    async def write() -> None:
        while True:
            await socket.send_text((await feed.next_frame()).model_dump_json())

    live.watchers.add(feed)
    try:
        await exchange(socket, write(), until_closed(socket))
    finally:
        live.watchers.discard(feed)


@router.post("/attachments")
async def check_attachment(upload: Upload) -> Accepted:
    """Says at once whether a file can go with a message. It keeps nothing."""
    return Accepted(name=attachment(visible(upload.name), upload.data).name)


@router.post("/sessions/{session_id}/messages", status_code=204)
async def send_message(message: NewMessage, live: TheSession) -> None:
    files = [attachment(upload.name, upload.data) for upload in message.attachments]
    await live.send(message.text, files, plan=message.plan, replace=None)


@router.put("/sessions/{session_id}/messages/{group}", status_code=204)
async def replace_message(group: int, replacement: Replacement, live: TheSession) -> None:
    """Edits or regenerates: the conversation starts over from this message, with its attachments."""
    old = live.message_at(min(max(group, 0), LAST))
    text = old.text if replacement.text is None else replacement.text
    await live.send(text, old.attachments, plan=old.force_plan, replace=group)


@router.post("/sessions/{session_id}/answers", status_code=204)
async def answer_question(answer: GivenAnswer, live: TheSession) -> None:
    await live.answer(answer)


@router.post("/sessions/{session_id}/stop")
async def stop_run(live: TheSession) -> NewMessage | None:
    """Stopping a forced proposal gives its message back."""
    start = await live.stop()
    return (
        NewMessage(text=start.text, attachments=tuple(map(_as_upload, start.attachments)), plan=True) if start else None
    )


@router.post("/sessions/{session_id}/resume", status_code=204)
async def resume_run(live: TheSession) -> None:
    await live.resume()


@router.post("/sessions/{session_id}/undo", status_code=204)
async def undo_changes(scope: UndoScope, live: TheSession) -> None:
    await live.undo(scope.path)


@router.post("/sessions/{session_id}/dismiss", status_code=204)
async def dismiss_plan(live: TheSession) -> None:
    async with live.recording() as session:
        await session.dismiss_plan()


@router.put("/sessions/{session_id}/permission", status_code=204)
async def set_permission(tier: Tier, live: TheSession) -> None:
    async with live.recording() as session:
        await session.set_permission(tier.permission)


@router.post("/sessions/{session_id}/close", status_code=204)
async def close_session(live: TheSession) -> None:
    """Stops it, cancels its plan and its grants, and disconnects. The record stays."""
    async with live.recording() as session:
        await session.cancel()
    await live.close()


@router.delete("/sessions/{session_id}", status_code=204)
async def forget_session(live: TheSession, server: TheServer) -> None:
    if live.busy:
        raise UsageError("run.already_running")
    server.surefoot.forget(live.id)
    server.sessions.pop(live.id, None)
    await live.close()


@router.get("/sessions/{session_id}/report")
async def read_report(live: TheSession, server: TheServer, words: TheWords) -> Report:
    whole = server.surefoot.look(live.id)
    return Report(markdown=report([worded(event, words) for event in whole.events], whole.state, words))
