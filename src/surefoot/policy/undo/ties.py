"""Paths that nobody has touched since, and that must stay all the same, because something else depends on them."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from posixpath import dirname, join, normpath
from shlex import join as shell_join

from surefoot.policy.undo.chains import Chains, Transition
from surefoot.policy.undo.model import FILE, LINK, Deed, Entry, Present, Source, above, below, folder_of

BY_OTHERS = ("changed_since", "folder_in_use", "in_use", "behind_link", "linked_since", "replaced_since")
_MOST_NAMES = 200


def old_targets(chains: Chains) -> dict[str, str]:
    """Where each link that was pointed elsewhere used to lead."""
    moved = ((path, chain[0].before) for path, chain in chains.items() if chain[-1].after)
    return {path: normpath(join(dirname(path), old.key)) for path, old in moved if old and old.kind == LINK and old.key}


def listings(deeds: Sequence[Deed], chains: Chains) -> dict[str, str]:
    """What `Ties` must know of the host besides the paths: how much is left of each source, and later mentions."""
    found = {
        name: f"{shell_join(['find', *source.roots])} -type f | wc -l"
        for deed in deeds
        for name, source in _sources(deed)
    }
    created = {path for path, chain in chains.items() if chain[0].before is None}
    names = [path for path in created if path.startswith("/etc/") or folder_of(path) not in created][:_MOST_NAMES]
    if names and (image := next((deed.image for deed in deeds if deed.image), None)):
        search = ["grep", "-HIoF", *(word for name in names for word in ("-e", name)), "{}", "+"]
        newer = ["find", "/etc", "-xdev", "-type", "f", "-newer", f"{image.folder}/sealed", "-exec", *search]
        found["mentions"] = f"{shell_join(newer)}; :"
    return found


def _sources(deed: Deed) -> Iterator[tuple[str, Source]]:
    """Each with the name of its listing."""
    return ((f"source.{deed.position}.{number}", source) for number, source in enumerate(deed.sources))


def _is_file(entry: Entry | None) -> bool:
    return entry is not None and entry.kind == FILE


class Ties:
    def __init__(self, chains: Chains, present: Present) -> None:
        self._chains, self._present = chains, present
        self._created = {path: chain[0].deed for path, chain in chains.items() if chain[0].before is None}
        self._data = {path: deed for path, deed in self._created.items() if not path.startswith("/etc/")}
        self._movers, self._named = self._removers(chains), self._named_since()
        self._files = Counter(deed for path, deed in self._data.items() if _is_file(chains[path][0].after))

    def held(self, pending: Chains, left: Mapping[str, str]) -> dict[str, str]:
        """Some of the paths that would still be taken back, each with the reason."""
        rules = (
            self._named,
            self._dangling(pending),
            self._live(pending),
            self._only_copy(pending, left),
            self._used(left),
        )
        return {path: why for rule in rules for path, why in rule if path in pending}

    def _used(self, left: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """Files that came together may only make sense together, as a database's do. In `/etc` each is a setting."""
        used = {path for path, why in left.items() if why in BY_OTHERS and path in self._data}
        deeds, inside = {self._data[path] for path in used}, set(below(self._data, used))
        # Whatever was pointed at a copy would go back to data without the later writes.
        copies = {deed for deed in set(self._data.values()) if deed.sources or deed in self._movers}
        for path, deed in self._data.items():
            if deed in deeds or path in inside:
                yield path, "holds_moved_data" if deed in copies else "holds_new_data"

    def _removers(self, paths: Iterable[str]) -> set[Deed]:
        steps = (each for path in paths for each in self._chains[path])
        return {each.deed for each in steps if _is_file(each.before) and each.after is None}

    def _only_copy(self, pending: Chains, left: Mapping[str, str]) -> Iterator[tuple[str, str]]:
        """A copy whose source has gone, or half of a move whose other half cannot go back."""
        lacking = more = {*self._short_of_sources(pending), *self._removers(left)}
        while more:  # What such a deed created may have been moved on.
            more = self._removers(path for path, deed in self._data.items() if deed in more) - lacking
            lacking = lacking | more
        return ((path, "only_copy") for path, deed in self._data.items() if deed in lacking)

    def _short_of_sources(self, pending: Chains) -> Iterator[Deed]:
        """With the undo as far back as the deed, a source has fewer files than it had, and than the deed made."""
        roots = {root for deed in self._files for source in deed.sources for root in source.roots}
        inside = defaultdict(list)
        for path in {*below(pending, roots), *roots & pending.keys()}:
            for root in roots.intersection((path, *above(path))):
                inside[root].append(path)
        for deed, made in self._files.items():
            for name, source in _sources(deed):
                if name in self._present.parts and self._created.keys().isdisjoint(source.roots):
                    paths = (path for root in source.roots for path in inside[root])
                    gained = sum(self._gain(path, pending[path], deed) for path in paths)
                    if int(self._present.parts[name]) + gained < min(source.files, made):
                        yield deed

    def _gain(self, path: str, chain: Sequence[Transition], deed: Deed) -> int:
        """In files, by taking the path back to before the deed."""
        now = self._present.entries.get(path)
        then = next((each.before for each in chain if each.deed.position >= deed.position), now)
        return _is_file(then) - _is_file(now)

    def _dangling(self, pending: Chains) -> Iterator[tuple[str, str]]:
        for path, target in old_targets(pending).items():
            if target not in self._present.entries and target not in pending:
                yield path, "would_dangle"

    def _named_since(self) -> list[tuple[str, str]]:
        lines = (line.partition(":") for line in self._present.parts.get("mentions", "").splitlines())
        named = {name for file, _, name in lines if file not in self._chains}
        return [(path, "named_since") for path in (*named & self._created.keys(), *below(self._created, named))]

    def _live(self, pending: Chains) -> Iterator[tuple[str, str]]:
        """After an undo that was cut short, a program may be running on the files that it had brought back."""
        live = {each.deed for path in self._present.in_use for each in self._chains.get(path, ()) if each.deed.tried}
        return ((path, "in_use") for path, chain in pending.items() if chain[-1].deed in live)
