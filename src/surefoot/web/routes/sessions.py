"""The API for sessions. An action returns once it is under way, and the events socket shows what follows."""

import base64
from collections.abc import AsyncGenerator

from fastapi import APIRouter, WebSocket

from surefoot.api.client import SessionEntry, Surefoot
from surefoot.api.drafts import as_proof, check_kind
from surefoot.core.messages import Attachment
from surefoot.core.plan import Mode
from surefoot.core.settings import Permission
from surefoot.core.values import UsageError, Value
from surefoot.views.overview import Overview, Place, overview
from surefoot.views.panel import check_note
from surefoot.views.replies import Replies
from surefoot.views.text import visible
from surefoot.web.live.session import RUNS_PER_PAGE, conversation
from surefoot.web.live.session_feed import Frame, SessionFeed
from surefoot.web.routes.common import (
    Body,
    GivenAnswer,
    Report,
    TheServer,
    TheSession,
    TheWords,
    Upload,
    send_frames,
)
from surefoot.web.wording import explain

router = APIRouter()
MOST_LISTED = 500


class NewSession(Place, Body):
    mode: Mode | None = None
    permission: Permission | None = None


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


class TypedCheck(Body):
    command: str
    is_proof: bool = False


class CheckMark(Value):
    note: str
    """Empty for a read that can fail."""


class Accepted(Value):
    name: str
    """With any hidden characters spelt out."""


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
    events, earlier = conversation(server.surefoot.look(live.id, runs=RUNS_PER_PAGE, before=max(before, 2)))
    replies = Replies(words, events)
    return Frame(earlier=earlier, groups=tuple(replies.groups), items=tuple(replies.items.values()))


@router.websocket("/sessions/{session_id}/events")
async def watch_session(socket: WebSocket, session_id: str, server: TheServer, words: TheWords) -> None:
    async def frames() -> AsyncGenerator[Frame, None]:
        live = server.session(session_id)
        live.refresh()
        live.watchers.add(feed := SessionFeed(live, words))
        try:
            while True:
                yield await feed.next_frame()
        finally:
            live.watchers.discard(feed)

    await send_frames(socket, frames(), lambda why: Frame(reset=True, error=explain(why, words)))


@router.post("/attachments")
async def check_attachment(upload: Upload) -> Accepted:
    """Says at once whether a file can go with a message. It keeps nothing."""
    return Accepted(name=Surefoot.attachment(visible(upload.name), upload.data).name)


@router.post("/sessions/{session_id}/messages", status_code=204)
async def send_message(message: NewMessage, live: TheSession) -> None:
    files = [Surefoot.attachment(upload.name, upload.data) for upload in message.attachments]
    await live.send(message.text, files, plan=message.plan, replace=None)


@router.put("/sessions/{session_id}/messages/{group}", status_code=204)
async def replace_message(group: int, replacement: Replacement, live: TheSession) -> None:
    """Edits or regenerates: the conversation starts over from this message, with its attachments."""
    old = live.message_at(max(group, 0))
    text = old.text if replacement.text is None else replacement.text
    await live.send(text, old.attachments, plan=old.force_plan, replace=group)


@router.post("/sessions/{session_id}/answers", status_code=204)
async def answer_question(answer: GivenAnswer, live: TheSession) -> None:
    await live.answer(answer)


@router.post("/sessions/{session_id}/checks")
async def mark_check(typed: TypedCheck, live: TheSession, words: TheWords) -> CheckMark:
    """What a draft says about a check or a proof that the user has typed. It runs nothing."""
    variables = live.state.info.variables
    if not typed.is_proof:
        return CheckMark(note=check_note(check_kind(typed.command.strip(), variables), words))
    try:
        as_proof(typed.command, variables)
    except UsageError as error:
        return CheckMark(note=explain(error.phrase, words))
    return CheckMark(note="")


@router.post("/sessions/{session_id}/stop")
async def stop_run(live: TheSession) -> NewMessage | None:
    """Stopping a forced proposal gives its message back."""
    start = live.being_planned
    live.stop()
    files = tuple(map(_as_upload, start.attachments)) if start else ()
    return NewMessage(text=start.text, attachments=files, plan=True) if start else None


@router.post("/sessions/{session_id}/resume", status_code=204)
async def resume_run(live: TheSession) -> None:
    await live.start(lambda session: session.resume())


@router.post("/sessions/{session_id}/undo", status_code=204)
async def undo_changes(scope: UndoScope, live: TheSession) -> None:
    await live.start(lambda session: session.undo(path=scope.path))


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
    live.require_idle()
    server.surefoot.forget(live.id)
    server.sessions.pop(live.id, None)
    await live.close()


@router.get("/sessions/{session_id}/report")
async def read_report(live: TheSession, server: TheServer, words: TheWords) -> Report:
    return Report(markdown=server.surefoot.report(live.id, words))
