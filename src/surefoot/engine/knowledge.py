"""The tools for what outlasts a session: facts about a host, and the user's skills."""

from collections.abc import Callable

from pydantic import Field

from surefoot.actions.base import BookkeepingTool, Context, Halt, Operation, Outcome, Tool
from surefoot.core.actions import Strict
from surefoot.core.events import CallStatus, Remembered
from surefoot.core.messages import Call
from surefoot.core.text import one_line, size
from surefoot.policy.secrets.naming import hidden
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.guidance import Guidance

MEMORY_LIMIT = 8 * 1024


class Fact(Strict):
    fact: str = Field(max_length=500, pattern=r"\S")


class Remember(Tool[Fact]):
    name = "remember"
    description = "Keep one short, lasting fact about this host for later sessions."
    arguments = Fact

    async def prepare(self, context: Context, call: Call, arguments: Fact) -> Operation:
        async def perform() -> Outcome:
            return Outcome(remark=self._keep(context, one_line(hidden(arguments.fact, context.redactor))))

        return Operation(perform)

    def _keep(self, context: Context, fact: str) -> str:
        journal, host = context.journal, context.place.target
        known = [entry.fact for entry in journal.store.facts(host)]
        if fact in known:
            return "Already remembered."
        if sum(map(size, (*known, fact))) > MEMORY_LIMIT:
            raise Halt(CallStatus.REFUSED, remark="This host's memory is full. Ask the user to delete old facts.")
        journal.store.remember(host, fact)
        context.emit(Remembered(fact=fact))
        return "Remembered."


class SkillName(Strict):
    name: str


class LoadSkill(BookkeepingTool[SkillName]):
    name = "load_skill"
    description = "Read one of the listed skills."
    arguments = SkillName

    def __init__(self, guidance: Callable[[], Guidance], redactor: Redactor) -> None:
        self._guidance, self._redactor = guidance, redactor

    async def apply(self, arguments: SkillName) -> str:
        skills = self._guidance().skills
        if arguments.name not in skills:
            raise Halt(CallStatus.INVALID, remark=f"No such skill. There are: {', '.join(skills) or 'none'}.")
        return hidden(skills[arguments.name].body, self._redactor)
