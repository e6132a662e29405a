"""A rollout as a Markdown change record, for a ticket."""

import re
from collections.abc import Iterable, Sequence

from surefoot.core.events import StoredEvent
from surefoot.core.state import SessionState
from surefoot.fleet.record import Record
from surefoot.views.report import fenced, inline, report, table, timestamp
from surefoot.views.rollout import grid, review
from surefoot.views.words import Words

_HEADING_OR_BLOCK = re.compile(r"^(`{3,}).*?^\1$|^#", re.MULTILINE | re.DOTALL)


def rollout_report(record: Record, sessions: Iterable[tuple[Sequence[StoredEvent], SessionState]], words: Words) -> str:
    view, reviewed, description = grid(record, words), review(record, words), record.description
    facts = [
        (words("report.status"), view.badge),
        *([(words("report.verdict"), " ".join((view.verdict.title, *view.verdict.reasons)))] if view.verdict else []),
        (words("fleet.hosts"), view.summary),
        (words("fleet.runbook"), description.job.file),
        (words("report.started"), timestamp(description.created)),
        *(
            (words("fleet.approved"), words("fleet.approval", who=each.by, when=timestamp(each.at), hosts=each.hosts))
            for each in description.approvals
        ),
        *(
            (words("fleet.undo_ordered"), words("fleet.approval", who=by.by, when=timestamp(by.at), hosts=by.hosts))
            for by in description.undos
        ),
        (words("fleet.batches"), reviewed.pace),
        *((words("fleet.setting"), setting) for setting in reviewed.settings),
    ]
    blocks = [
        f"# {words('report.title', title=inline(description.job.runbook.goal))}",
        table((words("fleet.rollout"), record.id), facts),
        words("report.how_to_undo", id=record.id) if view.can_undo else "",
        f"## {words('fleet.runbook')}",
    ]
    blocks += [words("report.proof"), fenced(reviewed.proof, "sh")] if reviewed.proof else []
    for step in reviewed.steps:
        blocks.append(f"**{step.number}. {inline(step.title)}** ({'; '.join((step.when, *map(inline, step.marks)))})")
        blocks += [fenced(a.subject, "sh") if a.diff is None else fenced(a.diff, "diff") for a in step.actions]
        blocks += [words("fleet.check"), fenced(step.check, "sh")] if step.check else []
    labels = {mark.cell: f"{mark.mark} {mark.label}" for mark in view.marks}
    numbers = [str(step.number) for step in reviewed.steps]
    heading = (words("report.host"), words("report.status"), *numbers, words("report.session"), words("fleet.note"))
    rows = ((row.name, row.label, *(labels[c] for c in row.cells), row.session or "", row.message) for row in view.rows)
    blocks += [f"## {words('fleet.hosts')}", table(heading, rows), words("report.evidence_key")]
    blocks.append(words("fleet.records_on_workers") if description.temporal else "")
    for row in (row for row in view.rows if row.output and description.check):
        blocks += [f"## {inline(row.name)}", fenced(row.output, "diff")]
    for events, state in sessions:
        if state.ledger or state.run:
            text = report(events, state, words).partition("\n")[2].strip()
            blocks += [f"## {inline(state.info.host)}", _HEADING_OR_BLOCK.sub(lambda m: m[0] if m[1] else "##", text)]
    return "\n\n".join(filter(None, blocks)) + "\n"
