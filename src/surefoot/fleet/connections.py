"""A rollout's connections, and what must be settled on a host before anything is changed."""

import asyncio
import os
from collections.abc import Iterator, Mapping
from concurrent.futures import Future

from surefoot.actions.imaging import seen_through
from surefoot.actions.sources import Source, measure, require_source
from surefoot.actions.transfer import located
from surefoot.actions.variables import empty_variable
from surefoot.core.actions import fill
from surefoot.core.events import LOCAL_HOST, Emit
from surefoot.core.hosts import SessionHost
from surefoot.core.plan import Step
from surefoot.core.questions import Ask
from surefoot.core.undo import Gap
from surefoot.core.values import Phrase, SurefootError, phrase
from surefoot.engine.reach import can_guard
from surefoot.engine.secrets import site_of
from surefoot.engine.workspace import Workspace
from surefoot.fleet.generated import GeneratedSecrets
from surefoot.fleet.members import MemberSecrets
from surefoot.fleet.model import Assignment, Member
from surefoot.hosts import Host, open_host
from surefoot.hosts.base import ImageRequest
from surefoot.hosts.shared import SharedAttempt
from surefoot.hosts.sudo import SharedSudo
from surefoot.models import KEY_VARIABLES
from surefoot.policy.gate import ChangeFile, Decision, Intent, RunCommand, Standing, judge
from surefoot.policy.shell.access import may_cut_access
from surefoot.policy.shell.footprint import Footprint, footprint
from surefoot.policy.shell.touches import Touch
from surefoot.runbooks.schema import HOST_NAME, RunbookStep, hosts_named
from surefoot.runbooks.variables import evaluated
from surefoot.store.rollouts import Rollouts
from surefoot.store.vault import Site
from surefoot.tools.toolbox import intent_of


