"""The tools for what outlasts a session: facts about a host, and the user's skills."""

from collections.abc import Callable

from pydantic import Field

from surefoot.actions.base import BookkeepingTool, Context, Halt
from surefoot.core.actions import Strict
from surefoot.core.events import CallStatus, Remembered
from surefoot.core.text import one_line, size
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.guidance import Guidance

MEMORY_LIMIT = 8 * 1024


class Fact(Strict):
    fact: str = Field(max_length=500, pattern=r"\S")


class Remember(BookkeepingTool[Fact]):
    name = "remember"
    description = "Keep one short, lasting fact about this host for later sessions."
    arguments = Fact

    def __init__(self, context: Context) -> None:
        self._context = context

    async def apply(self, arguments: Fact) -> str:
        journal = self._context.journal
        host, fact = journal.state.info.host, one_line(self._context.redactor.redact(arguments.fact))
        known = [entry.fact for entry in journal.store.facts(host)]
        if fact in known:
            return "Already remembered."
        if sum(map(size, (*known, fact))) > MEMORY_LIMIT:
            raise Halt(CallStatus.REFUSED, remark="This host's memory is full. Ask the user to delete old facts.")
        journal.store.remember(host, fact)
        journal.emit(Remembered(fact=fact))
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
        return self._redactor.redact(skills[arguments.name].body)
