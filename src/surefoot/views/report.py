"""A session as a Markdown change record, for a ticket."""

import re
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from surefoot.core import events as ev
from surefoot.core.checks import CheckResult
from surefoot.core.hosts import brief
from surefoot.core.plan import Mode, Plan, StepState
from surefoot.core.questions import QuestionKind
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, ChangeState, by_path
from surefoot.core.text import ELLIPSIS, head_and_tail, one_line
from surefoot.core.undo import Reversibility
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.undo.course import way_back
from surefoot.views.panel import answer_label, panel, without_actions
from surefoot.views.text import call_subject, elapsed_text, usage_text, visible, visible_output
from surefoot.views.undo import undo_rows
from surefoot.views.worded import tally_text, undo_text, verdict_text
from surefoot.views.words import Words

_OUTPUT_BYTES = 2000
# Besides markup: what ticket systems turn into mentions, references, emoji or formulas.
_MARKUP = re.compile(r"[\\`*_\[\]<>|&~#!$@]|:(?=//)|(?<=www)\.")
_UNDO_NOTICES = ("tool.changed_since", "tool.not_undoable", "tool.survivors")


def inline(text: str) -> str:
    """Text that stays text on one line, also in a table's cell."""
    return _MARKUP.sub(r"\\\g<0>", one_line(visible_output(text)))


def fenced(text: str, language: str = "text") -> str:
    """The fence is longer than any run of backticks inside."""
    fence = "`" * max(3, max(map(len, re.findall("`+", text)), default=0) + 1)
    body = visible(text).removesuffix("\n")
    return f"{fence}{language}\n{body}\n{fence}"


