"""A rollout as a grid of hosts by steps, and its runbook for review. The terminal and the page only draw them."""

import heapq
from collections import Counter, defaultdict
from typing import Literal

from surefoot.actions.write import WriteAction
from surefoot.core.actions import ABSENT, Action
from surefoot.core.events import LOCAL_HOST, Judged
from surefoot.core.hosts import brief
from surefoot.core.plan import CheckKind, RunVerdict, When
from surefoot.core.rollouts import Cell, HostProgress, HostStatus, RolloutStatus
from surefoot.core.text import split_lines
from surefoot.core.undo import Gap
from surefoot.core.values import Value, phrase
from surefoot.fleet.pacing import largest_batch
from surefoot.fleet.record import Record
from surefoot.policy.shell.footprint import footprint
from surefoot.runbooks.schema import HOST_NAME
from surefoot.views.panel import (
    STEP_MARKS,
    ActionView,
    Tone,
    VerdictView,
    action_view,
    check_note,
    step_marks,
    verdict_view,
)
from surefoot.views.text import visible, visible_output
from surefoot.views.timer import TimerView, timers
from surefoot.views.worded import progress_text, worded_host
from surefoot.views.words import Words

_MARKS: dict[Cell, tuple[str, Tone]] = {
    **{Cell(standing): look for standing, look in STEP_MARKS.items()},
    Cell.HOLDS: ("=", "grey"),
    Cell.EARLIER: ("↻", "grey"),
    Cell.SKIPPED: ("⊘", "grey"),
    Cell.UNCHECKED: ("?", "amber"),
    Cell.PASSED_OVER: ("⊘", "amber"),
    Cell.DRIFTED: ("≠", "amber"),
    Cell.UNDONE: ("↩", "grey"),
    Cell.PARTLY_UNDONE: ("↩", "amber"),
}
# In the order in which hosts get the rows of a grid that cannot show them all.
_TONES: dict[HostStatus, Tone] = {
    HostStatus.FAILED: "red",
    HostStatus.NOT_UNDONE: "red",
    HostStatus.PARTLY_UNDONE: "amber",
    HostStatus.DRIFTED: "amber",
    HostStatus.UNCHECKED: "amber",
    HostStatus.INTERRUPTED: "amber",
    HostStatus.RUNNING: "blue",
    HostStatus.LEFT_OUT: "amber",
    HostStatus.CHANGED: "grey",
    HostStatus.UNDONE: "grey",
    HostStatus.UNCHANGED: "grey",
    HostStatus.READY: "grey",
    HostStatus.PENDING: "grey",
}
_RANKS = {status: rank for rank, status in enumerate(_TONES)}


class Mark(Value):
    cell: Cell
    mark: str
    tone: Tone
    label: str


class HostRow(Value):
    name: str
    status: HostStatus
    label: str
    tone: Tone
    cells: tuple[Cell, ...]
    """The grid's `marks` say how to draw each."""
    message: str
    output: str
    transfer: str
    """While a file moves, such as "41% · 410/1,000 MB · Uploading /srv/app.tar"."""
    fraction: float | None
    session: str | None
    can_open: bool
    """Its session is in this store, and waits with a failed step."""
    needs_attention: bool


class Count(Value):
    """Changed hosts have one count for each verdict."""

    status: HostStatus
    label: str
    tone: Tone
    hosts: int


class Grid(Value):
    id: str
    kind: Literal["rollout", "check"]
    goal: str
    status: RolloutStatus
    badge: str
    steps: tuple[str, ...]
    marks: tuple[Mark, ...]
    rows: tuple[HostRow, ...]
    more: str
    """Says how many hosts have no row."""
    counts: tuple[Count, ...]
    total: int
    summary: str
    verdict: VerdictView | None
    timer: TimerView | None
    can_resume: bool
    can_undo: bool


class ReviewStep(Value):
    number: int
    title: str
    when: str
    actions: tuple[ActionView, ...]
    check: str | None
    check_note: str
    marks: tuple[str, ...]


class Review(Value):
    """What the one answer approves."""

    goal: str
    proof: str | None
    steps: tuple[ReviewStep, ...]
    settings: tuple[str, ...]
    """A line for each value of a variable, for the working folder, and for each host with news of its way in."""
    hosts: tuple[str, ...]
    left_out: tuple[HostRow, ...]
    pace: str


