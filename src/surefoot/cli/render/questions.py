"""Puts the engine's questions to a person in a terminal."""

from contextlib import suppress
from typing import Any

from surefoot.api.drafts import check_kind
from surefoot.api.session import Session
from surefoot.cli.invocation import Invocation
from surefoot.cli.keyboard import Choice, Stop
from surefoot.cli.layout import Line, write
from surefoot.cli.render.draft import Draft
from surefoot.cli.render.drawing import question_lines
from surefoot.core.questions import Answer, Question, QuestionKind
from surefoot.views.panel import buttons, check_note

# `refuse` means "do it without a plan", so it must not be what a habitual "n" picks.
_KEYS = {
    "confirm": "y",
    "confirm_and_allow": "a",
    "refuse": "j",
    "discard": "n",
    "allow": "y",
    "allow_session": "a",
    "allow_always": "h",
    "it_ran": "i",
    "deny": "n",
    "retry": "r",
    "skip": "s",
    "abort": "x",
    "replan": "p",
    "roll_back": "u",
    "undo": "y",
    "undo_explained": "e",
    "cancel": "n",
    "wait": "w",
    "kill": "k",
    "revert": "b",
    "keep": "k",
}


async def ask(invocation: Invocation, question: Question, session: Session | None = None) -> Answer:
    """`question` is worded. Raises `keyboard.Stop` for Ctrl-C and `keyboard.Quit` for Ctrl-D."""
    keyboard, words, plan = invocation.keyboard, invocation.words, session.plan if session else None
    write(invocation.console, question_lines(question, plan, words))
    keyboard.deadline = question.reverts_at
    if question.kind is QuestionKind.PASSWORD:
        value = await keyboard.secret(words("cli.password"))
        return Answer(id=question.id, choice="submit" if value else "cancel", value=value or None)
    choices = [Choice(_KEYS[button.choice], button.choice, button.label) for button in buttons(question, words)]
    if question.kind is QuestionKind.PLAN and session and plan:
        return await Draft(invocation, session, plan).review(question, choices)
    if "retry" in question.options:
        choices.insert(1, Choice("c", "correct", words("cli.correct_and_retry")))
    write(invocation.console, [Line()])
    while True:
        choice = await keyboard.choose(choices)
        with suppress(Stop):  # At a follow-up, Ctrl-C goes back to the choices.
            return Answer.model_validate(
                {"id": question.id, "choice": choice, **await _more(invocation, question, choice)}
            )


async def _more(invocation: Invocation, question: Question, choice: str) -> dict[str, Any]:
    keyboard, words = invocation.keyboard, invocation.words
    if choice == "correct":
        check = await keyboard.text(words("cli.new_check"), question.command or "")
        note = check_note(check_kind(check, {}), words)
        if note and check != question.command and not await keyboard.confirm(words("cli.use_check", note=note)):
            raise Stop
        return {"choice": "retry", "check": check}
    if choice == "replan" or (
        choice == "deny" and question.kind is QuestionKind.APPROVAL and "it_ran" not in question.options
    ):
        return {"note": await keyboard.text(words("cli.note")) or None}
    return {}
