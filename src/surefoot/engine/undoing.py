"""Undo as a session does it: it looks, shows what it would do, asks, does it, and proves the result."""

from collections.abc import Iterable, Mapping, Sequence
from enum import Enum, auto
from itertools import islice

from surefoot.actions.base import Halt
from surefoot.actions.run import RunAction
from surefoot.actions.variables import secrets_named
from surefoot.core import events as ev
from surefoot.core.actions import Action
from surefoot.core.events import Authority, CallStatus, Notice
from surefoot.core.hosts import alike, brief
from surefoot.core.questions import QuestionKind, question
from surefoot.core.settings import Settings
from surefoot.core.state import SessionState
from surefoot.core.state.ledger import Change, Undoable
from surefoot.core.text import digest, spelt_path
from surefoot.core.undo import GapKind, Role, UndoItem, UndoStatus
from surefoot.core.values import Phrase, phrase
from surefoot.engine.context import prompts
from surefoot.engine.context.conversation import Conversation
from surefoot.engine.drains import Drain, drains_elsewhere, steps_of
from surefoot.engine.interruption import side_by_side
from surefoot.engine.reversing import Reversing, beginning, ending, repeat
from surefoot.hosts.base import ConnectionLost
from surefoot.policy.secrets.redaction import has_placeholder
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.undo.model import Deed
from surefoot.tools.toolbox import Toolbox
from surefoot.tools.undo import reverse

MOST_PATHS = 1000


class Consent(Enum):
    """Who agrees to an undo."""

    ASK = auto()
    GIVEN = auto()  # beforehand, so it covers no conflict and nothing unexplained
    ROLL_BACK = auto()  # just now, at a failed step. Only a doubt is asked about
    NONE = auto()  # a rollout's harmed host goes back by itself, if that is plainly safe
    LOOK = auto()  # nobody yet: it only shows what it would do


