"""The action `run`: a shell command."""

import asyncio
from contextlib import suppress
from dataclasses import replace

from pydantic import Field

from surefoot.actions.base import CONTENT_LIMIT, UNKNOWN, ActionKind, Context, Halt, Operation, Outcome, Petition
from surefoot.actions.imaging import image_request, mark, survey
from surefoot.actions.output import MODEL_LIMIT, OutputSink
from surefoot.actions.process import outcome_of
from surefoot.actions.reboots import see_through
from surefoot.actions.variables import environment
from surefoot.core.actions import Action, Strict
from surefoot.core.events import Authority, CallStatus, FileRead, Output, Progress
from surefoot.core.messages import Call
from surefoot.core.plan import Preview
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change
from surefoot.core.undo import GapKind
from surefoot.core.values import SurefootError, phrase
from surefoot.hosts.base import ShellCommand
from surefoot.policy.gate import Decision, RunCommand
from surefoot.policy.secrets.redaction import has_placeholder
from surefoot.policy.shell import analyse
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.shell.touches import Touch


class RunAction(Action):
    run: str = Field(min_length=1)
    timeout: float | None = Field(None, gt=0)
    undo: str | None = Field(None, min_length=1)

    is_shell = True

    @property
    def subject(self) -> str:
        return self.run

    @property
    def own_undo(self) -> str | None:
        return self.undo


class CommandArguments(Strict):
    command: str = Field(min_length=1, max_length=CONTENT_LIMIT, pattern=r"^[^\x00]*$")
    reason: str | None = None
    timeout: float | None = Field(None, gt=0, description="Seconds, default 120")
    undo: str | None = Field(None, min_length=1, max_length=CONTENT_LIMIT)


class ProposeCommand(ActionKind[CommandArguments, RunAction]):
    name = "propose_command"
    description = "Run a shell command on the host. No terminal, stdin closed."
    arguments = CommandArguments
    shape = RunAction

    def arguments_of(self, action: RunAction) -> CommandArguments:
        return CommandArguments.model_construct(command=action.run, timeout=action.timeout, undo=action.undo)

    def intent(self, arguments: CommandArguments) -> RunCommand:
        return RunCommand(arguments.command)

    async def prepare(self, context: Context, call: Call, arguments: CommandArguments) -> Operation:
        action = RunAction(run=arguments.command, timeout=arguments.timeout, undo=arguments.undo)
        petition = petition_for(action, arguments.reason)
        verdict, image = context.gate.judge(petition.intent), None
        if verdict.change and verdict.decision is not Decision.REFUSE and call.origin != "undo":
            request = image_request(context, call.id, action.run)
            image = request if context.images and request.footprint.is_imaged else None
            petition = replace(await _with_way_back(context, petition, action), imaged=image is not None)
        command = ShellCommand(
            arguments.command,
            strict=call.origin in ("plan", "undo"),
            check=call.origin == "check",
            sudo=verdict.sudo,
            env=environment(context, arguments.command),
            job=job_name(context, call) if verdict.change else None,
            image=image,
        )

        async def perform() -> Outcome:
            sink = OutputSink(context.redactor, lambda text: context.journal.emit(Output(call_id=call.id, text=text)))
            try:
                outcome = await see_through(context, call, command, sink, arguments.timeout)
            except asyncio.CancelledError:
                stopped = phrase("tool.stopped_and_killed")
                operation.so_far = Outcome(CallStatus.CANCELLED, sink.finish(), phrase=stopped)
                raise
            # A daemon held its output, or a reboot cut it off.
            if image and not context.journal.state.ledger.by_call[call.id].image:
                with suppress(SurefootError):
                    image.deliver(await context.host.images.seal(image, late=False))
            if call.origin == "model" and sink.digest and (opened := analyse(command.text).opened):
                context.journal.emit(FileRead(path=opened[0].pattern, digest=sink.digest))  # As `cat` shows one.
            return outcome

        operation = Operation(perform, petition)
        return operation

    async def preview(self, context: Context, action: RunAction) -> Preview | None:
        is_change = context.gate.judge(RunCommand(action.run)).change
        return Preview(gaps=gaps) if is_change and (gaps := await survey(context, action.run)) else None

    async def recover(self, context: Context, change: Change) -> Outcome:
        context.emit(Progress(phrase=phrase("tool.recovering")))
        record = await context.host.recover(job_name(context, change.started.call))
        sink = OutputSink(context.redactor)
        # A long tail starts in mid-line, perhaps in a secret whose name was cut off.
        sink.feed(record.tail.partition(b"\n")[2] if len(record.tail) > MODEL_LIMIT else record.tail)
        if record.exit_code is None:
            return Outcome(UNKNOWN.status, sink.finish(), phrase=UNKNOWN.phrase)
        return outcome_of(record.exit_code, sink.finish(), phrase("tool.finished_while_away"))


def petition_for(action: RunAction, purpose: str | None = None) -> Petition:
    refuse_placeholders(f"{action.run}\n{action.undo}")
    return Petition(RunCommand(action.run), {"command": action.run, "purpose": purpose, "undo": action.undo}, action)


async def _with_way_back(context: Context, petition: Petition, action: RunAction) -> Petition:
    """An approval shows the mark. A planned deletion asks again if the host can no longer keep the draft's promise."""
    state = context.journal.state
    authority = context.gate.authority(petition, state.current_step)
    if authority is None:
        gaps, surprise = await survey(context, action.run), None
    elif (
        authority is Authority.PLAN and not state.runbook and not action.undo and _deletes_after_changes(state, action)
    ):
        drafted = state.the_plan().gaps_of(action, context.place.name)
        gaps = await survey(context, action.run, approved=True)
        known = {old.path for old in drafted if old.is_total or old.kind is GapKind.UNSEEN}
        news = [gap for gap in gaps if gap.is_total and gap.path not in known]
        surprise = phrase("undo.no_longer_reversible") if news else None
    else:
        return petition
    shown = {**petition.shown, "way_back": mark(context, action.run, gaps, action.undo)}
    return replace(petition, shown=shown, surprise=surprise)


def _deletes_after_changes(state: SessionState, action: RunAction) -> bool:
    deletes = any(each.touch is Touch.REMOVE for each in footprint(action.run, state.info.variables).targets)
    return deletes and bool(state.ledger.of_plan(state.the_plan().id))


def refuse_placeholders(text: str) -> None:
    if has_placeholder(text):
        raise Halt(CallStatus.REFUSED, phrase("tool.placeholder_in_command"))


def job_name(context: Context, call: Call) -> str:
    return f"{context.journal.state.info.id}-{call.id}"
