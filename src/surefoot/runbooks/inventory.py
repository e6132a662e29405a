"""Host lists: plain text, or the JSON of `ansible-inventory --list`."""

import json
import re
import shlex
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from surefoot.core.values import Phrase, UsageError
from surefoot.runbooks import routes
from surefoot.runbooks.schema import NAME, NOT_TEXT
from surefoot.store.home import read_text

MOST_HOSTS = 20_000
SIZE_LIMIT = 64 * 1024 * 1024
ZONE = "surefoot_zone"


@dataclass
class Listed:
    name: str
    variables: dict[str, str] = field(default_factory=dict)
    groups: set[str] = field(default_factory=set)

    @property
    def target(self) -> str:
        """Empty, which reaches nothing, for a host that is left out."""
        return "" if self.left_out else routes.target_of(self.name, self.variables)

    @property
    def left_out(self) -> Phrase | None:
        """Why the list's way to this host is not followed."""
        try:
            routes.target_of(self.name, self.variables)
        except routes.NotFollowed as error:
            return error.phrase
        return None


def read_hosts(path: Path, wanted: Collection[str]) -> list[Listed]:
    return parse_hosts(read_text(path, SIZE_LIMIT), str(path), wanted)


def parse_hosts(text: str, file: str, wanted: Collection[str]) -> list[Listed]:
    """Of a host's variables only the `wanted` ones are kept, and those that say how to reach it."""
    kept = {*wanted, *routes.VARIABLES, ZONE}
    is_json = re.match(r'\s*(\{|\[\s*["{])', text)
    hosts = _from_json(text, file, kept) if is_json else _from_lines(text, file, kept)
    if not hosts:
        raise UsageError("runbook.no_hosts_in_file", file=file)
    if len(hosts) > MOST_HOSTS:
        raise UsageError("runbook.too_many_hosts", file=file, most=MOST_HOSTS)
    return hosts


def with_named(hosts: Sequence[Listed], names: Iterable[str]) -> list[Listed]:
    listed = {host.name for host in hosts}
    added = {name: Listed(name) for name in map(str.strip, names) if name not in listed}
    if not (hosts or added):
        raise UsageError("fleet.needs_hosts")
    return [*hosts, *added.values()]


def limited(hosts: Sequence[Listed], patterns: Iterable[str]) -> list[Listed]:
    """The hosts whose name, or one of whose groups, matches a pattern."""
    chosen: set[str] = set()
    for pattern in (each.strip() for text in patterns for each in text.split(",")):
        found = {host.name for host in hosts if any(fnmatchcase(n, pattern) for n in (host.name, "all", *host.groups))}
        if not found:
            raise UsageError("runbook.limit_matches_nothing", pattern=pattern)
        chosen |= found
    return [host for host in hosts if host.name in chosen]


def _from_lines(text: str, file: str, kept: Collection[str]) -> list[Listed]:
    hosts: dict[str, Listed] = {}
    group = "ungrouped"
    for number, line in enumerate(text.splitlines(), 1):
        where: dict[str, Any] = {"file": file, "line": number}
        try:
            words = _words(line.strip())
        except ValueError:
            raise UsageError("runbook.host_line", **where) from None
        if not words:
            continue
        if len(words) == 1 and (heading := re.fullmatch(r"\[([\w.-]+)(:vars|:children)?\]", words[0])):
            if heading[2]:
                raise UsageError("runbook.ansible_ini", **where)
            group = heading[1]
            continue
        # A host listed twice must be changed once. As for ssh, `shop` and `Shop` are two.
        host = hosts.setdefault(words[0], Listed(words[0]))
        host.groups.add(group)
        for word in words[1:]:
            if not (setting := re.fullmatch(f"({NAME})=([^\0]*)", word)):
                raise UsageError("runbook.host_line", **where)
            if setting[1] in kept and host.variables.setdefault(setting[1], setting[2]) != setting[2]:
                raise UsageError("runbook.host_conflict", host=host.name, name=setting[1], **where)
        try:
            _ = host.target
        except UsageError:
            raise UsageError("runbook.bad_host", host=host.name, **where) from None
        if len(hosts) > MOST_HOSTS:
            break
    return list(hosts.values())


def _words(line: str) -> list[str]:
    """As in a shell, `#` starts a comment only at the start of a word."""
    lexer = shlex.shlex(line, posix=True)
    lexer.whitespace_split, lexer.commenters = True, ""
    words: list[str] = []
    while (rest := line[lexer.instream.tell() :].lstrip()) and rest[0] not in "#;":  # type: ignore[attr-defined]
        words.append(lexer.get_token() or "")
    return words


def _from_json(text: str, file: str, kept: Collection[str]) -> list[Listed]:
    try:
        groups = json.loads(text, parse_float=str, parse_int=str)
        own = groups.pop("_meta", {}).get("hostvars", {})
        groups = {name: {"hosts": group} if isinstance(group, list) else group for name, group in groups.items()}
        ancestry = _ancestry(groups)
        depths: dict[str, int] = {}
        for name in sorted(groups, key=lambda group: len(ancestry[group])):
            depths[name] = 0 if name == "all" else 1 + max((depths.get(each, 0) for each in ancestry[name]), default=0)
        ranks = {n: (depths[n], int(groups[n].get("vars", {}).get("ansible_group_priority", 1)), n) for n in groups}
        membership: dict[str, set[str]] = {}
        for name, group in groups.items():
            if not isinstance(group.get("hosts", []), list):
                raise TypeError
            for host in group.get("hosts", []):
                membership.setdefault(host.strip(), {"all"}).update(ancestry[name])
        hosts = []
        for name, among in membership.items():
            # As in Ansible: a child group overrides its parents, a later name an earlier one, and a host them all.
            ordered = sorted(among & groups.keys(), key=ranks.__getitem__)
            layers = [*(groups[group].get("vars", {}) for group in ordered), own.get(name, {})]
            values = {key: layer[key] for layer in layers for key in kept if layer.get(key) is not None}
            hosts.append(Listed(name, {key: _text(value, file, name, key) for key, value in values.items()}, among))
    except json.JSONDecodeError as error:
        raise UsageError("runbook.not_json", file=file, line=error.lineno, detail=error.msg) from None
    except (AttributeError, TypeError, ValueError, RecursionError):
        raise UsageError("runbook.not_an_inventory", file=file) from None
    return hosts


def _ancestry(groups: dict[str, Any]) -> dict[str, set[str]]:
    """Each group with itself and every group above it."""
    above = {name: {name} for name in groups}
    for name in groups:
        below = list(groups[name].get("children", []))
        while below:
            if (child := below.pop()) in above and name not in above[child]:
                above[child].add(name)
                below += groups[child].get("children", [])
    return above


def _text(value: Any, file: str, host: str, name: str) -> str:
    if isinstance(value, bool):
        return json.dumps(value)
    literal = isinstance(value, dict) and "__ansible_unsafe" in value
    value = value["__ansible_unsafe"] if literal else value
    if not isinstance(value, str) or re.search(NOT_TEXT, value) or ("{{" in value and not literal):
        if name in routes.OPTIONAL:
            return "{{ unreadable }}"
        raise UsageError("runbook.host_value", file=file, host=host, name=name)
    return value
