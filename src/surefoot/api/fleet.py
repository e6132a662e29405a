"""Runbooks and rollouts as objects: save, load, apply, resume, undo and look."""

import os
import re
import secrets
import time
from collections import defaultdict
from collections.abc import AsyncGenerator, Callable, Coroutine, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from surefoot.api.client import StrPath, Surefoot
from surefoot.api.errors import in_words
from surefoot.api.job import JobHandle
from surefoot.api.session import consent
from surefoot.core.rollouts import RolloutEvent, RolloutResult, RolloutStarted, RolloutStatus
from surefoot.core.values import ExitCode, UsageError
from surefoot.fleet.members import MemberSecrets, check_downloads, check_variables, enlist
from surefoot.fleet.model import CONNECTIONS, DEFAULT_ZONE, Assignment, Description
from surefoot.fleet.record import Record as Record
from surefoot.fleet.rollout import RolloutJob
from surefoot.fleet.temporal import require_temporal
from surefoot.policy.secrets.redaction import Redactor
from surefoot.runbooks import inventory, places
from surefoot.runbooks.load import parse_runbook, read_runbook
from surefoot.runbooks.schema import Runbook
from surefoot.runbooks.variables import is_secret
from surefoot.store.home import absolute, write_whole
from surefoot.store.rollouts import PREFIX, Rollouts
from surefoot.store.rollouts import RolloutEntry as RolloutEntry
from surefoot.views.rollout import Grid, Review, grid, review, summary
from surefoot.views.words import Words

RolloutEvents = AsyncGenerator[RolloutEvent, None]
"""Starts with `RolloutStarted` and ends with `RolloutResult`. What cannot go on raises `SurefootError` instead."""


class Rollout(JobHandle):
    def __init__(self, app: Surefoot, record: Record, secrets: MemberSecrets) -> None:
        self.record, self._rollout = record, RolloutJob(app.workspace, record, secrets)
        super().__init__(self._rollout, app.words)

    @property
    def can_resume(self) -> bool:
        return self.grid(0).can_resume

    def grid(self, rows: int | None = None) -> Grid:
        """As it stands now. With `rows`, only that many hosts: those that matter most."""
        return grid(self.record, self.words, rows)

    def review(self) -> Review:
        return review(self.record, self.words)

    def run(self, *, yes: bool = False) -> RolloutEvents:
        """Starts it, or goes on with the hosts that have not succeeded. `yes` answers the one confirmation."""
        return self._events(lambda: self._rollout.run(yes=yes))

    def undo(self, *, step: int | None = None, ask: bool = False, look: bool = False) -> RolloutEvents:
        """Takes back what it changed on every host, or one step of it (from 0), batch by batch.

        It looks first. `ask` then puts a question, and `look` ends there.
        """
        return self._events(lambda: self._rollout.undo(step, consent(ask, look)))

    def clear_hosts(self) -> RolloutEvents:
        """Removes its before-images and its commands' output from the hosts."""
        return self._events(self._rollout.clear_hosts)

    def _events(self, work: Callable[[], Coroutine[Any, Any, ExitCode]]) -> RolloutEvents:
        record, runbook = self.record, self.record.description.job.runbook

        def opening() -> list[RolloutStarted]:
            steps, hosts = tuple(step.title for step in runbook.steps), tuple(record.hosts.values())
            kind = "check" if record.description.check else "rollout"
            return [RolloutStarted(kind=kind, id=self.id, goal=runbook.goal, steps=steps, hosts=hosts)]

        def result(exit_code: ExitCode) -> RolloutResult:
            return RolloutResult(
                exit_code=exit_code,
                verdict=record.verdict,
                id=self.id,
                counts=record.counts,
                text=summary(record, self.words),
            )

        return self._stream(work, opening, result, RolloutEvent)


