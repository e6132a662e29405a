"""What a program can do to a host, and the table of rules that say so for each."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Flag, StrEnum, auto

from surefoot.policy.shell.options import Options
from surefoot.policy.shell.words import Word


class Touch(StrEnum):
    WRITE = "write"  # it, what it links to, and all below
    LINK = "link"  # a new link in its place, or inside it if it is a folder
    RELINK = "relink"  # the same, but a link to a folder is replaced
    REMOVE = "remove"
    SHRED = "shred"
    NEW = "new"  # only if it is missing
    OWN = "own"  # its owner and mode
    OWN_TREE = "own_tree"
    LINKS = "links"  # only the symlinks below it
    SOURCE = "source"  # nothing: it is copied, and undo must know whether it is still there
    ARCHIVE = "archive"  # a source that is unpacked
    ETC = "etc"  # all of it but other mounts, since a script may change anything there


class Facet(StrEnum):
    SERVICES = "services"
    PACKAGES = "packages"
    FIREWALL = "firewall"
    ACCOUNTS = "accounts"


class Filling(Flag):
    """What is known of the files that a program writes into a folder."""

    ANYHOW = 0
    COPIES = auto()
    UNTARS = auto()
    UNZIPS = auto()
    KEEPS_TIMES = auto()
    FOLLOWS = auto()  # a symlink that is there already
    DELETES = auto()  # what its sources lack


@dataclass
class Touches:
    paths: list[tuple[Touch, Word, Sequence[Word]]] = field(default_factory=list)
    """Each with the sources whose names it gets if it is a folder."""
    facets: set[Facet] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    dials: list[tuple[str, str]] = field(default_factory=list)
    lasts: str = ""
    """A value of `Lasting`, if some of its work cannot be taken back."""
    anything: bool = False
    carries: Sequence[Word] = ()
    """What it moves or copies to its last path in such a way that a link stays a link."""
    filling: Filling = Filling.ANYHOW
    origins: Sequence[Word] = ()
    """The trees or the archive that have the names of all that it fills in."""
    reloads: bool = False
    """It only has a program read its files again, in a way that the service manager does not see."""


Rule = Callable[[Options], Touches]
RULES: dict[str, tuple[Rule, str]] = {}


def rule(programs: str, valued: str = "") -> Callable[[Rule], Rule]:
    def register(found: Rule) -> Rule:
        RULES.update(dict.fromkeys(programs.split(), (found, valued)))
        return found

    return register


def touching(touch: Touch, words: Iterable[Word | str], **more: str) -> Touches:
    """A plain text is a glob."""
    paths = [(touch, Word(each, glob=True) if isinstance(each, str) else each, ()) for each in words]
    return Touches(paths=list(paths), lasts=more.get("lasts", ""))


def anything() -> Touches:
    return Touches(lasts="program", anything=True)
