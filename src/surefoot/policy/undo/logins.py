"""What a login other than root cannot put back: it gives no file away, and replaces none in a closed folder."""

from dataclasses import replace
from stat import S_IRWXG, S_ISGID, S_ISUID

from surefoot.policy.undo.model import Entry, Image, Login, Move, is_one_inode


def give_up_owners(image: Image) -> None:
    """What must be made anew will belong to the login, so its mode must grant nothing by way of the old owner."""
    if (login := image.login) is None:
        return
    for path, old in [(path, old) for path, old in image.before.items() if not login.may_give(old.owner)]:
        new = image.after.get(path)
        stays = new is not None and new.kind == old.kind and (not old.key or is_one_inode(old, new))
        if stays and new and new.owner == old.owner:
            continue
        if not stays and (mode := _narrowed(old, login)) != old.mode:
            image.narrowed[path] = mode
        image.before[path] = replace(old, owner=None, mode=None if path in image.narrowed else old.mode)


def _narrowed(old: Entry, login: Login) -> str:
    (user, _, group), mode = (old.owner or "").partition(":"), int(old.mode or "0", 8)
    if user != login.user:
        mode &= ~S_ISUID
    if group not in login.groups:
        mode &= ~(S_ISGID | (S_IRWXG & ~(mode << 3)))  # The new group gets no more than everybody.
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