class Undo:
    """It looks at all hosts and asks once. Then each has its turn, the last that was changed first."""

    def __init__(
        self,
        toolbox: Toolbox,
        conversation: Conversation,
        settings: Settings,
        consent: Consent | str,
        drains: Sequence[Drain] | None = None,
        later: Sequence[Deed] = (),
    ) -> None:
        """As a text, `consent` is the id of a preview that a person has agreed to. `drains` are a runbook's."""
        self._drains, self._later = drains, later
        self._toolbox, self._conversation, self._settings, self._consent = toolbox, conversation, settings, consent
        self._journal, self._state = toolbox.context.journal, toolbox.context.journal.state
        self._parts: list[Reversing] = []
        self._unseen: list[Phrase] = []
        """Why a host could not be looked at."""
        self._lasting: list[Change] = []
        """On hosts where nothing can be taken back."""
        self._open: list[Drain] = []
        """Drains that the plan never ended, and under which nothing was changed."""
        self._kept: list[Drain] = []
        """Those under which a change was made that stays. Their hosts may not be fit to serve."""
        self.preview: ev.UndoPreview | None = None
        self.problems: list[Phrase] = []

    @property
    def did_harm(self) -> bool:
        return any(part.did_harm for part in self._parts)

    async def run(self, scope: Undoable) -> bool:
        """Whether it did all that it promises."""
        await self._toolbox.recover()
        if not scope:
            lasting = (change for change in scope.changes if not change.has_way_back)
            self.problems = _not_undoable(without_idle(lasting, self._state.info.variables))
            self._journal.emit(*(Notice(phrase=each) for each in (*self.problems, phrase("run.nothing_to_undo"))))
            return not self.problems
        try:
            while True:
                drained = await self._look(scope)
                preview = self._show()
                for part in self._parts:
                    await part.clear()
                if self._consent is Consent.LOOK:
                    break
                agreed = await self._consent_to(preview)
                # A host may have moved on while a person was reading. Then they are asked again.
                if not preview.asks or all(await side_by_side(part.is_as_shown() for part in self._parts)):
                    await self._perform(agreed, drained)
                    break
                self._journal.emit(Notice(phrase=phrase("undo.moved_on")))
        except Halt as halt:
            self.problems = [halt.outcome.phrase or phrase("undo.cancelled")]
            self._journal.emit(Notice(phrase=self.problems[0]))
        return not self.problems

    async def _look(self, scope: Undoable) -> list[Change]:
        """Returns the changes that only drained a host, or ended that."""
        self._unseen, self._open, self._kept = [], [], []
        drains = drains_elsewhere(self._state, scope.changes) if self._drains is None else self._drains
        own = steps_of(drains)
        rest = Undoable([change for change in scope.changes if change.step_id not in own], scope.left)
        several = bool(self._state.info.hosts)

        async def look_at(host: str) -> Reversing | None:
            around = [drain for drain in drains if not several or drain.covers(rest.on(host).changes)]
            unattended = self._consent is Consent.NONE
            part = Reversing(self._toolbox.on(host), self._conversation, self._settings, around, unattended=unattended)
            later = self._later if host == self._state.info.first_host else ()
            try:
                await part.look(rest.on(host), later, is_fresh=self._consent in (Consent.ROLL_BACK, Consent.NONE))
            except ConnectionLost as lost:
                if not several:
                    raise
                self._unseen.append(lost.phrase.on(host))
                return None
            return part

        latest_first = reversed((*rest.changes, *rest.left))
        hosts = dict.fromkeys(change.host for change in latest_first if change.is_undoable)
        self._parts = list(filter(None, await side_by_side(map(look_at, hosts))))
        lasting = (change for change in rest.changes if change.host not in hosts)
        self._lasting = without_idle(lasting, self._state.info.variables)
        drained = [change for change in scope.changes if change.step_id in own]
        repeated = [drain for part in self._parts if part.course.reversals for drain in part.drains]
        begun = (drain for drain in drains if any(change.step_id == drain.step.id for change in drained))
        for drain in (drain for drain in begun if drain.is_open and drain not in repeated):
            (self._kept if drain.covers(rest.changes) else self._open).append(drain)
        return [change for change in drained if change.step_id not in steps_of(self._kept)]

    def _show(self) -> ev.UndoPreview:
        redactor, info = self._toolbox.context.redactor, self._state.info

        def redacted(item: UndoItem) -> UndoItem:
            command = item.command and redactor.redact(item.command)
            return item.model_copy(
                update={"command": command, "phrase": item.phrase.rewritten(redactor.redact_literals)}
            )

        def repeated(what: str, actions: Sequence[tuple[str, Action]]) -> list[UndoItem]:
            return [
                UndoItem(role=Role.REVERSES, phrase=phrase(what).on(named([h])), command=a.subject) for h, a in actions
            ]

        def named(hosts: Sequence[str]) -> str:
            """A rollout groups its hosts by their previews, and names them itself."""
            return brief(host for host in hosts if not (info.rollout and host == info.first_host))

        def items_of(part: Reversing) -> tuple[UndoItem, ...]:
            drains = part.drains if part.course.reversals else ()
            own = map(part.hindsight.with_diff, part.course.items)
            return (*repeated("undo.drain", beginning(drains)), *own, *repeated("undo.undrain", ending(drains)))

        items = [UndoItem(role=Role.CONFLICT, phrase=why) for why in self._unseen]
        items += repeated("undo.undrain", ending(self._open))
        by_host = {part.host: items_of(part) for part in self._parts}
        for hosts in alike((host, repr(own)) for host, own in by_host.items()).values():
            on = named(sorted(hosts))
            items += [each.model_copy(update={"phrase": each.phrase.on(on)}) for each in by_host[hosts[0]]]
        lasting = self._lasting
        items += [UndoItem(role=Role.STAYS, phrase=why) for why in _not_undoable(lasting)]
        kept = (phrase("hosts.drain_stays", title=each.step.title).on(each.step.host) for each in self._kept)
        items += [UndoItem(role=Role.STAYS, phrase=why) for why in kept]
        moved = (spelt_path(each.name) for part in self._parts for each in part.course.reversals if each.move)
        commands = (*(each for part in self._parts for each in part.lasting), *(change.subject for change in lasting))
        preview = ev.UndoPreview(
            items=tuple(map(redacted, items)),
            paths=tuple(map(redactor.redact_literals, islice(dict.fromkeys(moved), MOST_PATHS))),
            commands=commands,
        )
        asks = self._has_work and (
            self._consent is Consent.ASK or (self._consent is Consent.ROLL_BACK and self._has_doubt)
        )
        self.preview = preview.model_copy(update={"id": digest(preview.model_dump_json().encode())[:10], "asks": asks})
        self._journal.emit(self.preview)
        return self.preview

    @property
    def _has_work(self) -> bool:
        return bool(self._open) or any(part.course.reversals for part in self._parts)

    @property
    def _has_doubt(self) -> bool:
        return bool(self._unseen) or any(part.course.has_doubt for part in self._parts)

    async def _consent_to(self, preview: ev.UndoPreview) -> list[set[str]]:
        """For each host, the keys of the reversals that may be done."""
        consent, choice = self._consent, "undo"
        if isinstance(consent, str) and consent != preview.id:
            raise Halt(CallStatus.REFUSED, phrase("undo.preview_outdated"))
        if consent is Consent.NONE:
            for part in self._parts:
                part.require_plainly_safe()
            if self._unseen or self._lasting:
                raise Halt(CallStatus.REFUSED, phrase("undo.needs_a_person"))
        if consent is Consent.GIVEN and self._has_doubt and self._has_work:
            raise Halt(CallStatus.REFUSED, phrase("undo.needs_a_look", id=self._state.info.id, preview=preview.id))
        if preview.asks:
            is_unexplained = any(part.course.unexplained for part in self._parts)
            options = ("undo", *(["undo_explained"] if is_unexplained else []), "cancel")
            hosts = tuple(sorted({*(p.host for p in self._parts), *(d.step.host for d in self._open)} - {""}))
            code, where = "undo.question_mixed" if self._has_doubt else "undo.question", brief(hosts)
            asked = phrase(code, host=self._state.info.label(where))
            shown = {"options": options, "items": preview.items, "hosts": hosts}
            if (
                choice := (await self._toolbox.context.ask(question(QuestionKind.UNDO, asked, **shown))).choice
            ) == "cancel":
                raise Halt(CallStatus.DENIED)
        spared = [part.course.unexplained if choice == "undo_explained" else set() for part in self._parts]
        return [{r.key for r in part.course.reversals} - own for part, own in zip(self._parts, spared, strict=True)]

    async def _perform(self, agreed: Sequence[set[str]], drained: Sequence[Change]) -> None:
        self.problems = list(self._unseen)
        await repeat(self._toolbox, ending(self._open))  # Before another host goes out of service.
        for at, (part, keys) in enumerate(zip(self._parts, agreed, strict=True)):
            try:
                if at and not await part.is_as_shown():  # Others have had their turn since.
                    raise Halt(CallStatus.REFUSED, phrase("undo.preview_outdated"))
                await part.perform(keys)
            except (Halt, ConnectionLost) as halt:
                if not part.host:
                    raise
                why = halt.phrase if isinstance(halt, ConnectionLost) else halt.outcome.phrase
                part.problems, part.did_harm = [*part.problems, why or phrase("undo.cancelled")], True
            self.problems += [problem.on(part.host) for problem in part.problems]
            if part.did_harm and (waiting := [each.host for each in self._parts[at + 1 :]]):
                self.problems.append(phrase("hosts.undo_stopped", hosts=brief(sorted(waiting))))
                break
        if self._state.info.hosts:
            self._conclude(drained)

    def _conclude(self, drained: Sequence[Change]) -> None:
        """After each host's own ending, one for all. A drain has then been ended, and is nothing to take back."""
        status = UndoStatus.PARTLY_UNDONE if any(part.did_any for part in self._parts) else UndoStatus.NOT_UNDONE
        self._journal.emit(
            ev.UndoEnded(
                status=status if self.problems else UndoStatus.UNDONE,
                undone=() if self.did_harm or self._unseen else tuple(change.id for change in drained),
                problems=tuple(self.problems),
                differences=tuple(each for part in self._parts for each in part.differences),
                unattended=self._consent is Consent.NONE,
            )
        )


