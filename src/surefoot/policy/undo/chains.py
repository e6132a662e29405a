"""Each path's history: which changes did what to it, and which of them still stand."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import pairwise

from surefoot.policy.shell.footprint import ACCOUNT_FILES
from surefoot.policy.shell.touches import Facet, Touch
from surefoot.policy.undo.logins import out_of_reach
from surefoot.policy.undo.model import EMPTY, FILE, FOLDER, Deed, Entry, above, folder_of, is_relinked
from surefoot.policy.undo.packages import changed_packages
from surefoot.policy.undo.strangers import Strangers

# Caches, and what ufw's own commands put right.
_NEVER = ("/etc/ld.so.cache", "/etc/mtab", "/etc/adjtime", "/etc/.pwd.lock", "/etc/.updated", "/etc/lvm/cache/")
_UFW = ("/etc/ufw/user", "/etc/ufw/ufw.conf", "/etc/default/ufw")
_ASPECTS = ("content", "mode", "owner")
_ABSENT = dict.fromkeys(_ASPECTS, "absent")


@dataclass(slots=True)
class Transition:
    deed: Deed
    before: Entry | None
    after: Entry | None
    explained: bool = True
    loose: Mapping[str, str | None] = field(default_factory=dict)
    """The owner and the mode that will come back, where the login cannot give the old ones."""
    changes: tuple[str, ...] = field(init=False)
    """The aspects. Nothing but a creation or a removal changes one that is not known."""

    def __post_init__(self) -> None:
        self.changes = _ASPECTS
        if self.before and self.after and self.before.kind == self.after.kind:
            old, new = _aspects(self.before), _aspects(self.after)
            self.changes = tuple(name for name in _ASPECTS if not _same(old[name], new[name]))
            # Though the bytes are the same, to set its owner or mode would change the other file's.
            if self.changes and "content" not in self.changes and is_relinked(self.before, self.after):
                self.changes = ("content", *self.changes)

    @property
    def cuts_link(self) -> bool:
        """It removed or replaced one of a file's several names, as `sed -i` does. A copy is not that file again."""
        is_kept = self.after and self.after.kind == FILE and not is_relinked(self.before, self.after)
        names = self.after.names if self.after and is_kept else 1
        return bool(
            self.before and self.before.kind == FILE and "content" in self.changes and self.before.names > names
        )

    def of(self, entry: Entry | None) -> dict[str, object]:
        """The aspects of `entry` that this changed."""
        aspects = _aspects(entry)
        return {name: aspects[name] for name in self.changes}


Chains = Mapping[str, list[Transition]]
"""By path, oldest first."""


def _aspects(entry: Entry | None) -> Mapping[str, object]:
    if entry is None:
        return _ABSENT
    content = None if entry.key is None else (entry.kind, entry.key)
    return {"content": content, "mode": entry.mode, "owner": entry.owner}


def _same(one: object, other: object) -> bool:
    return one is None or other is None or one == other


def transitions(deeds: Sequence[Deed]) -> Chains:
    found = defaultdict(list)
    for deed in deeds:
        if deed.write:
            for folder in deed.folders:
                found[folder].append(Transition(deed, None, Entry(FOLDER)))
            found[deed.subject].append(Transition(deed, *deed.write))
        for path, transition in _imaged(deed):
            found[path].append(transition)
        if deed.image:
            for path in deed.image.before.keys() & deed.image.after.keys() & found.keys():
                _follow(found[path][-1], deed.image.before[path], deed.image.after[path])
    return dict(found)


def _follow(last: Transition, before: Entry, after: Entry) -> None:
    """A `sed -i` that matches nothing is no change, yet the file whose rights `last` set is then a new one."""
    left = last.after
    if (
        "content" not in last.changes
        and left
        and left.stamp
        and before.stamp
        and left.stamp.inode == before.stamp.inode
    ):
        last.after = replace(left, stamp=after.stamp)


