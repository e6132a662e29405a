"""The one owner of secret values. A runbook's given ones live in memory, and the named ones in the vault."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import chain

from surefoot.actions.base import Context, Halt
from surefoot.actions.variables import OLD, empty_variable, secrets_named, undeclared
from surefoot.core.actions import Action
from surefoot.core.events import CallStatus, SecretNamed, SecretSource
from surefoot.core.messages import Turn
from surefoot.core.plan import PlanState
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.state.ledger import Change, ChangeState
from surefoot.core.values import Phrase, SurefootError, UsageError, phrase
from surefoot.hosts import Host
from surefoot.hosts.marks import UNDONE, has_moved_on, new_mark, of_secret, standing
from surefoot.store.database import StoreFailure
from surefoot.store.journal import Journal
from surefoot.store.vault import Replacement, Secret, Site, Vault


class Secrets:
    def __init__(self, given: Mapping[str, str] = {}) -> None:
        self.values = dict(given)

    async def obtain(self, names: Iterable[str], ask: Ask) -> dict[str, str]:
        """Each as it was given, or from the environment variable of its name, or from the user, once."""
        found = {}
        for name in names:
            if name not in self.values:
                value = os.environ.get(name) or await typed_value(phrase("fleet.secret_value", name=name), ask)
                if value is None:
                    raise UsageError("fleet.secret_missing", name=name)
                self.values[name] = value
            found[name] = self.values[name]
        return found


async def typed_value(why: Phrase, ask: Ask) -> str | None:
    answer = await ask(question(QuestionKind.PASSWORD, why))
    usable = answer.choice == "submit" and not re.search("[\0\ud800-\udfff]", answer.value or "")
    return answer.value or "" if usable else None


async def site_of(name: str, host: Host, cwd: str | None) -> Site:
    found = await host.locate()
    return Site(name, found.machine, found.folder if cwd else "")


class SessionSecrets(Secrets):
    def __init__(self, journal: Journal, vault: Vault, given: Mapping[str, str]) -> None:
        super().__init__(given)
        self._journal, self._state, self.vault = journal, journal.state, vault
        self.stand_ins: dict[str, str] = {}
        """What the gate judges by, so that none of its reasons can quote a value."""
        self.keeper: Context | None = None
        """In a rollout: its own host, whose values they are, wherever a step uses them."""
        self._others: list[str] = []
        self._on_machines: dict[str, list[str]] = {}
        self.catch_up()

    def catch_up(self) -> None:
        self._on_machines = {}
        with suppress(StoreFailure):  # Without the file, a secret is missing where it is needed.
            self._others = self.vault.to_hide(self._targets, self._state.info.id)
            for name, named in self._state.secrets.items():
                if secret := self.vault.get(named.id):
                    self._hold(name, secret.value)

    @property
    def _targets(self) -> list[str]:
        return [host.target for host in self._state.info.hosts] or [self._state.info.host]

    def _hold(self, name: str, value: str) -> None:
        self._others.append(self.values.get(name, value))
        self.values[name], self.stand_ins[name] = value, re.sub(r"\w", "x", value)

    @property
    def known(self) -> Iterator[str]:
        """Every value that no output may show."""
        for machine in {host.machine for host in self._state.hosts.values() if host.machine} - self._on_machines.keys():
            with suppress(StoreFailure):
                self._on_machines[machine] = self.vault.to_hide_on(machine)
        return iter(dict.fromkeys(chain(self.values.values(), self._others, *self._on_machines.values())))

    def value_of(self, name: str) -> str:
        if name not in self.values:
            raise UsageError("secret.value_gone", name=name)
        return self.values[name]

    def name(self, secret: Secret, source: SecretSource) -> None:
        """The value is on disk before the log names it, and the log before anything uses it."""
        info = self._state.info
        about = {"session": info.id, "host": secret.host or info.host, "scope": secret.scope or info.hosts_file or ""}
        self.vault.keep(secret.model_copy(update=about))
        self._bind(secret.name, secret, source)
        if previous := self.vault.get(secret.previous):
            self._bind(secret.name + OLD, previous, "previous")

    def withhold(self, name: str) -> None:
        """For one that has no value, so that nothing runs with an empty one in its place."""
        if name not in self.values:
            self._journal.emit(SecretNamed(name=name, id="", source="ask"))

    async def obtain(self, names: Iterable[str], ask: Ask) -> dict[str, str]:
        for name in self._state.info.secret_names:  # A host that got its first value by a rotation has no older one.
            if name.endswith(OLD) and name not in self.values and name.removesuffix(OLD) in self._state.secrets:
                self.values[name] = self.value_of(name.removesuffix(OLD))
        return await super().obtain(names, ask)

    def _bind(self, name: str, secret: Secret, source: SecretSource) -> None:
        self._hold(name, secret.value)
        self._journal.emit(SecretNamed(name=name, id=secret.id, source=source, rotation=secret.rotation))

    async def require_declared(self, context: Context, action: Action, *, change: bool, check: bool) -> None:
        """A secret that this session has not asked for would be empty in a command, and plain text in a file."""
        await self._refuse_known_name(context, action, change=change)
        commands = [text for _, text in action.texts() if action.is_shell]
        given = {*self._state.secret_names, *self._state.info.variables}
        if why := await empty_variable(context.host, commands, commands if check else (), given):
            raise Halt(CallStatus.FAILED, why)

    async def _refuse_known_name(self, context: Context, action: Action, *, change: bool) -> None:
        if not (names := sorted({name.removesuffix(OLD): name for name in undeclared(self._state, action)}.items())):
            return
        marks, folder = set[str](), ""
        if change:  # Another computer may have given it.
            folder = (await _site(context)).folder
            marks = await context.host.marks.find(folder, *dict(names))
        for stem, name in names:
            if standing(of_secret(marks, stem, folder)) or self._is_known(stem):
                code = "secret.not_in_runbook" if self._state.info.rollout else "secret.undeclared"
                raise Halt(CallStatus.FAILED, phrase(code, name=name))

    def _is_known(self, name: str) -> bool:
        """To the vault, or from a call for it that was invalid, perhaps in one round with its use."""
        calls = (call for each in self._state.transcript if isinstance(each, Turn) for call in each.reply.calls)
        with suppress(StoreFailure):
            if self.vault.has_name(name):
                return True
        return any(call.name == "secret" and f'"{name}"' in call.arguments for call in calls)

    async def before_use(self, context: Context, action: Action) -> None:
        """From its first change on, a generated value is the host's."""
        names = sorted(secrets_named(self._state, action) & self._state.secrets.keys())
        for named in (named for name in names if (named := self._state.secrets[name]).is_generated):
            if self.keeper and self.keeper is not context and named.source == "generate":
                await self._spare_own_value(context, named)
            await self._give(self.keeper or context, named)

    async def _give(self, context: Context, named: SecretNamed) -> None:
        site, marks, history = await self._spare_own_value(context, named)
        known = self.vault.marks(named.name, site)
        if history and history[0].id == named.id and not has_moved_on(marks, known):
            return
        mark, state = new_mark(named.name, site.folder, named.rotation), self._state
        if history or standing(marks) or named.source == "rotate":
            about = {"name": named.name, "id": named.id, "machine": site.machine, "folder": site.folder, "mark": mark}
            self.vault.note_replacement(
                Replacement(session=state.info.id, seq=state.seq, place=context.place.name, **about)
            )
        await context.host.marks.leave(mark)
        self.vault.note_use(named.id, site, {*marks, mark})

    async def _spare_own_value(self, context: Context, named: SecretNamed) -> tuple[Site, set[str], list[Secret]]:
        """A value of another host, or one that has been replaced since, must not rotate this one's by accident."""
        site = await _site(context)
        marks, history = await context.host.marks.find(site.folder, named.name), self.vault.history(named.name, site)
        is_latest = not has_moved_on(marks, self.vault.marks(named.name, site))
        is_new = named.source == "rotate" and all(each.id != named.id for each in history)
        if is_new or (is_latest and all(each.value == self.values[named.name] for each in history[:1])):
            return site, marks, history
        why = phrase("hosts.has_own_secret", name=named.name, host=context.place.label)
        if (await context.ask(question(QuestionKind.APPROVAL, why, options=("allow", "deny")))).choice != "allow":
            raise Halt(CallStatus.DENIED, why)
        return site, marks, history

    def uses(self, named: SecretNamed | Replacement) -> list[Change]:
        since = (change for change in self._state.ledger if change.started.seq > named.seq)
        return [each for each in since if each.action and named.name in secrets_named(self._state, each.action)]

    async def take_back(self, hosts: Mapping[str, Host]) -> list[str]:
        """Where no change with a new value stands, the host has the earlier one. Returns the names that do again."""
        with suppress(StoreFailure):
            for made in self.vault.replacements(self._state.info.id):
                uses = [change for change in self.uses(made) if self.keeper or change.host == made.place]
                if not _any_stands(uses):
                    self.vault.take_back(made)
                    with suppress(SurefootError):  # Without the mark, the next run asks for the value.
                        if hosts[made.place].is_connected:
                            await hosts[made.place].marks.leave(made.mark + UNDONE)
        # A run that is only paused goes on with the values that it has.
        generated = [named for named in self._state.secrets.values() if named.is_generated and not self._state.run]
        return [named.name for named in generated if self._name_previous(named)]

    def _name_previous(self, named: SecretNamed) -> bool:
        """For a rotation that was undone, or whose plan was cancelled first."""
        state, secret = self._state, self.vault.get(named.id)
        was_cancelled = state.plan and state.plan.state is PlanState.CANCELLED and state.plan_seq > named.seq
        is_over = self.uses(named) or was_cancelled if named.source == "rotate" else not self.keeper
        previous = self.vault.get(secret.previous) if secret and is_over and not self.vault.is_used(named.id) else None
        if previous:
            self.name(previous, "generate" if previous.lasting else "ask")
        return previous is not None


async def _site(context: Context) -> Site:
    return await site_of(context.place.target, context.host, context.place.cwd)


def _any_stands(uses: Sequence[Change]) -> bool:
    """A command that failed has no way back. It goes with the rest, once that is undone."""
    left = [change for change in uses if change.stands and change.own_undo is not CallStatus.OK]
    was_undone = any(change.state is ChangeState.UNDONE or change.own_undo is CallStatus.OK for change in uses)
    return any(change.state is not ChangeState.FAILED or not was_undone for change in left)
