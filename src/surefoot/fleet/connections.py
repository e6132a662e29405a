"""A rollout's connections, and what must be settled on a host before anything is changed."""

import asyncio
import os
from collections.abc import Callable, Iterator, Mapping

from surefoot.core.actions import RunAction
from surefoot.core.events import LOCAL_HOST, Emit
from surefoot.core.questions import Answer, Ask, Question
from surefoot.core.values import SurefootError
from surefoot.engine.workspace import Workspace
from surefoot.fleet.model import Job, Member
from surefoot.fleet.sudo import PASSWORD_VARIABLE, SharedSudo
from surefoot.hosts import open_host
from surefoot.hosts.base import Host
from surefoot.models import KEY_VARIABLES
from surefoot.policy.gate import ChangeFile, Decision, Intent, RunCommand, Standing, judge
from surefoot.runbooks.schema import HOST_NAME, file_of
from surefoot.runbooks.variables import evaluated
from surefoot.tools.editing import fill

Secrets = Callable[[Member], Mapping[str, str]]


class Connections:
    def __init__(
        self, workspace: Workspace, job: Job, secrets: Secrets, sudo: SharedSudo, ask: Ask, emit: Emit
    ) -> None:
        self._workspace, self._job, self.secrets = workspace, job, secrets
        self._sudo, self._ask, self._emit = sudo, ask, emit
        self._hosts: dict[str, Host] = {}
        """A closed host reconnects when it is used, and remembers what the user has told it."""
        self._needs_sudo: dict[str, bool] = {}
        self._names_host = HOST_NAME in job.runbook.model_dump_json()

    def variables(self, member: Member) -> dict[str, str]:
        """All but the secrets."""
        defaults = {name: value for name, value in self._job.runbook.vars.items() if value is not None}
        values = ({HOST_NAME: member.name} if self._names_host else {}) | defaults | member.variables
        return {name: value for name, value in values.items() if name not in member.secret_names}

    def cwd(self, member: Member) -> str | None:
        cwd = self._job.cwd and fill(self._job.cwd, {HOST_NAME: member.name} | self.variables(member))
        if member.target == LOCAL_HOST:
            return os.path.abspath(os.path.join(self._job.origin, os.path.expanduser(cwd or ".")))
        return cwd

    def host(self, member: Member) -> Host:
        async def ask(question: Question) -> Answer:
            return await self._sudo.answer(member.name, question, self._ask)

        if member.name not in self._hosts:
            self._hosts[member.name] = open_host(
                member.target,
                cwd=self.cwd(member),
                ssh_config=self._job.ssh_config,
                ask=ask,
                emit=self._emit,
                hidden_env=(*KEY_VARIABLES, PASSWORD_VARIABLE),
            )
        return self._hosts[member.name]

    async def prepare(self, member: Member, *, changing: bool) -> None:
        """Raises what would stop the runbook half way: a refusal by the gate, the login, or sudo."""
        if member.left_out:
            raise SurefootError(member.left_out.code, **member.left_out.values)
        if member.name not in self._needs_sudo:
            self._needs_sudo[member.name] = self._judge(member, changing=changing)
        await self.connect(member, sudo=self._needs_sudo[member.name])

    def _judge(self, member: Member, *, changing: bool) -> bool:
        """Whether the runbook needs sudo on this host."""
        settings, variables = self._workspace.settings, {**self.variables(member), **self.secrets(member)}
        intents = list(self._intents(variables))
        if name := evaluated(variables, (each.command for each in intents if isinstance(each, RunCommand))):
            raise SurefootError("runbook.value_would_run", name=name)
        standing = Standing(
            settings.permission,
            settings.allow,
            settings.deny,
            protected=self._workspace.home.protected,
            cwd=self.cwd(member),
            variables=variables,
        )
        judged = [(intent, judge(intent, standing)) for intent in intents]
        verdicts = [v for intent, v in judged if changing or not v.change or isinstance(intent, ChangeFile)]
        for verdict in verdicts:
            if changing and verdict.decision is Decision.REFUSE:
                raise SurefootError(verdict.reason.code, **verdict.reason.values)
        return any(verdict.sudo for verdict in verdicts)

    def _intents(self, variables: Mapping[str, str]) -> Iterator[Intent]:
        for step in self._job.runbook.steps:
            if step.check:
                yield RunCommand(step.check.strip())
            for action in step.actions:
                if isinstance(action, RunAction):
                    yield RunCommand(action.run)
                elif file := file_of(action):
                    yield ChangeFile(fill(file.path, variables), file.sudo)

    async def connect(self, member: Member, *, sudo: bool) -> None:
        host = self.host(member)
        await host.connect()
        if sudo:
            await self._sudo.unlock(member.name, host)

    async def release(self, member: Member) -> None:
        if host := self._hosts.pop(member.name, None):
            await host.close()

    async def close(self) -> None:
        hosts, self._hosts = self._hosts, {}
        await asyncio.gather(*(host.close() for host in hosts.values()))
