"""The two ways in which a session gets a named secret: the model's tool, and what the user types or attaches."""

import secrets
from collections.abc import Callable
from datetime import date
from functools import partial
from typing import Any, Literal, TypeVar

from pydantic import Field

from surefoot.actions.base import Context, Halt, Operation, Outcome, Tool
from surefoot.actions.variables import OLD
from surefoot.core.actions import Strict
from surefoot.core.events import NO_HOST, CallStatus, Notice, SecretSource
from surefoot.core.messages import Call
from surefoot.core.plan import Plan, PlanState
from surefoot.core.questions import Answer, EditedStep
from surefoot.core.text import one_line
from surefoot.core.values import Phrase, SurefootError, UsageError, phrase
from surefoot.engine.secrets import SessionSecrets, site_of, typed_value
from surefoot.hosts.marks import has_moved_on
from surefoot.policy.secrets.commands import Inexact, with_variables
from surefoot.policy.secrets.context import Span
from surefoot.policy.secrets.naming import name_after, typed_literals, typed_secrets, with_references
from surefoot.policy.secrets.redaction import Redactor
from surefoot.policy.shell.environment import is_reserved
from surefoot.store.database import StoreFailure
from surefoot.store.journal import Journal
from surefoot.store.vault import Secret, is_plain_word

MOST_SECRETS = 40
"""Further ones in a message become placeholders."""
_USE = """Write ${{{{ {name} }}}} in a file, and "${name}" in a command, also under sudo. Feed it to a program \
through stdin or the environment, since ps shows arguments."""
_KEPT = 'Its value is unchanged. Source "rotate" makes a new one.'
_REPLACED = "The value before is {name}{old}, for an edit's old_text and a command's undo."
TYPED = """The user gave these secrets, which you never see: {names}. Write ${{{{ name }}}} in a file, \
and "$name" in a command."""
TAKEN_BACK = "These secrets have their value from before the rotation again: {names}."
Typed = TypeVar("Typed", Answer, EditedStep)


class SecretRequest(Strict):
    name: str = Field(pattern=r"^[A-Za-z][A-Za-z0-9_]{0,59}$")
    source: Literal["generate", "rotate", "ask"]


class MakeSecret(Tool[SecretRequest]):
    name = "secret"
    description = 'A value you never see: ${{ name }} in files, "$name" in commands.'
    arguments = SecretRequest

    def __init__(self, owner: SessionSecrets) -> None:
        self._secrets = owner

    async def prepare(self, context: Context, call: Call, arguments: SecretRequest) -> Operation:
        name, info = arguments.name, context.journal.state.info
        if is_reserved(name) or name in info.variables:
            raise Halt(CallStatus.INVALID, phrase("secret.reserved_name", name=name))

        async def perform() -> Outcome:
            try:
                said = await self._make(context, name, arguments.source)
            except (Halt, SurefootError):
                self._secrets.withhold(name)
                raise
            has_old = name + OLD in self._secrets.values and said.code != "secret.kept"
            more = _KEPT if said.code == "secret.kept" else _REPLACED.format(name=name, old=OLD) * has_old
            return Outcome(phrase=said, remark=f"{_USE.format(name=name)} {more}".strip())

        return Operation(perform)

    async def _make(self, context: Context, name: str, source: SecretSource) -> Phrase:
        owner, state = self._secrets, context.journal.state
        named = state.secrets.get(name)
        current = owner.vault.get(named.id) if named else None
        if name in owner.values and (source == "generate" or current is None):
            return phrase("secret.kept", name=name)
        if source == "ask":
            value = await self._typed(context, phrase("secret.ask", name=name))
            owner.name(Secret(name=name, value=value, lasting=False, previous=current and current.id), source)
            return phrase("secret.given", name=name)
        if named and current:
            # A second value in the middle of the work would leave two places that disagree.
            is_at_work = state.live_plan and state.live_plan.state is PlanState.EXECUTING and owner.uses(named)
            is_fresh = not owner.uses(named) or (state.runs and named.seq > state.runs[-1].seq)
            if is_at_work or (named.source == "rotate" and is_fresh):
                return phrase("secret.not_again", name=name)
        site = await site_of(context.place.target, context.host, context.place.cwd)
        marks = await context.host.marks.find(site.folder, name)
        is_behind = has_moved_on(marks, owner.vault.marks(name, site))  # Another computer has given it a value.
        if is_behind and (current is None or current.lasting):
            current = None
        else:
            current = current or next(iter(owner.vault.history(name, site)), None)
        if source == "rotate":
            rotation = f"{date.today()}-{secrets.token_hex(2)}"
            owner.name(Secret(name=name, rotation=rotation, previous=current and current.id), source)
            owner.withhold(name + OLD)
            return phrase("secret.rotated", name=name)
        if current is None and is_behind:
            value = await self._typed(context, phrase("secret.ask_for_the_hosts", name=name, host=site.host))
            owner.name(current := Secret(name=name, value=value), source)
            owner.vault.note_use(current.id, site, marks)
            return phrase("secret.kept", name=name)
        owner.name(current or Secret(name=name), source)
        return phrase("secret.kept" if current else "secret.generated", name=name)

    async def _typed(self, context: Context, why: Phrase) -> str:
        if not (value := await typed_value(why, context.ask)):
            code = "secret.not_given" if why.code == "secret.ask" else "secret.not_known"
            raise Halt(CallStatus.DENIED, phrase(code, name=why.values["name"]))
        return value


