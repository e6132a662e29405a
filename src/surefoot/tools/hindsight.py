"""Gathers what an undo goes by: the ledger, the before-images, and the host as it is now. It changes nothing."""

import time
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from shlex import join

from surefoot.actions.imaging import image_request
from surefoot.core.actions import ABSENT
from surefoot.core.events import Authority, CallStatus
from surefoot.core.settings import Permission
from surefoot.core.state.ledger import Change, whole_diff
from surefoot.core.text import reversed_diff
from surefoot.core.undo import Gap, GapKind, Role, UndoItem
from surefoot.hosts.base import HostError
from surefoot.hosts.imaging import listings_of
from surefoot.policy.shell import analyse
from surefoot.policy.shell.footprint import Footprint, Lasting, footprint
from surefoot.policy.undo import accounts, capabilities, firewall, services, tenants, ties
from surefoot.policy.undo.chains import transitions
from surefoot.policy.undo.course import Evidence, may_have_lost_data, plan_course
from surefoot.policy.undo.model import FILE, FOLDER, LINK, ROOTS_IMAGES, Course, Deed, Entry, Image, Present
from surefoot.policy.undo.services import Fallen
from surefoot.tools.toolbox import Toolbox


def needs_root(deed: Deed) -> bool:
    return deed.sudo and (deed.write is not None or deed.has_root_image)


