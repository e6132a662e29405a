"""Whether a path still names the file that the plan changed. Its content, owner and mode do not always show that."""

from collections.abc import Iterator, Mapping
from stat import S_ISGID, S_ISUID, S_ISVTX

from surefoot.policy.undo.chains import Chains, Transition
from surefoot.policy.undo.model import FILE, LINK, Entry, below, is_shared_write

_OTHERS = 0o077


def behind_links(chains: Chains, entries: Mapping[str, Entry]) -> Iterator[str]:
    """Someone has put a link in the place of a folder above these."""
    links = (path for path, entry in entries.items() if entry.kind == LINK)
    return below(chains, {path for path in links if not any(map(_has_link, chains.get(path, ())))})


def _has_link(each: Transition) -> bool:
    return any(entry and entry.kind == LINK for entry in (each.before, each.after))


def linked_since(chains: Chains, now: Mapping[str, Entry]) -> Iterator[str]:
    """Written through several names, and now with more: no way back reaches the old names and spares the new."""
    for path, chain in chains.items():
        for each in chain:
            entry, before = now.get(path), each.before
            if before and entry and "content" in each.changes and is_shared_write(before, each.after):
                more = entry.names - before.names if is_shared_write(before, entry) else 0
                if more > 0 and more > _names_given(chains, each):
                    yield path


def _names_given(chains: Chains, write: Transition) -> int:
    """By the plan itself, to the file that it had written. They go before that write does."""
    later = (each for chain in chains.values() for each in chain if each.deed.position >= write.deed.position)
    return sum(is_shared_write(write.after, t.after) and not is_shared_write(write.after, t.before) for t in later)


def would_expose(chain: list[Transition], standing: int, now: Entry | None) -> bool:
    """The old owner or mode would go to another file, and open it to more people or give it away."""
    later = [*(each.before for each in chain[1:]), now]
    for at, each in enumerate(chain[:standing]):
        if "content" in each.changes or not (each.before and each.after):
            continue
        gained = _rights(each.before) & ~_rights(each.after)
        for step, found in zip(chain[at:], later[at:], strict=True):
            if step is not each and "content" in step.changes:
                break  # From here on, the content shows it.
            if not (step.after and found):
                continue
            if step.after.kind != found.kind:
                return True
            runs_as_owner = found.kind == FILE and bool(gained & (S_ISUID | S_ISGID))
            if (gained or "owner" in each.changes) and _is_other(step.after, found, if_written=runs_as_owner):
                return True
    return False


def _rights(entry: Entry) -> int:
    """What it grants to others than its owner. The sticky bit takes a right away."""
    return (int(entry.mode or "0", 8) ^ S_ISVTX) & (_OTHERS | S_ISUID | S_ISGID | S_ISVTX)


def _is_other(left: Entry, found: Entry, *, if_written: bool) -> bool:
    old, new = left.stamp, found.stamp
    # A copy that keeps the time, as undo's own do, is as good as the file.
    if not (old and new) or old.written == new.written:
        return False
    return if_written or old.inode != new.inode or new.born > old.changed