class Namer:
    """Takes the secrets out of the user's text before it is sent or stored."""

    def __init__(self, owner: SessionSecrets, journal: Journal, redactor: Redactor) -> None:
        self._secrets, self._journal, self._redactor = owner, journal, redactor
        self._untold: dict[str, None] = {}

    def named(self, text: str, *, attached: bool = False) -> str:
        """A plain word in an `attached` file, as in `password: postgres`, gets no name that hides it everywhere."""
        pieces: list[str] = []
        values: dict[str, str] = {}
        copied = 0
        for start, end in typed_secrets(text, self._redactor):
            value = text[start:end]
            if attached and is_plain_word(value):
                pieces += [text[copied:start], self._redactor.placeholder(value)]
            else:
                before = "".join((*pieces[-2:], text[copied:start]))  # Without the secret ahead of it.
                values[value] = values.get(value) or self._stand_in(value, before)
                pieces += [text[copied:start], values[value]]
            copied = end
        text = "".join((*pieces, text[copied:]))
        for value in sorted((value for value in values if len(value) >= 8), key=len, reverse=True)[:MOST_SECRETS]:
            text = text.replace(value, values[value])  # Where it stands again, with nothing to know it by.
        return self._redactor.redact_literals(text)

    def in_answer(self, answer: Answer) -> Answer:
        """Raises `UsageError` for a secret in a command or a file that no name can replace exactly."""
        plan = self._journal.state.plan
        proposed = _texts_of(plan) if plan else set()

        def if_typed(rewrite: Callable[[str], str]) -> Callable[[str], str]:
            return lambda text: text if text in proposed else rewrite(text)

        prose, file = if_typed(self.named), if_typed(partial(self._exactly, with_references))
        command = if_typed(partial(self._exactly, with_variables))

        def step(edited: EditedStep) -> EditedStep:
            return _rewritten(
                edited,
                actions=lambda actions: tuple(each.rewritten(command if each.is_shell else file) for each in actions),
                check=command,
                title=prose,
                detail=prose,
                stops=lambda names: tuple(map(prose, names)),
            )

        ways = {"steps": lambda steps: tuple(map(step, steps)), "proof": command, "check": command, "note": self.named}
        _rewritten(answer, **ways)  # A secret that is plain to see in a later field is then known in the first.
        return _rewritten(answer, **ways)

    def _exactly(self, put: Callable[[str, dict[Span, str]], str], text: str) -> str:
        if not (spans := typed_literals(text, self._redactor)):
            return text
        shown = one_line(text[: spans[0][0]])[-60:] + "…"  # What follows a secret may be more of it.
        try:
            put(text, dict.fromkeys(spans, "name"))  # Nothing is named whose value is in doubt.
        except Inexact as inexact:
            raise UsageError(f"secret.typed_{inexact.obstacle}", text=shown) from None
        names, after = {}, 0
        for start, end in spans:
            if not (name := self._name_of(text[start:end], text[after:start])):
                raise UsageError("secret.typed_without_name", text=shown)
            names[start, end], after = name, end
        return put(text, names)

    def _stand_in(self, value: str, before: str) -> str:
        name = self._name_of(value, before)
        return f"${{{{ {name} }}}}" if name else self._redactor.placeholder(value)

    def _name_of(self, value: str, before: str) -> str | None:
        owner, state = self._secrets, self._journal.state
        name = next((name for name, known in owner.values.items() if known == value), None)
        # Surefoot's own keys and passwords are not the model's to use.
        is_free = self._redactor.redact_literals(value) == value or value in owner.known
        if name is None and is_free and len(self._untold) < MOST_SECRETS and state.info.host != NO_HOST:
            name = name_after(before, {*owner.values, *state.info.variables})
            try:
                owner.name(Secret(name=name, value=value, lasting=False), "typed")
                self._untold[name] = None
            except StoreFailure:
                name = None
        return name

    def announce(self) -> str:
        """Tells the user of the names since the last time, and returns what the model must know."""
        names, self._untold = ", ".join(self._untold), {}
        self._journal.emit(*([Notice(phrase=phrase("secret.typed", names=names))] if names else []))
        return TYPED.format(names=names) if names else ""


def _texts_of(plan: Plan) -> set[str | None]:
    """An answer may send them back, and they are not the user's."""
    texts = {text for step in plan.steps for action in step.actions for _, text in action.texts()}
    return texts.union([plan.proof], *((step.title, step.detail, step.check, *step.stops) for step in plan.steps))


def _rewritten(typed: Typed, **ways: Callable[[Any], Any]) -> Typed:
    """A field that was left out stays so."""
    return typed.model_copy(update={key: way(value) for key, way in ways.items() if (value := getattr(typed, key))})
