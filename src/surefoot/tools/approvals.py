"""The one gate: a verdict, then a grant or a question."""

import asyncio
from collections import ChainMap
from dataclasses import dataclass, field, replace

from surefoot.actions.base import Halt, Petition
from surefoot.actions.variables import secrets_named
from surefoot.core.events import Authority, CallStatus, Granted, Notice, Phase
from surefoot.core.hosts import SessionHost, brief, scoped
from surefoot.core.messages import Call
from surefoot.core.questions import Ask, Question, QuestionKind, question
from surefoot.core.settings import Permission, Settings
from surefoot.core.values import Phrase, phrase
from surefoot.policy.gate import Decision, Intent, Standing, Verdict, judge
from surefoot.store.journal import Journal

_REMEMBERED = 64


@dataclass
class Queue:
    """What the gates of a session's hosts share. An answer can change the verdict of the next read in line."""

    turn: asyncio.Lock = field(default_factory=asyncio.Lock)
    denied: dict[tuple[str | None, ...], str] = field(default_factory=dict)
    """By host and subject: the note of a no that was for several hosts, until that host has come for it."""


class Approvals:
    def __init__(
        self,
        place: SessionHost,
        journal: Journal,
        ask: Ask,
        settings: Settings,
        protected: tuple[str, ...],
        variables: ChainMap[str, str],
        queue: Queue,
    ) -> None:
        self._place, self._queue = place, queue
        self._journal, self._state, self._ask, self._settings = journal, journal.state, ask, settings
        self._protected, self._variables = protected, variables
        self._judged_under: Standing | None = None
        self._verdicts: dict[Intent, Verdict] = {}

    def _standing(self) -> Standing:
        state = self._state
        return Standing(
            permission=state.permission,
            allow=self._settings.allow,
            deny=self._settings.deny,
            grants=state.hosts[self._place.name].grants,
            planning=state.loop.phase.awaits_proposal,
            cautious=state.loop.phase is Phase.CAUTIOUS or self._journal.unrecorded is not None,
            protected=self._protected,
            cwd=self._place.folder,
            variables={name: value for each in reversed(self._variables.maps) for name, value in each.items()},
        )

    def judge(self, intent: Intent) -> Verdict:
        # One call is judged several times on its way, and a command's verdict takes a third of a millisecond.
        if (standing := self._standing()) != self._judged_under or len(self._verdicts) > _REMEMBERED:
            self._judged_under, self._verdicts = standing, {}
        if intent not in self._verdicts:
            self._verdicts[intent] = judge(intent, standing)
        return self._verdicts[intent]

    def refuse_early(self, intent: Intent) -> Verdict:
        return _unless_refused(self.judge(intent))

    def lasting_refusal(self, intent: Intent) -> Phrase | None:
        verdict = judge(intent, replace(self._standing(), planning=False))
        return verdict.reason if verdict.decision is Decision.REFUSE else None

    def authority(self, petition: Petition, step: int | None) -> Authority | None:
        verdict = self.judge(petition.intent)
        if verdict.decision is Decision.REFUSE or petition.surprise:
            return None
        granted = petition.action and self._state.plan_grants[step, scoped(self._place.name, petition.action.key)] > 0
        if granted and not (verdict.change and self._journal.unrecorded):
            return Authority.PLAN
        return Authority.TIER if verdict.decision is Decision.RUN and not self._caution(petition, verdict) else None

    def _caution(self, petition: Petition, verdict: Verdict) -> Phrase | None:
        """Why it asks although its tier would let it run."""
        key = petition.action and scoped(self._place.name, petition.action.key)
        if verdict.change and key in self._state.unrepeatable:
            return phrase("tool.repeats_started_change")
        if petition.action and (local := petition.action.local_path):
            code = "transfer.reads_local" if petition.action.changes_host else "transfer.writes_local"
            return phrase(code, path=petition.shown.get("local_path", local))
        names = secrets_named(self._state, petition.action) if petition.action else set()
        if self._state.permission is Permission.FULL:  # A runbook's were given for the runbook's own steps.
            names.intersection_update(self._state.info.secret_names)
        if names:
            return phrase("tool.uses_secret", names=", ".join(sorted(names)))
        return None

    async def clear(self, petition: Petition, call: Call, step: int | None = None) -> Authority:
        if petition.ordered:  # An open draft holds back the model's changes, not the user's undo.
            _unless_refused(judge(petition.intent, replace(self._standing(), planning=False)))
            return petition.ordered
        async with self._queue.turn:
            verdict = self.refuse_early(petition.intent)
            if authority := self.authority(petition, step):
                return authority
            if verdict.once and self._is_standing(verdict) and not self._caution(petition, verdict):
                self._journal.emit(Notice(phrase=phrase("gate.always_allowed", host=self._place.label)))
                self._journal.emit(Granted(key=verdict.grant, host=self._place.name))
                return Authority.USER
            special = petition.surprise or self._caution(petition, verdict)
            once_only = special or verdict.grant is None or self._journal.unrecorded
            shown = {**petition.shown, "options": ("allow", "deny")} if once_only else petition.shown
            hosts = self._covered(petition, call)
            if verdict.once and not once_only and self._may_stand and len(hosts) < 2:
                shown = {**shown, "options": ("allow", "allow_session", "allow_always", "deny")}
            place = {"call_id": call.part_of or call.id, "step": step, "tool": call.name, "sudo": verdict.sudo}
            why = (special or verdict.reason).on(brief(hosts))
            await self._obtain(question(QuestionKind.APPROVAL, why, **place, **{**shown, "hosts": hosts}), verdict)
            return Authority.USER

    def _covered(self, petition: Petition, call: Call) -> tuple[str, ...]:
        """One question is for all the hosts that still wait for the same call or check."""
        if spread := self._state.spreads.get(call.part_of):
            return spread.waiting
        return tuple(petition.shown.get("hosts") or filter(None, [self._place.name]))

    async def _obtain(self, asked: Question, verdict: Verdict) -> None:
        own, denied = (self._place.name, *asked.subject), self._queue.denied
        if own in self._state.approved:
            return
        if own not in denied:
            answer, hosts = await self._ask(asked), asked.hosts or ("",)
            if answer.choice != "deny":
                if verdict.grant and (verdict.once or answer.choice == "allow_session"):
                    self._journal.emit(*(Granted(key=verdict.grant, host=host) for host in hosts))
                if verdict.grant and self._machine and answer.choice == "allow_always":
                    self._journal.store.grant(self._place.target, self._machine, verdict.grant)
                return
            denied.update(((host, *asked.subject), answer.note or "") for host in hosts)
        raise Halt(CallStatus.DENIED, remark=denied.pop(own))

    @property
    def _machine(self) -> str | None:
        return self._state.hosts[self._place.name].machine

    @property
    def _may_stand(self) -> bool:
        """What the user allowed their own sessions does not pass to an outside agent."""
        return bool(self._machine) and not (self._state.info.agent or self._journal.unrecorded)

    def _is_standing(self, verdict: Verdict) -> bool:
        grants = self._journal.store.grants(self._place.target) if self._may_stand else ()
        return any((each.machine, each.allows) == (self._machine, verdict.grant) for each in grants)


def _unless_refused(verdict: Verdict) -> Verdict:
    if verdict.decision is Decision.REFUSE:
        raise Halt(CallStatus.REFUSED, verdict.reason)
    return verdict
