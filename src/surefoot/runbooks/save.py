"""From a finished session to a runbook, keeping only the changes that succeeded and still stand."""

import io
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.scalarstring import DoubleQuotedScalarString, LiteralScalarString

from surefoot.core import events as ev
from surefoot.core import fold
from surefoot.core.actions import ABSENT, Action, EditAction, FileEdit, RunAction, WriteAction
from surefoot.core.events import CallStatus
from surefoot.core.plan import CheckKind, Evidence, PlanState, Step, StepState, When
from surefoot.core.state import SessionState
from surefoot.core.text import clip, one_line
from surefoot.core.values import Phrase, UsageError, phrase
from surefoot.policy.secrets.redaction import Redactor
from surefoot.runbooks.replay import WORD_CHARACTERS
from surefoot.runbooks.schema import Runbook, RunbookStep, file_of
from surefoot.runbooks.secret_variables import without_secrets
from surefoot.store.store import Store
from surefoot.tools.editing import as_text


@dataclass
class _Done:
    """What really ran for one step."""

    step: Step
    calls: list[ev.CallStarted] = field(default_factory=list)
    abandoned: bool = False
    """It failed, and the user went on without it."""


def runbook_from(
    store: Store, session: str, redactor: Redactor, plan: int | None = None
) -> tuple[Runbook, list[Phrase]]:
    """The runbook, and what its reviewer should know."""
    state, done = _replay(store.events(session))
    last = state.plan
    ended_well = (
        last is None or last.dismissed or (last.state is PlanState.DONE and all(s.is_closed for s in last.steps))
    )
    if state.run or not ended_well:
        raise UsageError("fleet.session_unfinished", id=session)
    steps: list[RunbookStep] = []
    notes: list[Phrase] = []
    changed = False
    for each in done:
        calls = [call for call in each.calls if _stands(state, call)]
        step, changes = each.step, any(call.change for call in calls)
        if each.abandoned:
            notes += [phrase("fleet.failed_step_left_out", title=redactor.redact(step.title))] if changes else []
            continue
        notes += [phrase("fleet.not_saved", tool=call.call.name) for call in calls if call.action is None]
        actions = [_action(state, call, lambda d: store.backup(session, d)) for call in calls if call.action]
        if was_undone := len(calls) < len(each.calls):
            notes.append(phrase("fleet.undone_left_out", title=redactor.redact(step.title)))
        check = step.usable_check if step.state is StepState.DONE and not was_undone else None
        if not (actions or (check and step.check_kind is CheckKind.READ)):
            continue
        when = _when(step if check else None, actions, changes=changes, after_change=changed)
        steps.append(RunbookStep(title=step.title, when=when, check=check, actions=tuple(actions)))
        if when is When.ALWAYS and any(call.change and isinstance(call.action, RunAction) for call in calls):
            notes.append(phrase("fleet.runs_every_time", number=len(steps), title=redactor.redact(step.title)))
        if changes and step.state is StepState.FAILED:
            notes.append(phrase("fleet.failed_step_kept", number=len(steps), title=redactor.redact(step.title)))
        changed |= changes
    if not changed:
        raise UsageError("fleet.nothing_to_save", id=session)
    variables = dict.fromkeys(state.info.secret_names) | state.info.variables
    goal = one_line(last.goal if last and not last.dismissed else state.title) or steps[0].title
    runbook = without_secrets(
        Runbook.model_construct(surefoot=1, goal=goal, vars=variables, steps=tuple(steps)), redactor
    )
    return runbook, notes + [phrase("fleet.saved_secret", name=n) for n, value in runbook.vars.items() if value is None]


def _when(checked: Step | None, actions: Sequence[Action], *, changes: bool, after_change: bool) -> When:
    if checked and checked.evidence is Evidence.VERIFIED and checked.check_passed:
        return When.NEEDED
    if not changes:
        return When.CHANGED if actions and after_change else When.ALWAYS
    # Commands beside a file action, such as a reload, are there for that file's sake.
    mixed = len({file_of(action) is None for action in actions}) == 2
    return When.CHANGED if after_change or mixed else When.ALWAYS