def without_idle(changes: Iterable[Change], variables: Mapping[str, str]) -> list[Change]:
    """Leaves out each command whose image shows that it changed nothing."""

    def was_idle(change: Change) -> bool:
        image = change.image
        is_blank = image and not image.folder and all(gap.kind is GapKind.OWNER for gap in image.gaps)
        return bool(is_blank) and not footprint(change.subject, variables).lasting

    return [change for change in changes if not was_idle(change)]


def _not_undoable(changes: Iterable[Change]) -> list[Phrase]:
    by_command = alike((change.host, change.subject) for change in changes)
    return [phrase("tool.not_undoable", command=command).on(brief(hosts)) for command, hosts in by_command.items()]


async def withdraw(toolbox: Toolbox, conversation: Conversation, changes: Sequence[Change]) -> None:
    """Takes back what the file tools wrote in a runbook's step that failed."""
    ended = await reverse(toolbox, [change for change in changes if change.reverse and change.stands], Authority.PLAN)
    toolbox.context.journal.emit(*(Notice(phrase=each.phrase) for each in ended.values() if each.phrase))
    if restored := [path for path, each in ended.items() if each.status is CallStatus.OK]:
        conversation.tell("plan", prompts.UNDONE.format(what=", ".join(restored)))


def secrets_for_undo(state: SessionState, scope: Undoable) -> list[str]:
    """Those of a runbook that the actions' own `undo` commands name, or that must be hidden in the names of files."""
    changes = (*scope.changes, *scope.left)
    commands = [change.action.own_undo for change in changes if change.action]
    commands += [change.subject for change in changes if change.image and any(map(has_placeholder, change.files))]
    named = {name for command in commands if command for name in secrets_named(state, RunAction(run=command))}
    return sorted(named)
