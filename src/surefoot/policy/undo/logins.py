"""What a login other than root cannot put back: it gives no file away, and replaces none in a closed folder."""

from stat import S_IRWXG, S_ISGID, S_ISUID

from surefoot.policy.undo.model import FOLDER, Entry, Image, Login, Move, is_one_inode


def out_of_reach(image: Image, path: str) -> dict[str, str | None]:
    """The owner and mode that the path gets in place of its old ones. What is made anew is the login's."""
    login, old, new = image.login, image.before.get(path), image.after.get(path)
    if login is None or old is None or login.may_give(old.owner):
        return {}
    kept = new if new and new.kind == old.kind and (not old.key or is_one_inode(old, new)) else None
    if kept and (old.owner or "").partition(":")[0] != login.user:
        mode = kept.mode  # Writing took its set-id bits, and only its owner could give them back.
    else:
        mode = old.mode if kept and kept.mode == old.mode else _narrowed(old, login, is_new=not kept)
    found: dict[str, str | None] = {} if kept and kept.owner == old.owner else {"owner": None}
    return found if mode == old.mode else found | {"mode": mode}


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
    if not (before and is_one_inode(before, image.after.get(move.path))) or move.old.names > before.names:
        return False
    return not (image.login.may_give(move.new.owner) and (folder is None or _may_write_in(folder, image.login)))


def _may_write_in(folder: Entry, login: Login) -> bool:
    user, _, group = (folder.owner or f"{login.user}:").partition(":")
    bit = 0o200 if user == login.user else 0o020 if group in login.groups else 0o002
    return folder.mode is None or bool(int(folder.mode, 8) & bit)