def _look(
    record: Record, status: HostStatus, verdict: RunVerdict | None, rolled_back: bool, words: Words
) -> tuple[str, Tone]:
    if rolled_back:
        return words("undo.rolled_back"), _TONES[status]
    if status is HostStatus.CHANGED and verdict is RunVerdict.PROVED:
        return words("fleet.host_proved"), "green"
    if status is HostStatus.CHANGED and verdict is RunVerdict.UNPROVED:
        return words("fleet.host_unproved"), "amber"
    in_order = record.description.check and status is HostStatus.UNCHANGED
    return words("fleet.host_in_order" if in_order else f"fleet.host_{status}"), _TONES[status]


def _counts(record: Record, words: Words) -> tuple[Count, ...]:
    alike = Counter((host.status, host.verdict, host.rolled_back) for host in record.hosts.values())
    counted: Counter[tuple[HostStatus, str, Tone]] = Counter()
    for kind in sorted(alike, key=lambda kind: (_RANKS[kind[0]], kind[1] is not RunVerdict.UNPROVED)):
        counted[kind[0], *_look(record, *kind, words)] += alike[kind]
    return tuple(Count(status=s, label=label, tone=tone, hosts=hosts) for (s, label, tone), hosts in counted.items())


def summary(record: Record, words: Words) -> str:
    return words("tally.comma").join(words("fleet.count", hosts=c.hosts, label=c.label) for c in _counts(record, words))


def host_row(record: Record, host: HostProgress, words: Words) -> HostRow:
    stuck = host.status in (HostStatus.FAILED, HostStatus.DRIFTED, HostStatus.INTERRUPTED)
    label, tone = _look(record, host.status, host.verdict, host.rolled_back, words)
    host = worded_host(host, words)
    transfer = host.transfer
    return HostRow(
        name=visible(host.name),
        status=host.status,
        label=label,
        tone=tone,
        cells=host.cells,
        message=visible_output(host.message),
        output=visible_output(host.output),
        transfer=visible(progress_text(transfer)) if transfer else "",
        fraction=transfer.done / transfer.total if transfer and transfer.total else None,
        session=host.session,
        can_open=stuck and not host.rolled_back and host.session is not None and not record.description.temporal,
        needs_attention=stuck or host.reason is not None,
    )


def _mark(cell: Cell, words: Words, *, check: bool) -> Mark:
    mark, tone = _MARKS[cell]
    code = "fleet.cell_nothing_to_check" if check and cell is Cell.SKIPPED else f"fleet.cell_{cell}"
    return Mark(cell=cell, mark=mark, tone=tone, label=words(code))


def grid(record: Record, words: Words, rows: int | None = None) -> Grid:
    hosts, check = list(record.hosts.values()), record.description.check
    shown = (
        range(len(hosts))
        if rows is None
        else sorted(heapq.nsmallest(rows, range(len(hosts)), lambda n: _RANKS[hosts[n].status]))
    )
    runbook, idle = record.description.job.runbook, record.status is not RolloutStatus.RUNNING and not check
    return Grid(
        id=record.id,
        kind="check" if check else "rollout",
        goal=visible_output(runbook.goal),
        status=record.status,
        badge=words("fleet.status_check" if check else f"fleet.status_{record.status}"),
        steps=tuple(visible(step.title) for step in runbook.steps),
        marks=tuple(_mark(cell, words, check=check) for cell in Cell),
        rows=tuple(host_row(record, hosts[n], words) for n in shown),
        more=words("fleet.more_hosts", hosts=len(hosts) - len(shown)) if len(shown) < len(hosts) else "",
        counts=_counts(record, words),
        total=len(hosts),
        summary=summary(record, words),
        verdict=_verdict(record, words) if idle else None,
        timer=timers(hosts, words),
        can_resume=idle and record.status is not RolloutStatus.FINISHED and not record.is_undone,
        can_undo=idle and any(host.undoable for host in hosts),
    )


def _verdict(record: Record, words: Words) -> VerdictView | None:
    if record.verdict is None:
        return None
    hosts = record.hosts.values()
    alike = sum(
        not host.stands if record.verdict is RunVerdict.FAILED else host.verdict is record.verdict for host in hosts
    )
    why = phrase(f"verdict.hosts_{record.verdict}", count=alike, total=len(hosts))
    lacks_proof = record.verdict is RunVerdict.UNPROVED and not record.description.job.runbook.proof
    reasons = (why, phrase("verdict.runbook_has_no_proof")) if lacks_proof else (why,)
    return verdict_view(Judged(verdict=record.verdict, reasons=reasons), words)


def _elsewhere(host: str | None, words: Words) -> list[str]:
    return [visible(words("hosts.runs_on", host=host))] if host else []


