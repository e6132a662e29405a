"""How runs, the conversation, questions and permissions change the state."""

from surefoot.core import events as ev
from surefoot.core.events import CallStatus, Phase
from surefoot.core.messages import Said, Turn, Usage, said_by_user
from surefoot.core.plan import Break, RunVerdict, StepState
from surefoot.core.questions import QuestionKind
from surefoot.core.state import LoopState, Run, SessionState
from surefoot.core.state.ledger import ChangeState
from surefoot.core.state.plan_rules import drop_summary, update_plan
from surefoot.core.state.rules import rule, stir
from surefoot.core.state.spread import Spread
from surefoot.core.text import clip, one_line

# Runs and the conversation


@rule
def _run_started(state: SessionState, event: ev.RunStarted) -> None:
    state.run = Run(event, active_since=event.at)
    stir(state)
    carries_over = event.continued and state.loop.phase not in (Phase.STEP, Phase.REPLANNING)
    state.loop = LoopState(state.loop.phase if carries_over else Phase.CHAT)
    state.title = state.title or clip(one_line(event.text or " ".join(a.name for a in event.attachments)), 80)
    if state.live_plan and state.live_plan.cause:
        state.plan = state.live_plan.model_copy(update={"cause": None, "dismissed": False})
    if not event.continued:
        state.runs.append(event)
        state.transcript.append(said_by_user(event.text, event.attachments, event.seq))


@rule
def _run_paused(state: SessionState, event: ev.RunPaused) -> None:
    run = state.the_run()
    run.earlier_seconds, run.active_since = run.elapsed(event.at), None


@rule
def _run_resumed(state: SessionState, event: ev.RunResumed) -> None:
    state.the_run().active_since = event.at
    stir(state)
    state.questions.clear()  # Those that still apply are asked again, under the same ids.


@rule
def _run_ended(state: SessionState, event: ev.RunEnded) -> None:
    run, state.run, state.last_end = state.the_run(), None, event
    for host, watched in run.hosts.items():
        if watched.baseline:
            is_harmed = any(each.host == host for each in run.harm) and event.verdict is RunVerdict.FAILED
            state.hosts[host].open_baseline = None if run.examined and not is_harmed else watched.baseline
    state.questions.clear()


@rule
def _prompt_fixed(state: SessionState, event: ev.PromptFixed) -> None:
    state.prompt = event


@rule
def _phase_entered(state: SessionState, event: ev.PhaseEntered) -> None:
    state.loop = LoopState(event.phase)


@rule
def _told(state: SessionState, event: ev.Told) -> None:
    state.transcript.append(Said(event.text, seq=event.seq))
    state.loop.told[event.kind] += 1
    if event.kind == "results":
        state.unreported.clear()
    if event.kind == "cycle":
        state.loop.streaks.warning = None


@rule
def _replied(state: SessionState, event: ev.Replied) -> None:
    turn = Turn(event.reply, seq=event.seq)
    state.transcript.append(turn)
    for call in event.reply.calls:
        parts = [part for part in event.parts if call.id in (part.id, part.part_of)]
        state.open_calls.update({each.id: (each, turn) for each in parts or [call]})
        if len(parts) > 1:
            state.spreads[call.id] = Spread(parts)
    state.loop.rounds += bool(event.reply.calls)
    state.loop.round_broken = False
    state.the_run().text = event.reply.text
    drop_summary(state)
    _spend(state, event.reply.usage)


@rule
def _compacted(state: SessionState, event: ev.Compacted) -> None:
    kept = state.transcript[len(state.transcript) - event.keep :]
    state.history_start = len(state.transcript)
    state.transcript.append(Said(event.text, seq=event.seq, restarts_history=True))
    state.transcript += [Said(said.text, said.images, event.seq) for said in kept if isinstance(said, Said)]
    state.compaction_summary = event.summary
    state.seen.clear()  # A summary does not hold the files.
    _spend(state, event.usage)


@rule
def _rewound(state: SessionState, event: ev.Rewound) -> None:
    state.transcript = [message for message in state.transcript if message.seq < event.to]
    state.runs = [run for run in state.runs if run.seq < event.to]
    state.seen = {digest: seq for digest, seq in state.seen.items() if seq < event.to}
    starts = (i for i, m in enumerate(state.transcript) if isinstance(m, Said) and m.restarts_history)
    history_start = max(starts, default=0)
    if history_start != state.history_start:
        state.history_start, state.compaction_summary = history_start, None
    state.unreported.clear()


def _spend(state: SessionState, usage: Usage) -> None:
    state.usage += usage
    state.the_run().usage += usage


@rule
def _nudged(state: SessionState, event: ev.Nudged) -> None:
    state.the_run().nudges = event.attempt
    if event.exhausted:
        update_plan(state, cause=Break.NUDGES_EXHAUSTED)


@rule
def _secret_named(state: SessionState, event: ev.SecretNamed) -> None:
    state.secrets[event.name] = event


@rule
def _remembered(state: SessionState, event: ev.Remembered) -> None:
    state.facts.append(event.fact)


# Questions and permissions


@rule
def _asked(state: SessionState, event: ev.Question) -> None:
    if event.id not in state.questions and (state.run is None or state.run.paused):
        state.errand_questions.add(event.id)
    state.questions[event.id] = event
    stir(state)


@rule
def _answered(state: SessionState, event: ev.Answered) -> None:
    if event.note:
        drop_summary(state)
    if event.kind is QuestionKind.APPROVAL and event.choice != "deny" and event.id in state.questions:
        asked = state.questions[event.id]
        state.approved.update((host, *asked.subject) for host in asked.hosts or ("",))
    if (
        event.kind is QuestionKind.STEP_FAILED
        and event.choice == "skip"
        and state.the_plan().first(StepState.FAILED) is None
    ):
        update_plan(state, accepted=True)
    if event.kind is QuestionKind.STEP_FAILED and event.choice == "it_ran" and (cut := state.attempt.last_started):
        attempt, id = state.attempt, cut.call.id
        attempt.ended[id] = ev.CallEnded(call=cut.call, status=CallStatus.OK)
        attempt.last_change, attempt.worked, attempt.goes_on = CallStatus.OK, True, True
        state.ledger.by_call[id].state = ChangeState.MADE
    _settle_question(state, event.id)


@rule
def _withdrawn(state: SessionState, event: ev.QuestionWithdrawn) -> None:
    _settle_question(state, event.id)


def _settle_question(state: SessionState, question_id: str) -> None:
    state.errand_questions.discard(question_id)
    if question := state.questions.pop(question_id, None):
        state.questions_settled[question.kind] += 1


@rule
def _located(state: SessionState, event: ev.Located) -> None:
    state.hosts[event.host].machine = event.machine


@rule
def _permission_changed(state: SessionState, event: ev.PermissionChanged) -> None:
    state.permission = event.permission


@rule
def _granted(state: SessionState, event: ev.Granted) -> None:
    if event.key is not None:
        state.hosts[event.host].grants |= {event.key}
    for host in state.hosts.values() if event.key is None else ():
        host.grants = frozenset()