def _imaged(deed: Deed) -> Iterator[tuple[str, Transition]]:
    if (image := deed.image) is None:
        return
    writes = any(target.touch not in (Touch.REMOVE, Touch.OWN, Touch.OWN_TREE) for target in deed.footprint.targets)
    # What appears while packages are installed is theirs, and dpkg would not put it back.
    by_packages, strangers = any(changed_packages(deed)), Strangers(deed, image)

    @cache
    def touches_in(folder: str) -> set[Touch]:
        return {touch for root in (folder, *above(folder)) for touch in image.roots.get(root, ())}

    for path in image.before.keys() | image.after.keys():
        before, after = image.before.get(path), image.after.get(path)
        touches = touches_in(folder_of(path)).union(image.roots.get(path, ()))
        transition = Transition(deed, before, after, loose=out_of_reach(image, path))
        if not (transition.changes and (before or not by_packages)) or ACCOUNT_FILES.fullmatch(path):
            continue
        if _explains(touches, transition, writes):
            is_by_others = strangers.made(path, after) and not _explains(touches - {Touch.WRITE}, transition, False)
            transition.explained = not is_by_others
            yield path, transition
        elif Touch.ETC in touches and not (by_packages or path.startswith((*_NEVER, *_UFW))):
            yield path, replace(transition, explained=path in deed.footprint.words)


def _explains(touches: set[Touch], transition: Transition, writes: bool) -> bool:
    before, after = transition.before, transition.after
    if touches & {Touch.OWN, Touch.OWN_TREE} and "content" not in transition.changes:
        return True
    if any(entry and entry.key is None for entry in (before, after)):
        return False
    if touches & {Touch.WRITE, Touch.LINK, Touch.RELINK}:
        return True
    if Touch.LINKS in touches and all(entry.kind != FILE for entry in (before, after) if entry):
        return True
    if Touch.REMOVE in touches and (after is None or writes):
        return True
    has_skeleton = Facet.ACCOUNTS in transition.deed.footprint.facets
    return Touch.NEW in touches and bool(after and (after.kind != FILE or after.key == EMPTY or has_skeleton))


def standing(chain: list[Transition], now: Entry | None) -> list[Transition] | None:
    """The transitions that still stand, or `None` if someone else has changed what they changed."""
    # A write that a crash kept from landing is passed over.
    later = [*(each.before for each in chain[1:]), now]
    chain = [
        each
        for each, following in zip(chain, later, strict=True)
        if each.deed.is_made
        or not each.deed.write
        or (following and following.key) != (each.before and each.before.key)
    ]
    # What the path would be if only the first `count` stood: as these left it, and otherwise as the rest found it.
    found: dict[str, object] = {}
    for each in reversed(chain):
        found |= each.of(each.before)
    aspects, is_our_folder = _aspects(now), now and now.kind == FOLDER and chain and chain[0].before is None
    for count in range(len(chain) + 1):
        if count:
            found |= chain[count - 1].of(chain[count - 1].after)
        # A created folder goes once empty, whoever owns it.
        names = {"content"} if count and is_our_folder else found.keys()
        loose = {name for each in chain[count:] for name, value in each.loose.items() if _same(value, aspects[name])}
        if all(name in loose or _same(found[name], aspects[name]) for name in names):
            return chain[:count] if _is_unbroken(chain[:count]) else None
    return None


def _is_unbroken(chain: list[Transition]) -> bool:
    state: dict[str, object] = {}
    for earlier, each in pairwise(chain):
        state |= earlier.of(earlier.after)
        if not all(_same(state.get(name), old) for name, old in each.of(each.before).items()):
            return False
    return True


def stepped_back(transition: Transition, entry: Entry | None) -> Entry | None:
    before, changes = transition.before, transition.changes
    if before is None or entry is None or before.kind != entry.kind:
        back = before
    else:
        content, mode, owner = (before if name in changes else entry for name in _ASPECTS)
        back = Entry(content.kind, content.key, mode.mode, owner.owner, content.names)
    loose = transition.loose
    if back and loose:
        return replace(back, mode=loose.get("mode", back.mode), owner=loose.get("owner", back.owner))
    return back