def review(record: Record, words: Words) -> Review:
    description, job = record.description, record.description.job
    steps = job.runbook.plan_steps(job.runbook.sample_variables)
    guarded, reviewed = any(member.target != LOCAL_HOST for member in record.members) or None, []
    for number, step in enumerate(steps, 1):
        cannot_skip = step.when is When.NEEDED and step.check_kind is not CheckKind.READ
        when = When.ALWAYS if cannot_skip else step.when
        own_files = when is When.CHANGED and not all(action.is_shell for action in step.actions)
        reviewed.append(
            ReviewStep(
                number=number,
                title=visible(step.title),
                when=words("fleet.when_changed_or_differs" if own_files else f"fleet.when_{when}"),
                actions=tuple(_reviewed_action(record, action, words) for action in step.actions),
                check=visible(step.check) if step.check else None,
                marks=(*_elsewhere(job.runbook.steps[number - 1].host, words), *step_marks(step, guarded, words)),
                check_note=check_note(step.check_kind, words),
            )
        )
    settings = [line for name in job.runbook.vars for line in _variable(record, name, words)]
    settings += [words("hosts.proof_runs_on", host=job.runbook.proof_host)] if job.runbook.proof_host else []
    others = dict.fromkeys(host.name for member in record.members for host in member.elsewhere)
    settings += [words("hosts.also_on", hosts=brief(others))] if others else []
    settings += [words("fleet.in_folder", folder=job.cwd)] if job.cwd else []
    settings += [words.say(host.access) for host in record.hosts.values() if host.access]
    largest = largest_batch(description.batch, len(record.members))
    pace = "fleet.pace" if description.canary else "fleet.pace_without_canary"
    return Review(
        goal=visible_output(job.runbook.goal),
        proof=job.runbook.proof and visible(job.runbook.proof),
        steps=tuple(reviewed),
        settings=tuple(map(visible, settings)),
        hosts=tuple(visible(host.name) for host in record.hosts.values() if host.status is HostStatus.READY),
        left_out=tuple(host_row(record, h, words) for h in record.hosts.values() if h.status is HostStatus.LEFT_OUT),
        pace=words(pace, canary=description.canary, largest=largest, max_fail=description.max_fail)
        + " "
        + words("undo.rolls_back"),
    )


def _reviewed_action(record: Record, action: Action, words: Words) -> ActionView:
    """No host has been read yet, so a write's diff holds only what it puts there."""
    variables = record.description.job.runbook.sample_variables
    view = action_view(action, action.diff, _gaps(record, action) if action.is_shell else (), words, variables)
    if not isinstance(action, WriteAction) or action.write.expect == ABSENT:
        return view
    note = words("fleet.replaces_known" if action.write.expect else "fleet.replaces_any")
    content = "".join(split_lines(view.diff or "")[3:])
    diff = f"--- {view.subject}\n+++ {view.subject}\n@@ {words('fleet.whole_content')} @@\n{content}"
    return view.model_copy(update={"diff": diff, "note": words("tally.comma").join(filter(None, (note, view.note)))})


def _gaps(record: Record, action: Action) -> list[Gap]:
    """What the command's before-image would lack on any host."""
    defaults = {name: value for name, value in record.description.job.runbook.vars.items() if value is not None}
    found = []
    for member in (member for member in record.members if record.hosts[member.name].gaps):
        variables = {HOST_NAME: member.name} | defaults | member.variables
        touched = footprint(action.subject, variables)
        paths = {path for target in touched.targets for path in ("", target.pattern)} | touched.sudo_undos
        found += [
            gap
            for gap in record.hosts[member.name].gaps
            if gap.path in (touched.with_sudo if gap.is_of_sudo else paths) and gap not in found
        ]
    return found[:5]


def _variable(record: Record, name: str, words: Words) -> list[str]:
    runbook = record.description.job.runbook
    if made := next((each for each in runbook.generate if each.name == name), None):
        rotation = [words("secret.review_rotation", name=name, rotation=made.rotation)] if made.rotation else []
        return [words("secret.review_shared" if made.shared else "secret.review_for_each", name=name), *rotation]
    if name in runbook.generated_names:
        return []
    default, hosts = runbook.vars[name], defaultdict(list)
    for member in record.members:
        value = words("fleet.secret") if name in member.secret_names else repr(member.variables.get(name, default))
        hosts[f"{name} = {value}"].append(member.name)
    if len(hosts) == 1:
        return list(hosts)
    return [words("fleet.on_hosts", setting=setting, hosts=", ".join(names)) for setting, names in hosts.items()]