class Fleet:
    def __init__(self, app: Surefoot, words: Words | None = None) -> None:
        self._app, self._words = app, words or app.words

    def draft(self, session_id: str, *, plan: int | None = None) -> tuple[str, list[str]]:
        """A session's plan (from 0, or the latest) as a runbook's YAML, and what its reviewer should know."""
        from surefoot.runbooks.save import as_yaml, runbook_from

        store = self._app.store
        with in_words(self._words):
            id = store.resolve(session_id)
            known = [*self._app.workspace.secrets(), *store.vault.to_hide([], id)]
            runbook, notes = runbook_from(store, id, Redactor(store.redaction_key, lambda: known), plan)
            text = as_yaml(runbook)
            parse_runbook(text, session_id)
            return text, [self._words.say(note) for note in notes]

    def save(self, session_id: str, file: StrPath, *, overwrite: bool = False, plan: int | None = None) -> list[str]:
        """Writes `draft` to a file, and returns its notes."""
        text, notes = self.draft(session_id, plan=plan)
        with in_words(self._words):
            try:
                write_whole(Path(file), text, overwrite=overwrite)
            except FileExistsError:
                raise UsageError("fleet.file_exists", file=os.fspath(file)) from None
            except OSError as error:
                raise UsageError("fleet.unwritable", file=os.fspath(file), detail=error.strerror or "") from None
        return notes

    def load(self, file: StrPath, text: str | None = None) -> Runbook:
        """With `text`, the file is only the name that errors use."""
        with in_words(self._words):
            return read_runbook(Path(file)) if text is None else parse_runbook(text, os.fspath(file))

    def create(
        self,
        runbook: Runbook | StrPath,
        hosts: Sequence[str] = (),
        *,
        hosts_file: StrPath | None = None,
        listed: Sequence[inventory.Listed] = (),
        limit: Sequence[str] = (),
        variables: Mapping[str, str] = {},
        cwd: str | None = None,
        ssh_config: StrPath | None = None,
        check: bool = False,
        **pace: Any,
    ) -> Rollout:
        """Nothing connects until `run`. `pace` takes `canary`, `batch`, `max_fail`, `connections` and `temporal`."""
        id = PREFIX + secrets.token_hex(5)
        file = id if isinstance(runbook, Runbook) else os.path.abspath(runbook)
        book = runbook if isinstance(runbook, Runbook) else self.load(runbook)
        with in_words(self._words):
            check_variables(book, variables)
            if ssh_config and not Path(ssh_config).expanduser().exists():
                raise UsageError("host.ssh_config_missing", path=os.fspath(ssh_config))
            listed = inventory.read_hosts(Path(hosts_file), book.vars, variables) if hosts_file else listed
            written, whole_list, book = book, listed, places.placed(book, listed)
            listed = places.rolled_out_to(book, whole_list, hosts, limit)
            job = Assignment(
                id=id,
                runbook=_without_secret_defaults(book),
                file=file,
                cwd=cwd,
                ssh_config=_absolute(ssh_config),
                origin=os.getcwd(),
                folder=os.path.dirname(file) or os.getcwd(),
            )
            description = Description(
                job=job, created=time.time(), hosts_file=_absolute(hosts_file), limit=tuple(limit), check=check
            )
            description = description.model_copy(update={"written": None if written == book else written})
            members = enlist(book, listed, variables, whole_list)
            if name := book.unnamed({name for member in members for name in member.secret_names}):
                raise UsageError("runbook.unnamed_secret_value", name=name)
            check_downloads(book, members)
            record = Record(self._app.store, _paced(description, pace), members)
            return self._rollout(record, variables, listed, book)

    def open(self, rollout_id: str, *, variables: Mapping[str, str] = {}, **pace: Any) -> Rollout:
        """A stored rollout, to resume or undo. `variables` gives its secrets again; the others cannot change."""
        with in_words(self._words):
            record = self.record(rollout_id)
            if record.description.check:
                raise UsageError("fleet.only_a_check", id=record.id)
            description = record.description = _paced(record.description, pace)
            book = description.job.runbook
            check_variables(book, variables)
            for name, value in variables.items():
                fixed = (
                    m
                    for m in record.members
                    if name not in m.secret_names or (name in m.secret_defaults and book.vars[name])
                )
                if any(member.variables.get(name, book.vars[name]) != value for member in fixed):
                    raise UsageError("fleet.fixed_at_start", option=f"--var {name}", id=record.id)
            return self._rollout(record, variables, _listed_again(record, variables))

    def after_check(self, check: Record) -> Rollout:
        """The rollout of just what was checked: its runbook, hosts, values and pace. Secrets are asked for again."""
        checked, id = check.description, PREFIX + secrets.token_hex(5)
        with in_words(self._words):
            if not checked.check:
                raise UsageError("rollouts.not_a_check", id=check.id)
            if checked.secret_by_host:
                raise UsageError("rollouts.secret_by_host", name=checked.secret_by_host)
            job = checked.job.model_copy(update={"id": id, "file": checked.job.file.replace(check.id, id)})
            anew = {"job": job, "created": time.time(), "check": False, "workflow": None}
            record = Record(self._app.store, checked.model_copy(update=anew), check.members)
            return self._rollout(record, {}, _listed_again(record, {}))

    def _rollout(
        self,
        record: Record,
        variables: Mapping[str, str],
        listed: Sequence[inventory.Listed],
        book: Runbook | None = None,
    ) -> Rollout:
        """`book` is the runbook as it was written, with the secret defaults that the record lacks."""
        if record.description.temporal:
            require_temporal()
            given = {*variables, *(name for host in listed for name in host.variables)}
            given |= {name for member in record.members for name in member.secret_defaults if book}
            if name := next((name for member in record.members for name in member.secret_names if name in given), None):
                raise UsageError("fleet.secret_belongs_on_workers", name=name)
        peers = {member.target for member in record.members}
        owner = MemberSecrets(book or _written_again(record), variables, listed, peers, record.description.hosts_file)
        return Rollout(self._app, record, owner)

    def record(self, rollout_id: str) -> Record:
        """A stored rollout, for `views/` to draw."""
        return Record.load(self._app.store, rollout_id)

    def look(self, rollout_id: str, rows: int | None = None) -> Grid:
        """A rollout as it stands, also while another process drives it."""
        with in_words(self._words):
            return grid(self.record(rollout_id), self._words, rows)

    def rollouts(self, limit: int = -1) -> list[RolloutEntry]:
        """Newest first."""
        store, settled = self._app.store, (RolloutStatus.FINISHED, RolloutStatus.UNDONE)
        with in_words(self._words):
            # Since it was saved, an unfinished one may have crashed, or had its failed hosts mended.
            return [
                entry if entry.status in settled or store.locks.is_held(entry.id) else self.record(entry.id).entry
                for entry in Rollouts(store).entries(limit)
            ]

    def checks(self) -> list[RolloutEntry]:
        """The latest drift checks, newest first."""
        with in_words(self._words):
            return Rollouts(self._app.store).entries(checks=True)

    def report(self, rollout_id: str, *, short: bool = False) -> str:
        """A Markdown change record. The short form groups the hosts that ended alike, and has no timelines."""
        from surefoot.views.rollout_report import rollout_report

        with in_words(self._words):
            record, names = self.record(rollout_id), defaultdict(list)
            for name in () if short else record.hosts:
                for session, _ in Rollouts(self._app.store).sessions(record.id, name):
                    names[session].append(name)  # Two names of one server share a session.
            entries = () if short else reversed(self._app.store.sessions(rollout=record.id))
            snapshots = ((", ".join(names[each.id]) or each.host, self._app.look(each.id)) for each in entries)
            sessions = ((name, each.events, each.state) for name, each in snapshots)
            return rollout_report(record, None if short else sessions, self._words)

    def forget(self, rollout_id: str) -> None:
        """Deletes a rollout with its hosts' sessions and backups."""
        store = self._app.store
        with in_words(self._words), store.locks.hold(id := self.record(rollout_id).id):
            for entry in store.sessions(rollout=id):
                store.forget(entry.id)
            Rollouts(store).forget(id)

    async def work(
        self,
        address: str,
        zones: Sequence[str] = (),
        *,
        ssh_config: StrPath | None = None,
        connections: int | None = None,
        on_ready: Callable[[Sequence[str]], None] = lambda zones: None,
    ) -> None:
        """Serves Temporal's task queues for these zones, until it is cancelled."""
        with in_words(self._words):
            require_temporal()
            from surefoot.fleet.temporal.worker import ZoneWorker

            zones, connections = zones or [DEFAULT_ZONE], CONNECTIONS if connections is None else connections
            _require_count("connections", connections, 1)
            worker = ZoneWorker(self._app.workspace, _absolute(ssh_config), connections)
            await worker.serve(address, zones, lambda: on_ready(zones))