def _replay(events: Sequence[ev.StoredEvent]) -> tuple[SessionState, list[_Done]]:
    state = fold.fold(events[:1])
    done: list[_Done] = []
    latest: dict[tuple[str, int], _Done] = {}
    calls: list[ev.CallStarted] = []

    def close(step: Step) -> _Done:
        done.append(_Done(step, calls[:]))
        calls.clear()
        return done[-1]

    for event in events[1:]:
        started = state.running.get(event.call.id) if isinstance(event, ev.CallEnded) else None
        if calls and isinstance(event, ev.PlanProposed | ev.PlanMoved):  # Their step was replaced, or left open.
            index = calls[0].step
            close(state.the_plan().steps[index] if index is not None else Step(title=_title(calls[0])))
        had_failed = isinstance(event, ev.StepMoved) and state.the_plan().steps[event.index].state is StepState.FAILED
        fold.apply(state, event)
        if started and isinstance(event, ev.CallEnded) and event.status is CallStatus.OK:
            # A planned read, such as `nginx -t`, guards what follows it.
            if started.call.origin == "plan" or (started.change and started.call.origin == "model"):
                calls.append(started)
                if state.live_plan is None:
                    close(Step(title=_title(started)))
        elif isinstance(event, ev.StepMoved) and event.state in (StepState.DONE, StepState.SKIPPED):
            latest[state.the_plan().id, event.index] = close(state.the_plan().steps[event.index])
            done[-1].abandoned = had_failed and event.state is StepState.SKIPPED
        elif isinstance(event, ev.Checked) and (each := latest.get((state.the_plan().id, event.index))):
            each.step = state.the_plan().steps[event.index]
    return state, done


def _title(started: ev.CallStarted) -> str:
    if isinstance(started.action, RunAction):
        return clip(one_line(started.action.run), 50)
    file = started.action and file_of(started.action)
    return file.path if file else started.call.name


def _stands(state: SessionState, started: ev.CallStarted) -> bool:
    change = state.file_changes.get(started.call.id)
    return change is None or change.state == "written"


def _action(state: SessionState, started: ev.CallStarted, backup: Callable[[str], bytes]) -> Action:
    action = started.action
    assert action
    if isinstance(action, RunAction):
        return action
    before = state.file_changes[started.call.id].event.before
    if isinstance(action, WriteAction):
        return WriteAction(write=action.write.model_copy(update={"expect": before}))
    return EditAction(edit=_whole_words(action.edit, "" if before == ABSENT else as_text(backup(before))))


def _whole_words(edit: FileEdit, text: str) -> FileEdit:
    """A runbook's edit never matches inside a word, so one that did is widened."""
    start = text.find(edit.old_text)
    if start < 0:
        return edit
    end = start + len(edit.old_text)
    head = re.split(f"[^{WORD_CHARACTERS}]", text[max(0, start - 200) : start + 1])[-1][:-1]
    tail = re.split(f"[^{WORD_CHARACTERS}]", text[end - 1 : end + 200])[0][1:]
    return edit.model_copy(update={"old_text": head + edit.old_text + tail, "new_text": head + edit.new_text + tail})


def as_yaml(runbook: Runbook) -> str:
    """Text of several lines is written as a block, so that a change to it reviews as a diff."""

    def styled(value: Any, key: str = "") -> Any:
        if isinstance(value, dict):
            return {name: styled(item, name) for name, item in value.items()}
        if isinstance(value, list):
            return [styled(item) for item in value]
        if not isinstance(value, str):
            return int(value) if isinstance(value, float) and value.is_integer() else value
        printable = value.replace("\n", "").replace("\t", "").isprintable()
        if printable and "\n" in value.strip("\n") and value[0] not in " \t\n" and not value.endswith("\n\n"):
            return LiteralScalarString(value)
        return DoubleQuotedScalarString(value) if "\n" in value or not printable else value

    yaml, text = YAML(), io.StringIO()
    yaml.indent(mapping=2, sequence=4, offset=2)
    yaml.width = 1 << 20
    yaml.dump(styled(runbook.model_dump(mode="json", exclude_defaults=True)), text)
    return text.getvalue()
