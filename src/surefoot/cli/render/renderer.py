"""What shows a rollout's events, and the form that needs no terminal library: `--json`."""

from abc import ABC, abstractmethod
from contextlib import suppress
from typing import Self

from surefoot.api.fleet import Rollout
from surefoot.cli.invocation import Invocation
from surefoot.cli.render.jsonl import listen, parse_line
from surefoot.core.questions import Question, QuestionKind
from surefoot.core.rollouts import RolloutEvent, RolloutResult, RolloutStarted
from surefoot.core.values import UsageError
from surefoot.views.rollout import review


class RolloutRenderer(ABC):
    def __init__(self, invocation: Invocation, rollout: Rollout) -> None:
        self.invocation, self.rollout, self.words = invocation, rollout, invocation.words

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exception: object) -> None:
        return None

    @abstractmethod
    def show(self, event: RolloutEvent) -> None: ...


class JsonRollout(RolloutRenderer):
    def show(self, event: RolloutEvent) -> None:
        line = {"type": event.type, **event.model_dump(mode="json")}
        if isinstance(event, RolloutStarted):
            listen(self._take_line, self.rollout.detach)
        elif isinstance(event, Question) and event.kind is QuestionKind.PLAN:
            line["review"] = review(self.rollout.record, self.words).model_dump(mode="json")
        elif isinstance(event, RolloutResult):
            line["resume"] = event.id if self.rollout.grid(0).can_resume else None
        self.invocation.write_json(line)

    def _take_line(self, line: bytes) -> None:
        if not self.rollout.busy:
            return
        try:
            match parse_line(line):
                case {"type": "stop"}:
                    self.rollout.stop()
                case {"type": "answer", "id": str(id), "choice": str(choice), **more}:
                    self.rollout.answer(id, choice, value=more.get("value"))
                case {"type": "answer"}:
                    raise UsageError("cli.answer_incomplete")
                case _:
                    raise UsageError("cli.line_type_unknown")
        except UsageError as error:
            with suppress(BrokenPipeError):
                self.invocation.complain(error)