def table(heading: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = (map(inline, heading), ["---"] * len(heading), *(map(inline, row) for row in rows))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def timestamp(moment: float) -> str:
    return datetime.fromtimestamp(moment, UTC).strftime("%Y-%m-%d %H:%M:%S UTC")


def report(snapshot_events: Sequence[ev.StoredEvent], state: SessionState, words: Words) -> str:
    """`snapshot_events` are a whole session's, worded, as `Surefoot.look` gives them."""
    record = _Record(snapshot_events, state, words)
    blocks = [f"# {words('report.title', title=inline(state.title))}", record.overview()]
    for plan in state.plans.values():
        blocks += [*record.plan(plan), *record.to_come(plan)]
    blocks += record.open_approval()
    blocks.append(f"## {words('report.timeline')}")
    for event in snapshot_events:
        blocks += record.entry(event)
    return "\n\n".join(filter(None, blocks)) + "\n"


def _whole_title(title: str, detail: str) -> str:
    """One that was too long for the panel is the first line of the detail."""
    first = detail.partition("\n")[0]
    return first if title.endswith(ELLIPSIS) and first.startswith(title[:-1]) else title


class _Record:
    def __init__(self, events: Sequence[ev.StoredEvent], state: SessionState, words: Words) -> None:
        self._events, self._state, self._words = events, state, words
        self._questions = {event.id: event for event in events if isinstance(event, ev.Question)}
        self._started = {event.call.id: event for event in events if isinstance(event, ev.CallStarted)}

    def overview(self) -> str:
        state, words, info = self._state, self._words, self._state.info
        seconds = sum(event.elapsed for event in self._events if isinstance(event, ev.RunEnded))
        people = dict.fromkeys(event.by for event in self._events if isinstance(event, ev.Answered))
        writes = by_path([change for change in state.ledger if change.reverse])
        files = {path: _file_state({change.state for change in changes}) for path, changes in writes.items()}
        facts = {
            "report.host": brief(host.name for host in info.hosts) or info.host,
            "report.folder": info.cwd,
            "report.status": words(f"cli.status_{state.status}"),
            "report.verdict": verdict_text(state.verdicts[-1], words) if state.verdicts and not state.run else "",
            "report.undo": undo_text(undo, words) if (undo := state.last_undo) else "",
            "report.mode": f"{info.mode} · {info.permission}",
            "report.started": timestamp(info.at),
            "report.last_event": timestamp(state.at),
            "report.elapsed": elapsed_text(seconds + (state.run.elapsed(state.at) if state.run else 0), words),
            "report.answered_by": ", ".join(people),
            "report.files": "; ".join(words(f"report.file_{how}", path=path) for path, how in files.items()),
            "report.commands": str(
                sum(not (change.reverse or _is_reversible(change, state)) for change in state.ledger)
            ),
            "report.reads": str(sum(not started.change for started in self._started.values())),
            "report.cost": words("report.usage", requests=state.usage.requests, usage=usage_text(state.usage, words)),
        }
        if info.agent:
            clients = dict.fromkeys(event.text for event in self._events if isinstance(event, ev.RunStarted))
            facts["report.cost"] = ", ".join(filter(None, clients))
        rows = [(words(code), value) for code, value in facts.items() if value]
        overview = table((words("report.session"), info.id), rows)
        if not state.undoable():
            return overview
        return f"{overview}\n\n{words('report.how_to_undo', id=inline(info.id))}"

    def plan(self, plan: Plan) -> list[str]:
        words, view = self._words, panel(plan, None, self._words)
        tried = tuple(step for step in self._state.replaced.get(plan.id, ()) if not step.is_open)
        proof = words.on(inline(brief(plan.proof_hosts)), words("report.proof"))
        dropped = panel(plan.model_copy(update={"steps": tried}), None, words).rows if tried else ()
        rows = [
            (
                number,
                words.on(row.hosts, _whole_title(row.title, row.detail)),
                f"{row.mark} {row.label}",
                row.check or "",
                "; ".join(filter(None, (row.check_note, *row.marks))),
                row.result,
            )
            for number, row in (
                *((str(r.number), r) for r in view.rows),
                *((words("report.replaced"), r) for r in dropped),
            )
        ]
        return [
            f"## {words('report.plan', badge=view.badge)}",
            words("report.goal", goal=inline(plan.goal)),
            inline(view.expected),
            f"{proof} {view.proof.label}\n\n{fenced(plan.proof or '', 'sh')}" if view.proof else "",
            table(words("report.step_heading").split(","), rows),
            words("report.tally", tally=inline(tally_text(plan.tally(), words))),
            words("report.conclusion", reason=inline(view.note)) if view.note else "",
            words("report.evidence_key") if any(step.evidence for step in plan.steps) else "",
        ]

    def to_come(self, plan: Plan) -> list[str]:
        """All that a draft, or the rest of a waiting plan, would run: enough for someone else to review it."""
        words, blocks = self._words, []
        rows = [row for row in panel(plan, None, words).rows if plan.is_live and row.state is StepState.PENDING]
        for row in rows if plan.mode is Mode.GUIDED else ():
            blocks += [
                f"#### {row.number}. {inline(words.on(row.hosts, row.title))}",
                fenced(row.detail) if row.detail else "",
            ]
            for action in row.actions:
                subject = "" if action.kind == "run" else f" {inline(action.subject)}"
                blocks.append(
                    f"**{inline(words.on(action.hosts, action.verb))}**{subject}"
                    + (action.note and f" ({inline(action.note)})")
                )
                blocks.append(fenced(action.diff or "", "diff") if subject else fenced(action.subject, "sh"))
                blocks += [f"**{inline(action.warning)}**"] if action.warning else []
                if way := action.way_back:
                    blocks.append(inline(" ".join((f"({way.label})", *way.stays))))
                    blocks += [f"**{words('undo.own_label')}**", fenced(way.undo, "sh")] if way.undo else []
            blocks += [] if row.actions else [without_actions(plan, words)]
            note = row.check_note and f" ({inline(row.check_note)})"
            blocks += [f"**{words('mcp.would_check')}**{note}", fenced(row.check, "sh")] if row.check else []
        return [f"### {words('mcp.would_run')}", *blocks] if blocks else []

    def open_approval(self) -> list[str]:
        asked = self._state.question
        if asked is None or asked.kind is not QuestionKind.APPROVAL or asked.id not in self._questions:
            return []
        asked = self._questions[asked.id]
        shown = ((asked.command, "sh"), (asked.path, "text"), (asked.diff, "diff"))
        heading = [f"## {self._words('mcp.awaits_approval')}", inline(asked.message)]
        return [*heading, *(fenced(text, language) for text, language in shown if text)]

    def entry(self, event: ev.StoredEvent) -> list[str]:
        """A line with the time, and the blocks under it. Nothing for an event that a ticket can do without."""

        def line(code: str, /, **values: str | int) -> str:
            text = self._words(code, **{key: inline(str(value)) for key, value in values.items()})
            return f"**{timestamp(event.at)}** {self._words.on(inline(self._host_of(event)), text)}"

        match event:
            case ev.RunStarted(continued=False):
                names = ", ".join(file.name for file in event.attachments)
                return [line("report.request_with" if names else "report.request", files=names), fenced(event.text)]
            case ev.PermissionChanged():
                return [line("report.permission", tier=event.permission)]
            case ev.Answered() if event.kind is not QuestionKind.PASSWORD and event.id in self._questions:
                asked = self._questions[event.id]
                label = answer_label(asked, event.choice, self._words)
                subject = asked.command if event.kind is not QuestionKind.STEP_FAILED else None
                return [
                    line("report.answered", who=event.by, choice=label, question=asked.message),
                    fenced(subject, "sh") if subject else "",
                    fenced(asked.diff, "diff") if asked.diff and event.choice == "deny" else "",
                    self._words("report.note", note=inline(event.note)) if event.note else "",
                ]
            case ev.StepMoved() if event.state is not StepState.PENDING:
                label = self._words(f"panel.step_{event.evidence or event.state}")
                code = "report.step_with_result" if event.result else "report.step"
                return [line(code, number=event.index + 1, title=event.title, label=label, result=event.result or "")]
            case ev.CallStarted(change=True):
                why = self._words(f"report.authority_{event.authority}")
                if event.call.origin == "undo" and not event.action:
                    return [line("report.undoing", path=call_subject(event.call), why=why)]
                if event.action and event.action.is_shell:
                    return [line("report.ran", why=why), fenced(event.action.subject, "sh")]
                if event.action is None:
                    return [line("report.called", tool=event.call.name, why=why), fenced(event.call.arguments, "json")]
                return [line("report.wrote", path=call_subject(event.call), why=why)]
            case ev.CallEnded(change=True):
                return self._outcome(event, line("report.not_run", tool=event.call.name, detail=event.message))
            case ev.FileChanging():
                return [fenced(event.diff, "diff")]
            case ev.UndoEnded():
                return [line("report.notice", message=event.message)]
            case ev.UndoPreview() if event.items:
                rows = (f"{row.mark} {row.text} {row.note}".strip() for row in undo_rows(event.items, self._words))
                return [self._words("undo.preview"), fenced("\n".join(rows))]
            case ev.FileSettled(state="undone" | "withdrawn"):
                return [line("report.undone", path=event.path)]
            case ev.Checked():
                verdict = self._result(event.result or (CheckResult.HOLDS if event.passed else CheckResult.FAILS))
                heading = line(f"report.check_{event.when}", number=event.index + 1, verdict=verdict)
                return [heading, fenced(f"$ {event.command}\n{_output(event.output)}", "console")]
            case ev.ProofChecked():
                heading = line(f"report.proof_{event.when}", verdict=self._result(event.result))
                return [heading, fenced(f"$ {event.command}\n{_output(event.output)}", "console")]
            case ev.Effects() | ev.Judged() if event.message:
                return [line(f"report.{event.type}_line", message=event.message)]
            case ev.Access() if event.message:
                return [line("report.notice", message=event.message)]
            case ev.CheckCorrected():
                code = "report.check_corrected" if event.check else "report.check_removed"
                return [line(code, number=event.index + 1), fenced(event.check, "sh") if event.check else ""]
            case ev.Error():
                return [line("report.error", message=event.message)]
            case ev.Notice() if event.phrase.code in _UNDO_NOTICES or event.phrase.code.startswith("verdict."):
                return [line("report.notice", message=event.message)]
            case ev.RunEnded() if event.text.strip():
                return [line("report.model_said"), fenced(visible_output(event.text))]
        return []

    def _host_of(self, event: ev.StoredEvent) -> str:
        """For an event whose own words do not say it."""
        match event:
            case ev.CallStarted() | ev.CallEnded():
                return event.call.host
            case ev.FileSettled() if event.call_id in self._started:
                return self._started[event.call_id].call.host
            case ev.StepMoved():
                return event.host
            case ev.Checked() | ev.ProofChecked():
                return brief(event.hosts)
        return ""

    def _result(self, result: CheckResult) -> str:
        codes = {CheckResult.HOLDS: "report.passed", CheckResult.FAILS: "report.did_not_pass"}
        return self._words(codes.get(result, "panel.proof_cannot_tell"))

    def _outcome(self, event: ev.CallEnded, not_run: str) -> list[str]:
        if event.call.id not in self._started:
            return [not_run, fenced(call_subject(event.call))] if event.status is ev.CallStatus.REFUSED else []
        parts = [self._words(f"cli.call_{event.status}"), inline(event.message)]
        if event.exit_code is not None:
            parts.insert(1, self._words("cli.exit_code", code=event.exit_code))
        return [
            self._words("report.outcome", outcome=" · ".join(filter(None, parts))),
            fenced(_output(event.output)) if event.output.strip() else "",
        ]


def _output(text: str) -> str:
    return head_and_tail(text.replace("\r\n", "\n"), _OUTPUT_BYTES)


def _is_reversible(change: Change, state: SessionState) -> bool:
    if not (change.action and change.has_way_back):
        return False
    traces, gaps = footprint(change.subject, state.info.variables), change.image.gaps if change.image else ()
    return way_back(traces, gaps, has_undo=change.action.own_undo is not None).mark is Reversibility.FULL


def _file_state(states: set[ChangeState]) -> str:
    return "written" if ChangeState.MADE in states else "announced" if ChangeState.UNKNOWN in states else "undone"