class Connections:
    def __init__(
        self, workspace: Workspace, job: Assignment, secrets: MemberSecrets, sudo: SharedSudo, ask: Ask, emit: Emit
    ) -> None:
        self._workspace, self._job, self._secrets = workspace, job, secrets
        self._sudo, self._ask, self._emit = sudo, ask, emit
        self._hosts: dict[str, Host] = {}
        """A closed host reconnects when it is used, and remembers what the user has told it."""
        self.generated = GeneratedSecrets(job, workspace.store.vault, secrets.peers, secrets.scope)
        self._shared: dict[SessionHost, Host] = {}
        self._joining: dict[SessionHost, SharedAttempt[[Host, bool], None]] = {}
        self._needs_sudo: dict[tuple[str, str], bool] = {}
        """By member, and by the name of one of its hosts."""
        self._names_host = HOST_NAME in job.runbook.model_dump_json()
        self._first_upload: Future[Source] | None = None
        """It is hashed while the hosts log in and the user reads."""

    def variables(self, member: Member) -> dict[str, str]:
        """All but the secrets."""
        defaults = {name: value for name, value in self._job.runbook.vars.items() if value is not None}
        values = ({HOST_NAME: member.name} if self._names_host else {}) | defaults | member.variables
        return {name: value for name, value in values.items() if name not in member.secret_names}

    def cwd(self, member: Member, other: SessionHost | None = None) -> str | None:
        host = other or member
        cwd = self._job.cwd and fill(self._job.cwd, self.variables(member) | {HOST_NAME: host.name})
        if host.target == LOCAL_HOST:
            return os.path.abspath(os.path.join(self._job.origin, os.path.expanduser(cwd or ".")))
        return cwd

    def places(self, member: Member) -> list[SessionHost]:
        """The hosts of its sessions, its own first. That has a name only beside others."""
        own = SessionHost(name=member.name if member.elsewhere else "", target=member.target, cwd=self.cwd(member))
        return [own, *(each.model_copy(update={"cwd": self.cwd(member, each)}) for each in member.elsewhere)]

    def steps(self, member: Member, secrets: Mapping[str, str] = {}) -> tuple[Step, ...]:
        return self._job.runbook.plan_steps({**self.variables(member), **secrets}, self.places(member)[0].name)

    def proof_hosts(self, member: Member) -> tuple[str, ...]:
        runbook = self._job.runbook
        return (
            hosts_named(runbook.proof_host, self.variables(member), self.places(member)[0].name)
            if runbook.proof
            else ()
        )

    def host(self, member: Member, place: SessionHost | None = None) -> Host:
        """Its own, or one that all the members that name it share."""
        if place and place.name not in ("", member.name):
            if place not in self._shared:
                self._shared[place] = self._open(place.target, place.cwd, member)
            return self._shared[place]
        if member.name not in self._hosts:
            self._hosts[member.name] = self._open(member.target, self.cwd(member), member)
            if port := Rollouts(self._workspace.store).port(self._job.id, member.name):
                self._hosts[member.name].ssh.port = port
        return self._hosts[member.name]

    def _open(self, target: str, cwd: str | None, member: Member) -> Host:
        hidden, ask = (*KEY_VARIABLES, *member.secret_names), self._ask
        host = open_host(target, cwd=cwd, ssh_config=self._job.ssh_config, ask=ask, emit=self._emit, hidden_env=hidden)
        host.share_sudo(self._sudo)
        return host

    def _steps_on(self, member: Member, place: SessionHost) -> list[RunbookStep]:
        own, variables = self.places(member)[0].name, self.variables(member)
        return [s for s in self._job.runbook.steps if place.name in (hosts_named(s.host, variables, own) or ("",))]

    async def warning(self, member: Member) -> Phrase | None:
        """For a host on which a step may cut access with no timer to bring it back."""
        for place in (each for each in self.places(member) if each.target != LOCAL_HOST):
            actions = [a for step in self._steps_on(member, place) for a in step.actions if may_cut_access(a)]
            if actions and not await can_guard(
                self.host(member, place), actions, self._workspace.settings.lockout_timer
            ):
                return phrase("access.cannot_arm", host=place.name or member.name)
        return None

    async def prepare(self, member: Member, *, changing: bool) -> dict[str, str]:
        """Returns its given secrets. Raises what would stop the runbook half way: the gate, the login, or sudo."""
        if member.left_out:
            raise SurefootError(member.left_out.code, **member.left_out.values)
        secrets = await self._secrets.of(member, self._ask)
        own, *others = places = self.places(member)
        for place in (each for each in places if (member.name, each.name) not in self._needs_sudo):
            variables = dict.fromkeys(member.secret_names, "secret") | self.variables(member) | secrets
            self._needs_sudo[member.name, place.name] = self._judge(member, place, variables, changing=changing)
        await self.connect(member, sudo=self._needs_sudo[member.name, own.name])
        for place in others:
            join = self._joining.setdefault(place, SharedAttempt(self._connect))
            await join(self.host(member, place), self._needs_sudo[member.name, place.name])
        for place in places if changing else ():
            await self._require_variables(member, place)
        for wanted in (each for each in self._job.runbook.generate if each.name not in secrets):
            site, host = await self.site(member), self.host(member)
            await self.generated.find(wanted, site, host, self.variables(member), self._ask, keep=changing)
        return secrets

    async def _require_variables(self, member: Member, place: SessionHost) -> None:
        given = {*self.variables(member), *member.secret_names}
        commands = [each.command for each in self._intents(member, place, {}) if isinstance(each, RunCommand)]
        steps = list(self._steps_on(member, place))
        commands += [each.own_undo or "" for step in steps for each in step.actions]
        checks = {text.strip() for text in (self._job.runbook.proof, *(step.check for step in steps)) if text}
        if why := await empty_variable(self.host(member, place), commands, checks.intersection(commands), given):
            raise SurefootError(why.code, **why.values)

    async def site(self, member: Member) -> Site:
        return await site_of(member.target, self.host(member), self.cwd(member))

    def _judge(self, member: Member, place: SessionHost, variables: Mapping[str, str], *, changing: bool) -> bool:
        """Whether the runbook needs sudo on this host."""
        settings = self._workspace.settings
        intents = list(self._intents(member, place, variables))
        for action in (action for step in self._job.runbook.steps for action in step.actions):
            if not action.changes_host:
                break  # A download may bring what a later upload sends.
            if action.local_path:
                require_source(path := located(fill(action.local_path, variables), self._job.folder))
                self._first_upload = self._first_upload or measure(path)
        if name := evaluated(variables, (each.command for each in intents if isinstance(each, RunCommand))):
            raise SurefootError("runbook.value_would_run", name=name)
        standing = Standing(
            settings.permission,
            settings.allow,
            settings.deny,
            protected=self._workspace.home.protected,
            cwd=place.cwd,
            variables=variables,
        )
        judged = [(intent, judge(intent, standing)) for intent in intents]
        verdicts = [v for intent, v in judged if changing or not v.change or isinstance(intent, ChangeFile)]
        for verdict in verdicts:
            if changing and verdict.decision is Decision.REFUSE:
                raise SurefootError(verdict.reason.code, **verdict.reason.values)
        return any(verdict.sudo for verdict in verdicts)

    def _intents(self, member: Member, place: SessionHost, variables: Mapping[str, str]) -> Iterator[Intent]:
        if self._job.runbook.proof and place.name in (self.proof_hosts(member) or ("",)):
            yield RunCommand(self._job.runbook.proof.strip())
        for step in self._steps_on(member, place):
            if step.check:
                yield RunCommand(step.check.strip())
            for action in step.actions:
                yield intent_of(action if action.is_shell else action.rewritten(lambda text: fill(text, variables)))

    async def survey(self, member: Member) -> tuple[Gap, ...]:
        """What the before-images of the runbook's deletions and overwrites would lack now."""
        return tuple([gap for place in self.places(member) for gap in await self._survey(member, place)])

    async def _survey(self, member: Member, place: SessionHost) -> tuple[Gap, ...]:
        variables = self.variables(member)
        commands = (
            action.subject for step in self._steps_on(member, place) for action in step.actions if action.is_shell
        )
        footprints = [footprint(command, variables) for command in commands]
        with_sudo = {pattern for found in footprints for pattern in found.with_sudo}
        at_risk = [
            each
            for found in footprints
            for each in found.targets
            if each.touch in (Touch.REMOVE, Touch.WRITE)
            or each.via
            or each.pattern in with_sudo
            or (found.chowns and each.touch.startswith(Touch.OWN))
        ]
        undos = {each for found in footprints for each in found.sudo_undos}
        if not ((at_risk or with_sudo or undos) and self._workspace.settings.before_images):
            return ()
        sudo = self._needs_sudo[member.name, place.name]
        whole = Footprint(at_risk, with_sudo=with_sudo, sudo_undos=undos, chowns=True)
        for program, patterns in (each for found in footprints for each in found.sudo_programs.items()):
            whole.sudo_programs.setdefault(program, set()).update(patterns)
        gaps = await self.host(member, place).images.survey(ImageRequest("", "", whole, sudo), sudo=sudo)
        return tuple(seen_through(gaps, sudo))

    async def connect(self, member: Member, *, sudo: bool) -> None:
        await self._connect(self.host(member), sudo)

    async def _connect(self, host: Host, sudo: bool) -> None:
        await host.connect()
        if sudo:
            await host.prepare_sudo()

    async def release(self, member: Member) -> None:
        if host := self._hosts.pop(member.name, None):
            await host.close()

    async def close(self) -> None:
        hosts, self._hosts = self._hosts, {}
        await asyncio.gather(*(host.close() for host in (*hosts.values(), *self._shared.values())))
