"""A runbook's generated secrets on one host. A value that the host has already is never replaced by accident."""

import asyncio
import os
import re
from collections.abc import Collection, Mapping
from contextlib import suppress

from surefoot.actions.files import FileAction
from surefoot.actions.text import as_text
from surefoot.actions.variables import OLD
from surefoot.core.actions import VARIABLE, fill
from surefoot.core.events import SecretSource
from surefoot.core.questions import Ask, QuestionKind, question
from surefoot.core.text import digest
from surefoot.core.values import SurefootError, phrase
from surefoot.engine.secrets import typed_value
from surefoot.fleet.model import Assignment
from surefoot.hosts import Host
from surefoot.hosts.base import HostError
from surefoot.hosts.marks import has_moved_on, has_rotation, standing
from surefoot.runbooks.schema import Generated
from surefoot.store.vault import Secret, Site, Vault


class GeneratedSecrets:
    def __init__(self, job: Assignment, vault: Vault, peers: Collection[str], scope: str) -> None:
        """`peers` and `scope` are the rollout's hosts and its host list, among which a secret may be shared."""
        self._runbook, self._vault, self._peers, self._scope = job.runbook, vault, peers, scope
        self._rollout = job.id
        self._shared: dict[str, Secret] = {}
        self._seen: dict[tuple[str, Site], set[str]] = {}
        self._unkept: dict[tuple[str, Site], Secret] = {}
        """What a run that changes nothing has learnt."""
        self._may_take: dict[str, bool] = {}
        self._turn = asyncio.Lock()

    async def find(
        self, wanted: Generated, site: Site, host: Host, variables: Mapping[str, str], ask: Ask, *, keep: bool
    ) -> None:
        """Learns the value that the host has and this computer lacks, or raises."""
        name = wanted.name
        marks, history = await host.marks.find(site.folder, name), self._vault.history(name, site)
        is_behind = not history or has_moved_on(marks, self._vault.marks(name, site))
        if is_behind and self._seen.get((name, site)) != marks:
            found = await self._recover(wanted, site, marks, host, variables, ask)
            self._seen[name, site] = marks
            if found and keep:
                self._vault.note_use(self._vault.keep(found).id, site, marks)
            elif found:
                self._unkept[name, site] = found
            if history and wanted.shared and found and self._up_to_date(wanted, site):
                self._shared.setdefault(name, found)
        if wanted.shared and (own := self._up_to_date(wanted, site)):
            if (self._common(wanted) or own).value != own.value:
                raise SurefootError("secret.not_the_shared_one", name=name)
            self._shared[name] = own

    def of_host(
        self, site: Site, given: Mapping[str, str], *, keep: bool
    ) -> tuple[list[tuple[Secret, SecretSource]], dict[str, str]]:
        """Those that are not `given`, and the values of all."""
        secrets = [self._settled(each, site, keep) for each in self._runbook.generate if each.name not in given]
        values = {secret.name: secret.value for secret in secrets} | dict(given)
        for secret in secrets:
            history = (each for each in self._history(secret.name, site) if each.id == secret.previous)
            if earlier := self._vault.get(secret.previous) or next(history, None):
                values.setdefault(secret.name + OLD, earlier.value)
        # With no earlier value, a rotation finds the present one in its place.
        values = {each.name + OLD: values[each.name] for each in self._runbook.generate if each.rotation} | values
        return [(secret, self._source(secret, site)) for secret in secrets], values

    def _source(self, secret: Secret, site: Site) -> SecretSource:
        history = self._history(secret.name, site)
        replaces = history[0].id != secret.id if history else standing(self._seen.get((secret.name, site), set()))
        return "rotate" if replaces else "generate"

    def _settled(self, wanted: Generated, site: Site, keep: bool) -> Secret:
        """The host's value, or else a new one. Only a shared one is kept yet."""
        if own := self._up_to_date(wanted, site):
            return own
        previous = next(iter(self._history(wanted.name, site)), None)
        new = Secret(name=wanted.name, rotation=wanted.rotation, previous=previous and previous.id)
        if not wanted.shared:
            return new
        if not (common := self._common(wanted)):
            # Workers that make one at the same time give it one id, so the first to be kept is everyone's.
            id = digest(f"{self._rollout} {wanted.name}".encode())[:16]
            common = new.model_copy(update={"id": id, "scope": self._scope, "host": site.host})
            common = self._vault.keep(common) if keep else common
        return self._shared.setdefault(wanted.name, common)

    def _history(self, name: str, site: Site) -> list[Secret]:
        return [*filter(None, [self._unkept.get((name, site))]), *self._vault.history(name, site)]

    def _up_to_date(self, wanted: Generated, site: Site) -> Secret | None:
        marks = self._seen.get((wanted.name, site), set()) | self._vault.marks(wanted.name, site)
        has_had = not wanted.rotation or has_rotation(marks, wanted.rotation)
        return next(iter(self._history(wanted.name, site)), None) if has_had else None

    def _common(self, wanted: Generated) -> Secret | None:
        if wanted.name in self._shared:
            return self._shared[wanted.name]
        latest = earlier = self._vault.among(wanted.name, self._peers, self._scope)
        while earlier and wanted.rotation not in (None, earlier.rotation):
            earlier = self._vault.get(earlier.previous)
        return latest if earlier else None

    async def _recover(
        self, wanted: Generated, site: Site, marks: set[str], host: Host, variables: Mapping[str, str], ask: Ask
    ) -> Secret | None:
        name = wanted.name
        is_rotated = has_rotation(marks, wanted.rotation)
        path, value = await self._in_files(name, host, variables)
        # A rotation that stopped half way leaves the retired value in a file.
        retired = [each.value for each in self._vault.history(name, site)[:1]]
        if not (standing(marks) or value or retired):
            return None
        value, exported = ("" if each in retired else each for each in (value, os.environ.get(name, "")))
        about = {"name": name, "host": site.host, "scope": self._scope * wanted.shared}
        if wanted.rotation and not is_rotated:  # The runbook says to replace it.
            if value or name + OLD not in self._runbook.names_used:
                return Secret(**about, value=value) if value else None
        elif wanted.shared and (common := self._common(wanted)) and value == common.value:
            return common
        elif value:
            await self._agree(name, path, site, ask)
        why = phrase("secret.ask_for_the_hosts", name=name, host=site.host)
        if not (value := value or exported or await typed_value(why, ask) or ""):
            raise SurefootError("secret.host_has_one", name=name)
        return Secret(**about, value=value, rotation=wanted.rotation if is_rotated else None)

    async def _agree(self, name: str, path: str, site: Site, ask: Ask) -> None:
        async with self._turn:
            if name not in self._may_take:
                why = phrase("secret.take_from_host", name=name, host=site.host, path=path)
                answer = await ask(question(QuestionKind.APPROVAL, why, options=("allow", "deny"), path=path))
                self._may_take[name] = answer.choice == "allow"
        if not self._may_take[name]:
            raise SurefootError("secret.host_has_one", name=name)

    async def _in_files(self, name: str, host: Host, variables: Mapping[str, str]) -> tuple[str, str]:
        """A file that has a value where the runbook would put this secret, and that value."""
        actions = (each for step in self._runbook.steps for each in step.actions if isinstance(each, FileAction))
        for action in (each for each in actions if name in VARIABLE.findall(each.typed)):
            filled = action.rewritten(lambda text: fill(text, variables))
            with suppress(HostError):
                file = await host.read_file(filled.subject, sudo=filled.sudo)
                value = value_in(as_text(file.content), filled.typed, name)
                # What the runbook itself expects to replace is a default, and nobody's secret.
                expected = [text for keys, text in filled.texts() if keys[-1] in ("expect", "old_text")]
                if value and not any(text == file.digest or value in text for text in expected):
                    return file.path, value
        return "", ""


def value_in(text: str, template: str, name: str) -> str:
    """What stands in `text` where a line of the template has `${{ name }}`."""
    for line in (line.strip() for line in template.splitlines() if name in VARIABLE.findall(line)):
        pieces = VARIABLE.split(line)
        holes = (r"([^\s'\"]+?)" if each == name else r"\S+?" for each in pieces[1::2])
        pattern = "".join(re.escape(piece) + hole for piece, hole in zip(pieces[::2], (*holes, ""), strict=True))
        start = r"(?<![\w.-])" if pieces[0] else "^"
        if found := re.search(rf"^(?![ \t]*[#;]).{{0,200}}?{start}{pattern}(?![^\s'\";,])", text, re.MULTILINE):
            return found[1]
    return ""
