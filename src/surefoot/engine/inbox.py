"""Where questions wait for their answers."""

import asyncio
import getpass
import os
import time
from collections.abc import Callable
from dataclasses import dataclass

from surefoot.core.events import Answered, QuestionWithdrawn
from surefoot.core.questions import PASSING_QUESTIONS, PLAN_QUESTIONS, Answer, Ask, Question
from surefoot.core.state import SessionState
from surefoot.core.text import digest
from surefoot.core.values import UsageError
from surefoot.store.journal import Journal

# An id must outlive an upgrade, so a field that came after these counts only where it is used.
_FIRST_FIELDS = {"seq", "at", "id", "message", "step", "call_id", "tool", "command", "purpose", "path", "diff", "sudo"}


def identified(state: SessionState, question: Question) -> Question:
    """The same question keeps its id in a later process, and no id fits another question."""
    unused = {name for name, value in question if not value} - _FIRST_FIELDS
    content = question.model_dump_json(exclude={"reverts_at", *unused})
    identity = f"{state.info.id} {state.questions_settled[question.kind]} {content}"
    return question.model_copy(update={"id": digest(identity.encode())[:10]})


def operator() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):
        return f"uid {os.getuid()}"


@dataclass
class _Waiting:
    question: Question
    answer: asyncio.Future[Answer]


class Inbox:
    def __init__(self, journal: Journal, vet: Callable[[Question, Answer], Answer] = lambda _, given: given) -> None:
        self._journal, self._vet = journal, vet
        self._turn = asyncio.Lock()
        self._waiting: _Waiting | None = None
        self.early_answer: Answer | None = None
        """Given before the run resumed, for the question that it will ask again."""
        self.on_answered: Callable[[Answer], Answer] = lambda answer: answer
        """May add to its note."""
        self.on_waiting: Callable[[Question], None] = lambda question: None
        self.channel = ""
        """What the answers come through, where the record should say so."""
        self.deputy: Ask | None = None
        """Answers in the user's place whatever comes up while a plan runs."""

    @property
    def question(self) -> Question | None:
        return self._waiting.question if self._waiting and not self._waiting.answer.done() else None

    async def ask(self, question: Question) -> Answer:
        async with self._turn:
            question = identified(self._journal.state, question)
            countdowns = (host.access.countdown for host in self._journal.state.hosts.values())
            if seconds := min(filter(None, countdowns), default=0):
                question = question.model_copy(update={"reverts_at": time.time() + seconds})
            self._waiting = waiting = _Waiting(question, asyncio.get_running_loop().create_future())
            try:
                self._journal.emit(question)
                if self.early_answer and self.early_answer.id == question.id:
                    early, self.early_answer = self.early_answer, None
                    self.answer(early)
                    self._journal.withhold(question.id)
                elif self.deputy and question.kind not in PLAN_QUESTIONS:
                    waiting.answer.set_result(await self.deputy(question))
                else:
                    await self._journal.commit()
                    if not waiting.answer.done():
                        self.on_waiting(question)
                answer = await waiting.answer
            except asyncio.CancelledError:
                if question.kind in PASSING_QUESTIONS:
                    self._journal.emit(QuestionWithdrawn(id=question.id))
                raise
            finally:
                self._waiting = None
            answer = self.on_answered(answer)
            by = f"{operator()} ({self.channel})" if self.channel else operator()
            self._journal.emit(
                Answered(id=question.id, kind=question.kind, choice=answer.choice, note=answer.note, by=by)
            )
            return answer

    def check(self, question: Question | None, answer: Answer) -> Answer:
        """Returns it as it would be taken: with names in place of its secrets."""
        if question is None or question.id != answer.id:
            raise UsageError("run.no_such_question", id=answer.id)
        if answer.choice not in question.options:
            raise UsageError("run.no_such_choice", options=", ".join(question.options))
        if answer.choice == "submit" and answer.value is None:
            raise UsageError("run.value_missing")
        return self._vet(question, answer)

    def answer(self, answer: Answer) -> None:
        """A wrong answer raises, and leaves the question open."""
        answer = self.check(self.question, answer)
        assert self._waiting
        self._waiting.answer.set_result(answer)
