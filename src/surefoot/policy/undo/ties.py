"""Paths that nobody has touched since, and that must stay all the same, because something else depends on them."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from posixpath import basename, dirname, join, normpath
from shlex import join as shell_join

from surefoot.policy.shell.footprint import Lasting
from surefoot.policy.undo.chains import Chains, Transition
from surefoot.policy.undo.model import (
    EMPTY,
    FILE,
    LINK,
    Deed,
    Entry,
    Present,
    Source,
    all_above,
    below,
    folder_of,
    read_sizes,
)

BY_OTHERS = ("changed_since", "folder_in_use", "in_use", "behind_link", "linked_since", "replaced_since")
_MOST_NAMES = 200
_SETTING = re.compile(r"/etc/(?!.*(~$|[._-](bak|backup|orig|old|save)\b|[._-]\d{4}-?\d\d-?\d\d)).*", re.DOTALL)
_LINKED_FROM = ("/srv", "/opt", "/var/www", "/usr/local")
_PACKED = re.compile(r"\.(gz|xz|bz2|zst)$")


def old_targets(chains: Chains) -> dict[str, str]:
    """Where each link that was pointed elsewhere used to lead."""
    moved = ((path, chain[0].before) for path, chain in chains.items() if chain[-1].after)
    return {path: normpath(join(dirname(path), old.key)) for path, old in moved if old and old.kind == LINK and old.key}


def listings(deeds: Sequence[Deed], chains: Chains) -> dict[str, str]:
    """What `Ties` must know of the host besides the paths: what is left of each source, and later mentions."""
    found = {
        name: f"{shell_join(['nul', *source.roots])} | sizes_of" for deed in deeds for name, source in _sources(deed)
    }
    created = {path for path, chain in chains.items() if chain[0].before is None}
    names = [path for path in created if path.startswith("/etc/") or folder_of(path) not in created][:_MOST_NAMES]
    if names and (image := next((deed.image for deed in deeds if deed.image), None)):
        search = ["grep", "-HIoF", *(word for name in names for word in ("-e", name)), "{}", "+"]
        newer = ["find", "/etc", "-xdev", "-type", "f", "-newer", f"{image.folder}/sealed", "-exec", *search]
        found["mentions"] = f"{shell_join(newer)}; :"
        since = ["-type", "l", "-cnewer", f"{image.folder}/sealed", "-printf", "%p\\0%l\\0"]
        places = (["/etc", "-xdev"], [*_LINKED_FROM, "-maxdepth", "2"], [*sorted(all_above(names)), "-maxdepth", "1"])
        found["links"] = "".join(f"{shell_join(['find', *place, *since])}; " for place in places) + ":"
    return found


def _sources(deed: Deed) -> Iterator[tuple[str, Source]]:
    """Each with the name of its listing."""
    return ((f"source.{deed.position}.{number}", source) for number, source in enumerate(deed.sources))


def _is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == FILE


def _goes_back(chain: Sequence[Transition], deed: Deed) -> bool:
    return any(each.deed.position >= deed.position and "content" in each.changes for each in chain)


class Ties:
    def __init__(self, chains: Chains, present: Present, homes: Mapping[str, bool]) -> None:
        self._chains, self._present = chains, present
        self._created = {path: chain[0].deed for path, chain in chains.items() if chain[0].before is None}
        self._data = {path: deed for path, deed in self._created.items() if not _SETTING.fullmatch(path)}
        self._movers, self._named = self._removers(chains), self._named_since(homes)
        self._names: dict[Deed, set[str]] = defaultdict(set)
        """Of the files that each created."""
        for path, deed in self._data.items():
            if _is_file(chains[path][0].after):
                self._names[deed] |= {basename(path), _PACKED.sub("", basename(path))}
        self._sizes = {name: read_sizes(text) for name, text in present.parts.items() if name.startswith("source.")}

    def held(self, pending: Chains, left: Mapping[str, str]) -> dict[str, str]:
        """Some of the paths that would still be taken back, each with the reason."""
        rules = (
            self._archives(pending),
            self._blind_archives(),
            self._named,
            self._dangling(pending),
            self._live(pending),
            self._only_copy(pending, left),
            self._last_of_their_content(pending, left),
            self._used(left),
        )
        return {path: why for rule in rules for path, why in rule if path in pending}

    def _used(self, left: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Files that came together may only make sense together, as a database's do. In `/etc` each is a setting."""
        used = {path for path, why in left.items() if why in BY_OTHERS and path in self._data}
        deeds, inside = {self._data[path] for path in used}, set(below(self._data, used))
        # A folder also stays for the backups in it, which is nobody else's doing.
        strangers = {folder_of(path) for path in self._present.entries if path not in self._created}
        by_others = {path for path in used if left[path] != "folder_in_use" or path in strangers}
        only_backups = not by_others and "may_be_a_backup" in left.values()
        # Whatever was pointed at a copy would go back to data without the later writes.
        copies = {deed for deed in set(self._data.values()) if any(not each.is_unpacked for each in deed.sources)}
        copies |= self._movers
        reasons = {True: "holds_moved_data", False: "holds_new_data"}
        for path, deed in self._data.items():
            if deed in deeds or path in inside:
                yield path, "may_be_a_backup" if only_backups else reasons[deed in copies]

    def _removers(self, paths: Iterable[str]) -> set[Deed]:
        steps = (each for path in paths for each in self._chains[path])
        return {each.deed for each in steps if _is_file(each.before) and each.after is None}

    def _only_copy(self, pending: Chains, left: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """A copy whose source has gone, or half of a move whose other half cannot go back."""
        lacking = {*self._short_of_sources(pending), *self._removers(left)}
        return ((path, "only_copy") for path in self._passed_on(self._created_by(lacking)))

    def _created_by(self, deeds: Set[Deed]) -> set[str]:
        return {path for path, deed in self._data.items() if deed in deeds}

    def _passed_on(self, paths: Set[str]) -> set[str]:
        """With all that later deeds have made of them, by moving, copying or packing."""
        found = more = set(paths)
        while more:
            takers = {deed for deed in self._names for each in deed.sources if not more.isdisjoint(each.sizes)}
            more = self._created_by(takers | self._removers(more)) - found
            found = found | more
        return found

    def _last_of_their_content(self, pending: Chains, left: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """They hold what another path held before the plan, which that path will not get back."""
        firsts = (self._chains[path][0] for path in left)
        stranded = {each.before.key for each in firsts if each.before and "content" in each.changes} - {EMPTY, None}
        for path, chain in pending.items() if stranded else ():
            if (now := chain[-1].after) and now.kind == FILE and now.key in stranded:
                yield path, "only_copy"

    def _lost(self, pending: Chains) -> Iterator[tuple[Deed, Source, list[str]]]:
        """A source's files that have gone or lost most of their size, and that this undo does not bring back."""
        for deed in self._names:
            for name, source in _sources(deed):
                now = self._sizes.get(name, source.sizes)
                shrunk = (path for path, size in source.sizes.items() if 2 * now.get(path, -1) < size)
                others = (path for path in shrunk if path not in self._created)
                if lost := [path for path in others if not _goes_back(pending.get(path, ()), deed)]:
                    yield deed, source, lost

    def _short_of_sources(self, pending: Chains) -> Iterator[Deed]:
        for deed, source, lost in self._lost(pending):
            is_copy = len(lost) == len(source.sizes) or not self._names[deed].isdisjoint(map(basename, lost))
            if is_copy and not source.is_unpacked:
                yield deed

    def _archives(self, pending: Chains) -> Iterator[tuple[str, str]]:
        """Files come and go in most trees, and archives get cleared away. So this holds up nothing else."""
        for deed, source, _ in self._lost(pending):
            copied = {basename(path) for each in deed.sources for path in each.sizes}
            named = (path for path in (deed.image.roots if deed.image else ()) if self._data.get(path) is deed)
            own = {path for path in named if _is_file(self._chains[path][0].after) and basename(path) not in copied}
            own |= self._created_by({deed}) if source.is_unpacked else set()
            yield from ((path, "holds_lost_files") for path in self._passed_on(own))

    def _blind_archives(self) -> Iterator[tuple[str, str]]:
        blind = {deed for deed in self._names if Lasting.ARCHIVE in deed.footprint.lasting}
        return ((path, "may_be_a_backup") for path in self._passed_on(self._created_by(blind)))

    def _dangling(self, pending: Chains) -> Iterator[tuple[str, str]]:
        for path, target in old_targets(pending).items():
            if target not in self._present.entries and target not in pending:
                yield path, "would_dangle"

    def _named_since(self, homes: Mapping[str, bool]) -> list[tuple[str, str]]:
        lines = (line.partition(":") for line in self._present.parts.get("mentions", "").splitlines())
        own = {("/etc/passwd", path) for path in (*homes, *all_above(homes))}
        passed_over = {*self._chains, "/etc/passwd-"}
        named = {name for file, _, name in lines if file not in passed_over and (file, name) not in own}
        named |= {home for home, stays in homes.items() if stays and home in self._created}
        words = self._present.parts.get("links", "").split("\0")
        links = (each for each in zip(words[::2], words[1::2], strict=False) if each[0] not in self._chains)
        targets = ((link, normpath(join(dirname(link), to))) for link, to in links)
        # A link inside a created folder keeps that folder in any case.
        named |= {to for link, to in targets if to in self._created and folder_of(link) not in self._created}
        return [(path, "named_since") for path in (*named & self._created.keys(), *below(self._created, named))]

    def _live(self, pending: Chains) -> Iterator[tuple[str, str]]:
        """After an undo that was cut short, a program may be running on the files that it had brought back."""
        live = {each.deed for path in self._present.in_use for each in self._chains.get(path, ()) if each.deed.tried}
        return ((path, "in_use") for path, chain in pending.items() if chain[-1].deed in live)
