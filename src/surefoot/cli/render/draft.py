"""Reviewing and editing a draft."""

import re
from collections.abc import Sequence
from contextlib import suppress

from surefoot.api.drafts import MOST_STEPS, as_proof, revised
from surefoot.api.session import Session
from surefoot.cli.invocation import Invocation
from surefoot.cli.keyboard import Choice, Stop
from surefoot.cli.layout import Line, line, write
from surefoot.cli.render.drawing import draft_lines
from surefoot.core.hosts import brief, select
from surefoot.core.plan import Plan, Step
from surefoot.core.questions import Answer, EditedStep, Question
from surefoot.core.values import UsageError

_EDITS = {
    "t N": "cli.edit_title",
    "c N": "cli.edit_check",
    "k N": "cli.edit_temporary",
    "h N": "hosts.edit_host",
    "p": "cli.edit_proof",
    "m N TO": "cli.edit_move",
    "r N": "cli.edit_remove",
    "+": "cli.edit_add",
    "Enter": "cli.edit_done",
}


class Draft:
    def __init__(self, invocation: Invocation, session: Session, plan: Plan) -> None:
        self._session, self._hosts, self._proof_hosts = session, session.state.info.hosts, plan.proof_hosts
        self._invocation, self._keyboard, self._words = invocation, invocation.keyboard, invocation.words
        self._plan, self._proof = plan, plan.proof
        self._finished = [step for step in plan.steps if not step.is_open]
        self._steps = [step for step in plan.steps if step.is_open]
        self._detail = False

    async def review(self, question: Question, choices: Sequence[Choice]) -> Answer:
        own = [Choice("e", "edit", self._words("cli.edit"))]
        if any(step.detail for step in self._steps):
            own.append(Choice("d", "detail", self._words("cli.detail")))
        while True:
            write(self._invocation.console, [Line(), line((self._words("cli.confirm_explained"), "dim"), lead="  ")])
            choice = await self._keyboard.choose([*choices, *own])
            if choice == "detail":
                self._detail = not self._detail
                self._draw()
            elif choice == "edit":
                await self._edit()
            else:
                proof = None if self._proof == self._plan.proof else self._proof or ""
                answer = Answer(
                    id=question.id, choice=choice, steps=self._edits(), proof=proof, proof_hosts=self._proof_hosts
                )
                try:
                    self._session.check(answer)
                    return answer
                except UsageError as error:  # The edits stay, to be corrected.
                    self._invocation.complain(error)

    def _edits(self) -> tuple[EditedStep, ...] | None:
        """Every field is spelt out, so that what is confirmed is exactly what was shown."""
        if (*self._finished, *self._steps) == self._plan.steps:
            return None
        return tuple(EditedStep(keep=True, **dict(step)) for step in self._steps)

    def _draw(self) -> None:
        held = self._plan.proof_held_in_draft and self._proof == self._plan.proof
        edited = {"steps": (*self._finished, *self._steps), "proof": self._proof, "proof_held_in_draft": held}
        plan = self._plan.model_copy(update=edited | {"proof_hosts": self._proof_hosts})
        plan = plan if plan == self._plan else plan.model_copy(update={"summary": ""})
        write(self._invocation.console, [Line(), *draft_lines(plan, self._words, detail=self._detail)])

    async def _edit(self) -> None:
        while True:
            write(self._invocation.console, [Line()])
            self._keyboard.offer(
                [(keys, self._words(code)) for keys, code in _EDITS.items() if self._hosts or keys[0] != "h"]
            )
            try:
                typed = await self._keyboard.text(self._words("cli.edit"))
            except Stop:
                return
            if not typed:
                return
            try:
                with suppress(Stop):
                    await self._apply(typed[0].lower(), [int(n) for n in re.findall(r"\d{1,9}", typed)], typed)
                    self._draw()
            except UsageError as error:
                self._invocation.complain(error)

    async def _apply(self, key: str, numbers: list[int], typed: str) -> None:
        steps = self._steps
        match key, [self._index(number) for number in numbers] if key != "+" else []:
            case "t", [index]:
                steps[index] = await self._retitled(steps[index])
            case "c", [index]:
                check = await self._keyboard.text(self._words("cli.new_check"), steps[index].check or "")
                steps[index] = steps[index] if check == steps[index].check else revised(steps[index], check=check)
            case "k", [index]:
                steps[index] = revised(steps[index], temporary=not steps[index].temporary)
            case "p", []:
                proof = as_proof(await self._keyboard.text(self._words("cli.new_proof"), self._proof or ""), {})
                self._proof_hosts, self._proof = await self._where(self._proof_hosts) if proof else (), proof
            case "h", [index] if self._hosts:
                steps[index] = revised(steps[index], hosts=await self._where(steps[index].hosts))
            case "m", [index, to]:
                steps.insert(to, steps.pop(index))
            case "r", [index]:
                _require_count(len(steps) - 1)
                del steps[index]
            case "+", _:
                _require_count(len(steps) + 1)
                if title := typed[1:].strip() or await self._keyboard.text(self._words("cli.new_title")):
                    check = await self._keyboard.text(self._words("cli.new_check"))
                    steps.append(revised(None, title=title, check=check, hosts=await self._where(())))
            case _:
                raise UsageError("cli.edit_unknown")

    async def _where(self, now: Sequence[str]) -> tuple[str, ...]:
        if not self._hosts:
            return ()
        return select(self._hosts, await self._keyboard.text(self._words("hosts.new_host"), brief(now)))

    def _index(self, number: int) -> int:
        first, last = len(self._finished) + 1, len(self._finished) + len(self._steps)
        if not first <= number <= last:
            raise UsageError("cli.edit_no_such_step", first=first, last=last)
        return number - first

    async def _retitled(self, step: Step) -> Step:
        title = await self._keyboard.text(self._words("cli.new_title"), step.title)
        if title in ("", step.title):
            return step
        if (step.actions or step.check) and not await self._keyboard.confirm(self._words("cli.keep_actions")):
            return revised(step, title=title, actions=(), check=None, stops=(), temporary=False)
        return revised(step, title=title)


def _require_count(count: int) -> None:
    if not 1 <= count <= MOST_STEPS:
        raise UsageError("run.step_count", count=count, most=MOST_STEPS)