def _without_secret_defaults(book: Runbook) -> Runbook:
    return book.model_copy(update={"vars": {n: None if is_secret(n, v) else v for n, v in book.vars.items()}})


def _written_again(record: Record) -> Runbook:
    """With the secret defaults from its file, if that is still there. Otherwise they are asked for."""
    job, wanted = record.description.job, {name for member in record.members for name in member.secret_defaults}
    with suppress(UsageError):
        defaults = read_runbook(Path(job.file)).vars if wanted else {}
        found = {name: job.runbook.vars[name] or defaults.get(name) for name in wanted}
        return job.runbook.model_copy(update={"vars": job.runbook.vars | found})
    return job.runbook


def _listed_again(record: Record, given: Mapping[str, str]) -> list[inventory.Listed]:
    """The host list, for the secrets in it."""
    file, declared = record.description.hosts_file, record.description.job.runbook.vars
    wanted = {name for member in record.members for name in member.secret_names} - given.keys()
    if file and Path(file).exists() and wanted:
        return inventory.read_hosts(Path(file), declared, declared.keys() - wanted)
    return []


def _absolute(path: StrPath | None) -> str | None:
    return absolute(path) if path else None


def _require_count(name: str, value: int, least: int) -> None:
    if not isinstance(value, int) or value < least:
        raise UsageError("fleet.bad_count", option="--" + name.replace("_", "-"), least=least)


def _paced(description: Description, pace: Mapping[str, Any]) -> Description:
    given = {name: value for name, value in pace.items() if value is not None}
    if unknown := given.keys() - {"canary", "batch", "max_fail", "connections", "temporal"}:
        raise TypeError(f"unexpected keyword argument {unknown.pop()!r}")
    for name, least in (("canary", 0), ("max_fail", 0), ("connections", 1)):
        _require_count(name, given.get(name, least), least)
    batch = given["batch"] = str(given.get("batch", description.batch)).strip()
    if not re.fullmatch(r"[1-9][0-9]{0,8}|([1-9][0-9]?|100)%", batch):
        raise UsageError("fleet.bad_batch", value=batch)
    return description.model_copy(update=given)
