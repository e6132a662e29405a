"""From a host list and the user's values to a rollout's members, with the secrets kept apart."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache

from surefoot.core.values import UsageError
from surefoot.fleet.model import DEFAULT_ZONE, Member
from surefoot.policy.secrets.redaction import Redactor
from surefoot.runbooks.inventory import ZONE, Listed
from surefoot.runbooks.load import nearest
from surefoot.runbooks.schema import Runbook


def check_variables(runbook: Runbook, given: Mapping[str, str]) -> None:
    for name, value in given.items():
        if name not in runbook.vars:
            raise UsageError("fleet.unknown_variable", name=name, nearest=nearest(name, runbook.vars) or "-")
        if re.search("[\0\ud800-\udfff]", value):
            raise UsageError("fleet.value_not_text", name=name)


def enlist(runbook: Runbook, hosts: Sequence[Listed], given: Mapping[str, str]) -> list[Member]:
    redactor = Redactor(b"", tuple)

    @cache
    def is_secret(name: str, value: str | None) -> bool:
        setting = f"{name}={value}"
        return runbook.vars[name] is None or redactor.redact(setting) != setting

    def member(host: Listed) -> Member:
        values = {name: value for name, value in (host.variables | dict(given)).items() if name in runbook.vars}
        secret = [name for name, default in runbook.vars.items() if is_secret(name, values.get(name, default))]
        return Member(
            name=host.name,
            target=host.target,
            left_out=host.left_out,
            zone=host.variables.get(ZONE) or DEFAULT_ZONE,
            variables={name: value for name, value in values.items() if name not in secret},
            secret_names=tuple(secret),
            secret_defaults=tuple(name for name in secret if name not in values and runbook.vars[name] is not None),
        )

    return [member(host) for host in hosts]


class SecretValues:
    """In memory only. `--var` wins over the host list, and that over the environment."""

    def __init__(self, runbook: Runbook, given: Mapping[str, str] = {}, hosts: Iterable[Listed] = ()) -> None:
        self._defaults, self._given = runbook.vars, given
        self._listed = {host.name: host.variables for host in hosts if host.variables}
        self.prompted: dict[str, str] = {}

    def _value(self, member: Member, name: str) -> str | None:
        if name in member.secret_defaults:
            return self._defaults[name]
        for source in (self._given, self._listed.get(member.name, {}), self.prompted):
            if name in source:
                return source[name]
        return os.environ.get(name) or None

    def missing(self, members: Iterable[Member]) -> list[str]:
        return list(
            dict.fromkeys(n for member in members for n in member.secret_names if self._value(member, n) is None)
        )

    def __call__(self, member: Member) -> dict[str, str]:
        if missing := self.missing([member]):
            raise UsageError("fleet.secret_missing", name=missing[0])
        return {name: self._value(member, name) or "" for name in member.secret_names}