class Hindsight:
    def __init__(
        self,
        toolbox: Toolbox,
        changes: Sequence[Change],
        harmed: Collection[str] | None,
        later: Sequence[Deed] = (),
        fallen: Fallen | None = None,
    ) -> None:
        """`harmed` names the services that the changes are known to have stopped, and `None` stands for any.

        `later` are the `restarts` of later sessions of the same work.
        """
        self._later, self._fallen = later, fallen or Fallen()
        self.toolbox, self._context, self._changes, self._harmed = toolbox, toolbox.context, changes, harmed
        self._state = toolbox.context.journal.state
        self._evidence: Evidence | None = None
        self._put_back: dict[str, str] = {}
        """The digests of files that a file tool wrote later, and that undo has restored."""

    @property
    def deeds(self) -> Sequence[Deed]:
        return self._evidence.deeds if self._evidence else ()

    async def course(self) -> Course:
        """As things stand now."""
        self._evidence = self._evidence or await self._gather()
        return plan_course(self._evidence, await self._present(self._evidence))

    async def restarts(self) -> list[Deed]:
        return [deed for deed in (await self._gather()).deeds if deed.footprint.restarts_something]

    async def _gather(self) -> Evidence:
        chosen, since = set(self._changes), self._changes[0].started.seq
        on_host = self._state.ledger.on(self._context.place.name)
        after = [change for change in on_host if change.started.seq > since and change not in chosen]
        # What their plan restarted later has read the files too.
        restarting = [
            c for c in after if c.plan_id == self._changes[0].plan_id and self._footprint(c).restarts_something
        ]
        for change in (*self._changes, *restarting):
            if change.started.imaged and change.image is None:
                request = image_request(self._context, change.id, change.subject)
                request.deliver(await self._context.host.images.seal(request, late=True))
        deeds = {change: self._deed(change) for change in (*self._changes, *after)}
        await self._read_images({change: deeds[change] for change in (*self._changes, *restarting)})
        self._put_back = {c.subject: c.reverse.before for c in reversed(after) if c.reverse and not c.stands}
        own = [deeds[change] for change in self._changes]
        chains = transitions(own)
        lossy = (deed.position for change, deed in deeds.items() if change.stands and may_have_lost_data(deed))
        deleted = [path for change, deed in deeds.items() if change.stands for path in deed.deleted_for_good]
        for deed in own:
            deed.undo_would_overwrite = await self._would_overwrite(deed)
        later = [*(deeds[each] for each in restarting), *self._later]
        baseline = self._changes[0].baseline
        may_start = any(deed.sudo for deed in own) or (baseline is not None and baseline.vitals.root)
        fallen = self._fallen if may_start else Fallen(self._fallen.ran_before)
        return Evidence(own, later, chains, max(lossy, default=0), self._harmed, deleted, fallen, self._put_back)

    async def _would_overwrite(self, deed: Deed) -> bool:
        """An own `undo` that copies a backup over a database would lose the rows written since."""
        ended = max(change.ended_at for change in self._changes)
        if not (deed.undo and deed.is_made and ended) or deed.undo_ran or deed.tried:
            return False
        request = image_request(self._context, "", deed.undo)
        images = self._context.host.images
        return bool(request.footprint.targets and await images.written_lately(request, time.time() - ended))

    def _footprint(self, change: Change) -> Footprint:
        if change.action is None:
            return Footprint(lasting={Lasting.PROGRAM: change.started.call.name})
        return footprint(change.subject, self._state.info.variables) if change.action.is_shell else Footprint()

    def _deed(self, change: Change) -> Deed:
        deed = Deed(change.id, change.started.seq, change.subject, is_made=change.is_made, tried=change.tried)
        if write := change.reverse:
            old = {name: value for name, value in write.old_rights or () if getattr(write.rights, name)}
            after = Entry(FILE, write.after, **{name: getattr(write.rights, name) for name in old})
            deed.write = (None if write.before == ABSENT else Entry(FILE, write.before, **old), after)
            deed.sudo, deed.folders = write.sudo, write.folders
            deed.is_made |= not change.stands
            return deed
        deed.footprint, deed.undo = self._footprint(change), change.action.own_undo if change.action else None
        deed.sudo = analyse(change.subject, variables=self._state.info.variables).sudo
        no_image = deed.footprint.is_imaged and not change.started.imaged
        deed.gaps = change.image.gaps if change.image else [Gap(kind=GapKind.TURNED_OFF)] if no_image else []
        deed.undo_ran = change.own_undo is CallStatus.OK
        # A command that ran unasked had its `undo` seen by nobody.
        was_shown = change.started.call.origin == "plan" or change.started.authority is Authority.USER
        is_trusted = was_shown or self._state.permission is Permission.FULL
        deed.undo_is_doubtful = change.own_undo is CallStatus.UNKNOWN or not is_trusted
        return deed

    async def _read_images(self, deeds: dict[Change, Deed]) -> None:
        folders = {change.image.folder: change for change in deeds if change.image and change.image.folder}
        if not folders:
            return
        requests = {folder: image_request(self._context, c.id, c.subject) for folder, c in folders.items()}
        sudo = any(request.sudo and folder.startswith(ROOTS_IMAGES) for folder, request in requests.items())
        images = await self._context.host.images.read(requests, sudo=sudo)
        for folder, change in folders.items():
            deed = deeds[change]
            deed.image = images.get(folder)
            deed.gaps = deed.gaps if deed.image else [Gap(kind=GapKind.GONE)]
            for entries in (deed.image.before, deed.image.after) if deed.image else ():
                self._by_digest(entries)

    def _by_digest(self, entries: dict[str, Entry]) -> None:
        """An image knows a large file by its stamp, and an upload knows it by its digest."""
        for change in self._changes:
            if (write := change.reverse) and write.kept and (entry := entries.get(write.path)) and entry.key:
                digests = {write.stamp: write.before, change.stamp: write.after}
                entries[write.path] = replace(entry, key=digests.get(entry.key, entry.key))

    async def _present(self, evidence: Evidence) -> Present:
        deeds = [*evidence.deeds, *evidence.later]
        if not (imaged := [deed for deed in deeds if deed.image]):  # Any POSIX host can show this much.
            found = {deed.subject: deed.sudo for deed in deeds if deed.write}
            entries = {path: await self._entry(path, sudo) for path, sudo in found.items()}
            return Present({path: entry for path, entry in entries.items() if entry})
        folders = [p for p, chain in evidence.chains.items() if any(t.after and t.after.kind == FOLDER for t in chain)]
        listings = listings_of([deed.footprint for deed in imaged], services.stories(deeds)) | services.listings(deeds)
        sudo = any(map(needs_root, deeds))
        listings |= ties.listings(evidence.deeds, evidence.chains) | capabilities.listings(evidence.deeds)
        listings |= accounts.listings(evidence.deeds) | firewall.listings(deeds) | tenants.listings(deeds)
        images = {f"torn.{deed.position}": deed.image for deed in imaged if deed.image}
        listings |= {name: join(["list_torn", image.folder]) for name, image in images.items()}
        paths = {*evidence.chains, *ties.old_targets(evidence.chains).values()}
        # A tree that only changed hands may be of any size.
        hashed = {
            p for p, chain in evidence.chains.items() if any(t.deed.write or "content" in t.changes for t in chain)
        }
        hashed |= paths & self._put_back.keys()
        present = await self._context.host.images.observe(paths, hashed, folders, listings, sudo=sudo)
        self._by_digest(present.entries)
        self._allow_for_undos(present, images)
        for deed in (deed for deed in evidence.deeds if deed.write):
            key, chain = present.entries.get(deed.subject, Entry(FILE)).key or "", evidence.chains[deed.subject]
            if "@" in key and all(key != each.key for move in chain for each in (move.before, move.after) if each):
                present.entries[deed.subject] = await self._entry(deed.subject, deed.sudo) or Entry(LINK)
        return present

    def _allow_for_undos(self, present: Present, images: Mapping[str, Image]) -> None:
        """What an earlier undo has half written, or has written as a new file, is nobody else's work."""
        entries = present.entries
        for name, image in images.items():
            for path in entries.keys() & present.parts.get(name, "").split("\0"):
                entries[path] = replace(entries[path], key=image.after[path].key)
        for path, digest in self._put_back.items():
            if path in entries and entries[path].key == digest:
                entries[path] = replace(entries[path], stamp=None)

    async def _entry(self, path: str, sudo: bool) -> Entry | None:
        try:
            file = await self._context.host.transfers.look(path, sudo=sudo)
        except HostError as error:
            if "sudo" in error.phrase.code:
                raise
            return Entry(LINK)  # Whatever it has become, it is not what was written.
        if file.path != path:
            return Entry(LINK)
        return Entry(FILE, file.digest, **dict(file.rights)) if file.rights else None

    def with_diff(self, item: UndoItem) -> UndoItem:
        """For a file that only the file tools changed: what undo will do to it."""
        assert self._evidence
        chain = self._evidence.chains.get(str(item.phrase.values.get("name")), ())
        if item.role is not Role.REVERSES or not chain or not all(each.deed.write for each in chain):
            return item
        history = [self._state.ledger.by_call[each.deed.id] for each in chain]
        diff, private = whole_diff(history), any(each.reverse and each.reverse.private for each in history)
        is_one_file = all(each.deed.subject == item.phrase.values["name"] for each in chain) and diff.startswith("---")
        return item.model_copy(update={"diff": reversed_diff(diff), "private": private}) if is_one_file else item
