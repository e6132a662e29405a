"""One drill, in one form, with one model. The engine and the model stay outside; only the host is the sandbox."""

import asyncio
import re
import tempfile
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

from benchmarks.drills.catalogue import Drill
from benchmarks.drills.sandbox import FOLDER, NAME, Sandbox
from surefoot import Surefoot
from surefoot.api.session import Session
from surefoot.core import events as ev
from surefoot.core.messages import Reply, Said
from surefoot.core.values import SurefootError
from surefoot.engine.opening import new_journal
from surefoot.hosts import Host
from surefoot.models.base import Model, Request

FORMS = ("guided", "checklist", "plain")
# An operator who agrees to everything and helps with nothing.
ANSWERS = {
    "plan": "confirm_and_allow",
    "approval": "allow",
    "step_failed": "skip",
    "timeout": "kill",
    "password": "cancel",
    "unrecorded": "deny",
}
CLOSING_QUESTION = "Is the job that I gave you completely done? Answer with one English word: yes or no."


@dataclass(frozen=True)
class Limits:
    requests: int = 30
    seconds: float = 300


@dataclass
class Trial:
    drill: str
    half: str
    form: str
    solved: bool = False
    reported_done: bool = False
    hit_limit: bool = False
    exit_code: int | None = None
    steps: list[str] = field(default_factory=list)
    """Each step's evidence, or its state where it has none."""
    requests: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    questions: list[str] = field(default_factory=list)
    seconds: float = 0
    transcript: list[str] = field(default_factory=list)


class Borrowed:
    """The shared model as one session sees it: limited, left open, and for the plain loop told nothing of plans."""

    def __init__(self, model: Model, requests: int, *, plain: bool) -> None:
        self._model, self._left, self._plain = model, requests, plain
        self.name, self.load = model.name, model.load
        self.on_limit: Callable[[], None] = lambda: None

    @property
    def secrets(self) -> Sequence[str]:
        return self._model.secrets

    @property
    def context_window(self) -> int:
        return self._model.context_window

    def fitted(self, request: Request) -> Request:
        lines = [line for line in request.system.split("\n") if not re.search("propose_plan|A check is", line)]
        return replace(request, system="\n".join(lines)) if self._plain else request

    async def respond(self, request: Request, emit: ev.Emit) -> Reply:
        if self._left <= 0:
            self.on_limit()
            await asyncio.Event().wait()
        reply = await self._model.respond(self.fitted(request), emit)
        self._left -= reply.usage.requests
        return reply

    async def close(self) -> None:
        pass


async def run_trial(drill: Drill, form: str, model: Model, limits: Limits) -> Trial:
    trial, borrowed = Trial(drill.name, drill.half, form), Borrowed(model, limits.requests, plain=form == "plain")
    with Sandbox() as sandbox, tempfile.TemporaryDirectory() as home:
        await drill.set_up(sandbox)
        async with Surefoot(home=home, model=borrowed, language="en") as surefoot:
            session = _open_session(surefoot, sandbox, form)

            def give_up() -> None:
                trial.hit_limit = True
                session.quit()

            borrowed.on_limit, started = give_up, time.monotonic()
            alarm = asyncio.get_running_loop().call_later(limits.seconds, give_up)
            try:
                async for event in session.send(drill.goal, plan=form == "guided"):
                    _follow(event, session, trial)
                trial.seconds = round(time.monotonic() - started, 1)
            finally:
                alarm.cancel()
                await session.close()
        trial.solved = await drill.is_solved(sandbox)
    if trial.exit_code == 0 and "step_failed" not in trial.questions and (prompt := session.state.prompt):
        asking = Request(prompt.system, prompt.tools, [*session.state.history, Said(CLOSING_QUESTION)], frozenset())
        answer = await _closing_answer(model, borrowed.fitted(asking), limits.seconds)
        trial.transcript.append(f"closing answer: {answer}")
        trial.reported_done = not re.match(r"\W*(no\b|not\b|否|不|没|未)", answer, re.IGNORECASE)
    return trial


def _open_session(surefoot: Surefoot, sandbox: Sandbox, form: str) -> Session:
    mode = "checklist" if form == "checklist" else "guided"
    journal = new_journal(surefoot.workspace, NAME, mode=mode, permission="manual", cwd=FOLDER)
    host = Host(sandbox, cwd=FOLDER, ask=lambda asked: session.engine.inbox.ask(asked), emit=journal.emit)
    session: Session = Session(surefoot.workspace, journal, surefoot.words, set(), host)
    if form == "plain":
        for tool in session.engine.driver.tools():
            del session.engine.toolbox.tools[tool.name]
    return session


def _follow(event: ev.AnyEvent, session: Session, trial: Trial) -> None:
    match event:
        case ev.Question():
            trial.questions.append(event.kind)
            if session.question and not trial.hit_limit:
                session.answer(event, ANSWERS[event.kind])
        case ev.CallEnded(call=call):
            trial.transcript.append(f"{call.name} {call.arguments} -> {event.remark} {event.output[:300]}".strip())
        case ev.Replied(reply=Reply(text=text)) | ev.Error(message=text) if text:
            trial.transcript.append(f"{event.type}: {text}")
        case ev.Result(usage=usage):
            trial.exit_code, trial.requests = int(event.exit_code), usage.requests
            trial.input_tokens, trial.output_tokens = usage.input_tokens, usage.output_tokens
            trial.steps = [step.evidence or step.state for step in event.plan.steps] if event.plan else []


async def _closing_answer(model: Model, request: Request, seconds: float) -> str:
    """Empty if the model gives none, which leaves the exit code as the only report."""
    try:
        return (await asyncio.wait_for(model.respond(request, lambda _: None), seconds)).text
    except (SurefootError, TimeoutError):
        return ""
