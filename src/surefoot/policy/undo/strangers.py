"""Tells what a command copied or unpacked into a folder from what others did there while it ran."""

from surefoot.policy.shell.touches import Filling
from surefoot.policy.undo.model import FILE, Deed, Entry, Filled, Image, above, below


class Strangers:
    def __init__(self, deed: Deed, image: Image) -> None:
        self._image = image
        sources = {root for source in image.sources for root in source.roots}
        changed = image.before.keys() | image.after.keys()
        # A command that may have made its own sources copies fresh files.
        self._times_tell = not (deed.footprint.lasting or sources & changed or any(below(changed, sources)))

    def made(self, path: str, after: Entry | None) -> bool:
        """Whether none of the programs that wrote there can have left the path like that."""
        ways = [(root, each) for root in (path, *above(path)) for each in self._image.filled.get(root, ())]
        return bool(ways) and all(self._is_foreign(path.removeprefix(root), after, each) for root, each in ways)

    def _is_foreign(self, inner: str, after: Entry | None, filled: Filled) -> bool:
        if not (filled.how and inner):
            return False
        if after is None and Filling.DELETES in filled.how:
            return False
        stamp = after.stamp if after and after.kind == FILE else None
        is_fresh = stamp is not None and self._image.began < stamp.written <= stamp.changed
        return (is_fresh and self._times_tell and Filling.KEEPS_TIMES in filled.how) or _lacks(filled, inner)


def _lacks(filled: Filled, inner: str) -> bool:
    """It may lie below a source's own name, or behind one of its symlinks."""
    top, slash, rest = inner[1:].partition("/")
    starts = (inner, slash + rest or "/") if top in filled.tops else (inner,)
    is_known = (start in filled.names or not filled.links.isdisjoint(above(start)) for start in starts)
    return bool(filled.names) and not any(is_known)
