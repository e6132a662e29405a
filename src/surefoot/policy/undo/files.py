"""Takes paths back through their changes, latest first, as long as nobody else's work is in the way."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import groupby
from operator import itemgetter

from surefoot.policy.undo.chains import Chains, Transition, standing, stepped_back
from surefoot.policy.undo.grouping import going_back, left_alone
from surefoot.policy.undo.identity import behind_links, linked_since, would_expose
from surefoot.policy.undo.logins import only_in_place, would_shut_out
from surefoot.policy.undo.model import (
    EMPTY,
    FILE,
    FOLDER,
    Course,
    Deed,
    Entry,
    Move,
    Present,
    Reversal,
    Stage,
    below,
    folder_of,
)
from surefoot.policy.undo.ties import BY_OTHERS, Ties

_BYTECODE = re.compile(r"/__pycache__/[^/]+\.pyc\Z")
_KEPT = ("may_be_a_backup", "holds_lost_files", "folder_in_use", "holds_new_data")
_NO_CONFLICT = (*_KEPT, "gone_since")


def plan_files(course: Course, chains: Chains, present: Present, lossy_at: int) -> None:
    """Files that commands created up to the position `lossy_at` stay, since they may be the only copy of something."""
    now = _reachable(present.entries)
    pending, left = _each_by_itself(chains, now, present, lossy_at)
    ties = Ties(chains, present, course.homes)
    while True:
        moves, stuck = _simulate(pending, now)
        if not (stuck := stuck or ties.held(pending, left) or _shutting_out(moves)):
            break
        left |= stuck
        pending = {path: chain for path, chain in pending.items() if path not in stuck}
    doubtful = {path for path, chain in pending.items() for each in chain if each.deed.is_doubtful(each.explained)}
    conflicts = {path for path, why in left.items() if why not in _NO_CONFLICT}
    course.reversals += [Reversal("path", move.path, Stage.FILES, (deed,), move=move) for deed, move in moves]
    back = (path for path in chains.keys() & now.keys() if path not in pending and path not in left)
    course.disowned += sorted(path for path in back if _lacks_rights(chains[path], now[path]))
    course.unexplained |= {f"path {path}" for path in doubtful}
    course.conflicted |= {each.deed.id for path in conflicts for each in chains[path]}
    course.kept |= {each.deed.id for path, why in left.items() if why in _KEPT for each in chains[path]}
    course.overtaken |= {each.deed.id for path, why in left.items() if why in BY_OTHERS for each in chains[path]}
    course.items += (*going_back(pending, now, doubtful), *left_alone(left, conflicts))


def _lacks_rights(chain: Sequence[Transition], now: Entry) -> bool:
    old = chain[0].before
    return old is not None and any(each.loose for each in chain) and (old.owner, old.mode) != (now.owner, now.mode)


def _shutting_out(moves: Sequence[tuple[Deed, Move]]) -> dict[str, str]:
    by_deed = {deed: [move for _, move in own] for deed, own in groupby(moves, key=itemgetter(0))}
    return {move.path: "needs_root" for deed, own in by_deed.items() if would_shut_out(deed.image, own) for move in own}


def _reachable(entries: Mapping[str, Entry]) -> dict[str, Entry]:
    """What lies behind a link is somewhere else."""
    behind = set(below(entries, {path for path, entry in entries.items() if entry.kind != FOLDER}))
    return {path: entry for path, entry in entries.items() if path not in behind}


def _each_by_itself(
    chains: Chains, now: Mapping[str, Entry], present: Present, lossy_at: int
) -> tuple[Chains, dict[str, str]]:
    """What could be taken back, and why the other paths must be left."""
    pending, left = {}, {}
    behind, linked = set(behind_links(chains, now)), set(linked_since(chains, now))
    for path, chain in chains.items():
        stands = standing(chain, now.get(path))
        if stands is None and _BYTECODE.search(path) and path in now and now[path].kind == FILE:
            stands = chain  # Python writes it anew whenever its source differs.
        if path in behind:
            left[path] = "behind_link"
        elif path not in now and not any("content" in each.changes for each in chain):
            left[path] = "gone_since"
        elif stands is None:
            left[path] = "changed_since"
        elif stands and path in linked:
            left[path] = "linked_since"
        elif would_expose(chain, len(stands), now.get(path)):
            left[path] = "replaced_since"
        elif stands and (reason := _hindrance(path, stands, present, lossy_at)):
            left[path] = reason
        elif stands:
            pending[path] = stands
    return pending, left


def _hindrance(path: str, chain: list[Transition], present: Present, lossy_at: int) -> str | None:
    first = chain[0]
    needs_content = [each for each in chain if "content" in each.changes]
    if needs_content and path in present.in_use:
        return "in_use"
    if any(each.deed.image and path in each.deed.image.lost for each in needs_content):
        return "copy_gone"
    is_new_file = first.before is None and first.after and first.after.kind == FILE and first.after.key != EMPTY
    if is_new_file and first.deed.image and first.deed.position <= lossy_at and not path.startswith("/etc/"):
        return "may_be_a_backup"
    return None


def _simulate(pending: Chains, now: Mapping[str, Entry]) -> tuple[list[tuple[Deed, Move]], dict[str, str]]:
    """The moves, and the paths that the folders around them hold up."""
    state, children = {"": Entry(FOLDER), **now}, Counter(map(folder_of, now))
    by_deed: dict[Deed, dict[str, Transition]] = defaultdict(dict)
    for path, chain in pending.items():
        for transition in chain:
            by_deed[transition.deed][path] = transition
    moves, stuck = [], {}
    for deed in sorted(by_deed, key=lambda each: -each.position):
        steps = {p: Move(p, state.get(p), stepped_back(t, state.get(p))) for p, t in sorted(by_deed[deed].items())}
        for path, move in reversed(steps.items()):
            if move.old and (move.new is None or move.new.kind != move.old.kind):
                if move.old.kind == FOLDER and children[path]:
                    stuck[path] = "folder_in_use" if pending[path][0].before is None else "changed_since"
                    continue
                del state[path]
                children[folder_of(path)] -= 1
        for path, move in steps.items():
            if move.new and path not in stuck:
                parent = state.get(folder_of(path))
                if path not in state and not (parent and parent.kind == FOLDER):
                    stuck[path] = "folder_gone"
                    continue
                children[folder_of(path)] += path not in state
                state[path] = move.new
        for move in steps.values():
            is_bound = only_in_place(deed.image, move, state.get(folder_of(move.path)))
            moves.append((deed, replace(move, in_place=True) if is_bound else move))
    return moves, stuck
