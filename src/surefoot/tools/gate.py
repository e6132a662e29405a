"""The one gate: a verdict, then a grant or a question."""

import asyncio
from collections.abc import Mapping
from typing import Any

from surefoot.core.actions import Action, action_key
from surefoot.core.events import CallStatus, Granted, Phase
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.settings import Settings
from surefoot.core.values import phrase
from surefoot.policy.gate import Decision, Intent, Standing, Verdict, judge
from surefoot.store.journal import Journal
from surefoot.tools.base import Halt

_REMEMBERED = 64


class Gate:
    def __init__(
        self,
        journal: Journal,
        ask: Ask,
        settings: Settings,
        protected: tuple[str, ...],
        variables: Mapping[str, str],
    ) -> None:
        self._journal, self._ask, self._settings = journal, ask, settings
        self._protected, self._variables = protected, variables
        self._standing: Standing | None = None
        self._verdicts: dict[Intent, Verdict] = {}
        # An answer can change the verdict of the next read in line.
        self._turn = asyncio.Lock()

    def judge(self, intent: Intent) -> Verdict:
        state, unrecorded = self._journal.state, self._journal.unrecorded is not None
        standing = Standing(
            permission=state.permission,
            allow=self._settings.allow,
            deny=self._settings.deny,
            grants=state.grants,
            planning=state.stretch.phase.awaits_proposal,
            cautious=state.stretch.phase is Phase.CAUTIOUS or unrecorded,
            protected=self._protected,
            cwd=state.folder,
            variables=dict(self._variables),
        )
        # One call is judged several times on its way, and a command's verdict takes a third of a millisecond.
        if standing != self._standing or len(self._verdicts) > _REMEMBERED:
            self._standing, self._verdicts = standing, {}
        if intent not in self._verdicts:
            self._verdicts[intent] = judge(intent, standing)
        return self._verdicts[intent]

    def refuse_early(self, intent: Intent) -> Verdict:
        verdict = self.judge(intent)
        if verdict.decision is Decision.REFUSE:
            raise Halt(CallStatus.REFUSED, verdict.reason)
        return verdict

    async def clear(
        self,
        intent: Intent,
        call_id: str,
        *,
        action: Action | None = None,
        step: int | None = None,
        as_drafted: bool = True,
        **shown: Any,
    ) -> str:
        """Returns on whose authority it may run, or raises `Halt`."""
        async with self._turn:
            state, verdict = self._journal.state, self.refuse_early(intent)
            key = action_key(action) if action else ""
            granted = step is not None and state.plan_grants[step, key] > 0
            if granted and as_drafted and not (verdict.change and self._journal.unrecorded):
                return "plan"
            repeated = verdict.change and key in state.unrepeatable
            if verdict.decision is Decision.RUN and not repeated:
                return "tier"
            reason = phrase("tool.repeats_started_change") if repeated else verdict.reason
            if granted and not as_drafted:
                reason = phrase("tool.differs_from_draft")
            if verdict.grant is None or self._journal.unrecorded:
                shown["options"] = ("allow", "deny")
            asked = question(QuestionKind.APPROVAL, reason, call_id=call_id, step=step, sudo=verdict.sudo, **shown)
            if asked.subject in state.approved:
                return "user"
            answer = await self._ask(asked)
            if answer.choice == "deny":
                raise Halt(CallStatus.DENIED, remark=answer.note or "")
            if verdict.grant and (verdict.once or answer.choice == "allow_session"):
                self._journal.emit(Granted(key=verdict.grant))
            return "user"
