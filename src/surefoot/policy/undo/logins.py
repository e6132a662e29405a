"""What a login other than root cannot put back: it gives no file away, and replaces none in a closed folder."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from stat import S_IRWXG, S_ISGID, S_ISUID, S_IWUSR

from surefoot.policy.undo.model import FILE, FOLDER, Entry, Image, Login, Move, above, below, folder_of, is_one_inode


def out_of_reach(image: Image, path: str) -> dict[str, str | None]:
    """The owner and mode that the path gets in place of its old ones. What is made anew is the login's."""
    login, old, new = image.login, image.before.get(path), image.after.get(path)
    if login is None or old is None or login.may_give(old.owner):
        return {}
    kept = new if new and new.kind == old.kind and (not old.key or _can_be_rewritten(old, new, login)) else None
    if kept and (old.owner or "").partition(":")[0] != login.user:
        mode = kept.mode  # Writing took its set-id bits, and only its owner could give them back.
    else:
        mode = old.mode if kept and kept.mode == old.mode else _narrowed(old, login, is_new=not kept)
    found: dict[str, str | None] = {} if kept and kept.owner == old.owner else {"owner": None}
    return found if mode == old.mode else found | {"mode": mode}


def _can_be_rewritten(old: Entry, new: Entry | None, login: Login) -> bool:
    """The command wrote into it, or made a file of the login's with the same group, as happens in a setgid folder."""
    is_twin = new and new.kind == old.kind == FILE and new.owner == old.owner and new.names == old.names == 1
    is_open = new and (new.owner or "").startswith(f"{login.user}:") and int(new.mode or "0", 8) & S_IWUSR
    return bool(is_one_inode(old, new) or (is_twin and is_open))


def _narrowed(old: Entry, login: Login, *, is_new: bool) -> str:
    is_our_group, mode = (old.owner or "").partition(":")[2] in login.groups, int(old.mode or "0", 8)
    if not (old.kind == FOLDER and is_our_group):
        mode &= ~(S_ISUID | S_ISGID)
    if is_new and not is_our_group:
        mode &= ~(S_IRWXG & ~(mode << 3))  # The new group gets no more than everybody.
    return f"{mode:o}"


def only_in_place(image: Image | None, move: Move, folder: Entry | None) -> bool:
    """The command wrote into this file, and to replace it would change its owner or be refused."""
    if not (image and image.login and move.old and move.new and move.old.key != move.new.key):
        return False
    before = image.before.get(move.path)
    if (
        not (before and _can_be_rewritten(before, image.after.get(move.path), image.login))
        or move.old.names > before.names
    ):
        return False
    return not (image.login.may_give(move.new.owner) and (folder is None or _may_write_in(folder, image.login)))


def _may_write_in(folder: Entry, login: Login) -> bool:
    user, _, group = (folder.owner or f"{login.user}:").partition(":")
    bit = 0o200 if user == login.user else 0o020 if group in login.groups else 0o002
    return folder.mode is None or bool(int(folder.mode, 8) & bit)


def renamed(image: Image, moves: Sequence[Move]) -> tuple[dict[str, str], Sequence[Move]]:
    """What the command only renamed, by its old name, and the other moves. To rename it back keeps any owner."""
    if image.login is None or all(move.new is None or move.new.owner for move in moves):
        return {}, moves
    coming = _trees({move.path: image.before[move.path] for move in moves if move.old is None})
    going = _trees({move.path: image.after[move.path] for move in moves if move.new is None})
    found = {old: going[shape] for shape, old in coming.items() if shape in going and any(each[2] for each in shape)}
    tops = {*found, *found.values()}
    inside = tops.union(below((move.path for move in moves), tops))
    is_whole = inside >= {path for path in (*image.before, *image.after) if not tops.isdisjoint(above(path))}
    has_folders = {move.path for move in moves}.isdisjoint(map(folder_of, tops))
    return (found, [move for move in moves if move.path not in inside]) if is_whole and has_folders else ({}, moves)


def would_shut_out(image: Image | None, moves: Sequence[Move]) -> bool:
    """A copy that its group cannot use would come in place of an original that is intact under another name."""
    if image is None or image.login is None:
        return False
    lost = [move.path for move in renamed(image, moves)[1] if move.new and move.new.owner is None]
    files = {(each.stamp.inode, each.key) for each in image.after.values() if each.kind == FILE and each.stamp}
    originals = (image.before.get(path) for path in lost)
    is_intact = any(old and old.stamp and (old.stamp.inode, old.key) in files for old in originals)
    return is_intact and any("mode" in out_of_reach(image, path) for path in lost)


def _trees(entries: Mapping[str, Entry]) -> dict[frozenset[tuple[str, Entry, int]], str]:
    """The topmost paths, by all that is at and below each, with the inodes of files."""
    shapes = defaultdict(set)
    for path, entry in entries.items():
        top = [each for each in (path, *above(path)) if each in entries][-1]
        shapes[top].add((path.removeprefix(top), entry, entry.stamp.inode if entry.stamp and entry.kind == FILE else 0))
    return {frozenset(shape): top for top, shape in shapes.items()}
