"""Tells what a command copied or unpacked into a folder from what others wrote there while it ran."""

from collections.abc import Callable

from surefoot.policy.shell.touches import Filling, Touch
from surefoot.policy.undo.model import FILE, Deed, Entry, Image, above, below

IsStranger = Callable[[str, Entry | None], bool]


def strangers(deed: Deed, image: Image) -> IsStranger:
    """Of a file that the command seems to have written. Nothing can be said if it may have made its own sources."""
    sources = {root for source in image.sources for root in source.roots}
    changed = image.before.keys() | image.after.keys()
    if deed.footprint.lasting or sources & changed or any(below(changed, sources)):
        return lambda path, entry: False
    names = {name for source in image.sources for name in source.names}
    names |= {"/" + root.rpartition("/")[2] for source in image.sources if "/" in source.names for root in source.roots}
    names = names if len(image.sources) == len(deed.footprint.sources) else set()

    def is_foreign_to(root: str, filling: Filling, path: str, entry: Entry) -> bool:
        if Filling.KEEPS_TIMES in filling and entry.stamp and image.began < entry.stamp.written <= entry.stamp.changed:
            return True
        # It may lie behind a symlink of the source, or below the source's own name.
        inner = path.removeprefix(root)
        starts = filter(None, (inner, inner[inner.find("/", 1) :] if inner.count("/") > 1 else ""))
        ways = (each for start in starts for each in (start, *above(start)))
        return Filling.COPIES in filling and bool(names) and inner != "" and names.isdisjoint(ways)

    def is_stranger(path: str, entry: Entry | None) -> bool:
        roots = [root for root in (path, *above(path)) if image.roots.get(root, set()) & {Touch.WRITE, Touch.RELINK}]
        ways = [(root, filling) for root in roots for filling in image.fillings[root]]
        return bool(entry and entry.kind == FILE and ways and all(is_foreign_to(*way, path, entry) for way in ways))

    return is_stranger
