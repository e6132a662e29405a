"""Shows what becomes of any number of paths in a few lines. It decides nothing."""

from collections import defaultdict
from collections.abc import Collection, Mapping
from functools import cache
from posixpath import dirname

from surefoot.core.text import spelt_path
from surefoot.core.undo import Role, UndoItem
from surefoot.core.values import phrase
from surefoot.policy.undo.chains import Chains, Transition
from surefoot.policy.undo.model import Entry, above, all_above, folder_of

MOST_SHOWN = 40
_WHOLE = ("holds_new_data", "holds_moved_data", "only_copy", "may_be_a_backup")

Fate = tuple[Role, str, bool]
"""What becomes of a path, the code that says so, and whether it is unexplained."""


def going_back(pending: Chains, now: Mapping[str, Entry], doubtful: Collection[str]) -> list[UndoItem]:
    verbs = ((path, _verb(now.get(path), chain)) for path, chain in pending.items())
    cut = (path for path, chain in pending.items() if chain[0].before and any(each.cuts_link for each in chain))
    return [
        *_items({path: (Role.REVERSES, verb, path in doubtful) for path, verb in verbs}),
        *_items(dict.fromkeys(cut, (Role.STAYS, "link_cut", False))),
    ]


def left_alone(left: Mapping[str, str], conflicts: set[str]) -> list[UndoItem]:
    """A tree that stays whole is one item, which is a conflict if any of its files is."""
    whole = {top: why for path, why in left.items() if why in _WHOLE for top in (path, *above(path)) if top in left}
    contested = conflicts | all_above(conflicts)
    fates: dict[str, Fate] = {}
    for path, why in left.items():
        top = next((each for each in reversed([path, *above(path)]) if each in whole), None)
        is_conflict = top in contested if top else path in conflicts
        fates[path] = (Role.CONFLICT if is_conflict else Role.STAYS, whole[top] if top else why, False)
    return _items(fates)


def _verb(now: Entry | None, chain: list[Transition]) -> str:
    if chain[0].before is None:
        return "remove"
    if now is None:
        return "bring_back"
    return "restore" if any("content" in each.changes for each in chain) else "restore_owner"


def _items(paths: Mapping[str, Fate]) -> list[UndoItem]:
    """A path that shares the fate of a folder above it is only counted, and so are many in one folder."""

    @cache
    def highest(folder: str, fate: Fate) -> str | None:
        return next((each for each in reversed([folder, *above(folder)]) if paths.get(each) == fate), None)

    groups: dict[tuple[str, Fate], list[str]] = defaultdict(list)
    for path in sorted(paths):
        groups[highest(folder_of(path), paths[path]) or path, paths[path]].append(path)
    while len(groups) > MOST_SHOWN and (deepest := max(top.count("/") for top, _ in groups)) > 1:
        folded: dict[tuple[str, Fate], list[str]] = defaultdict(list)
        for (top, fate), members in groups.items():
            folded[dirname(top) if top.count("/") == deepest else top, fate] += members
        groups = folded
    items = []
    for (top, (role, what, doubtful)), members in groups.items():
        name = spelt_path(members[0] if len(members) == 1 else f"{top}/ ({len(members)})")
        items.append(UndoItem(role=role, phrase=phrase(f"undo.{what}", name=name), unexplained=doubtful))
    return items
