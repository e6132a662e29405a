"""What an undo is worked out from, and what it is made of."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from enum import IntEnum
from functools import cache
from typing import NamedTuple

from surefoot.core.undo import Gap, Role, UndoItem
from surefoot.core.values import phrase
from surefoot.policy.shell.footprint import Footprint
from surefoot.policy.shell.touches import Filling, Touch

FILE, FOLDER, LINK = "f", "d", "l"
EMPTY = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
"""The key of a file with nothing in it."""
ROOTS_IMAGES = "/var/tmp/surefoot-0/"


class Stamp(NamedTuple):
    """Tells one file from another that has taken its name."""

    inode: int
    written: float
    changed: float
    born: float = 0
    """At the latest. A new file often gets the inode of the one that was just removed."""


@dataclass(frozen=True, slots=True)
class Entry:
    """One path at one moment."""

    kind: str
    key: str | None = ""
    """A file's digest, or a link's target. `None` if the content was not looked at."""
    mode: str | None = None
    owner: str | None = None
    names: int = field(default=1, compare=False)
    """Its hard links."""
    stamp: Stamp | None = field(default=None, compare=False)


def is_shared_write(before: Entry | None, after: Entry | None) -> bool:
    """A file with several names was written where it is, so that all of them show the change."""
    return is_one_inode(before, after) is True and all(each and each.names > 1 for each in (before, after))


def is_relinked(before: Entry | None, after: Entry | None) -> bool:
    """The name was given to another file, which has other names too."""
    return is_one_inode(before, after) is False and bool(after and after.names > 1)


def is_one_inode(one: Entry | None, other: Entry | None) -> bool | None:
    """`None` unless both are files that were looked at whole."""
    inodes = [each.stamp.inode for each in (one, other) if each and each.kind == FILE and each.key and each.stamp]
    return inodes[0] == inodes[1] if len(inodes) == 2 else None


class Source(NamedTuple):
    """What one word of a command named to be copied."""

    roots: Sequence[str]
    sizes: Mapping[str, int]
    """Of the files that they held before the command."""
    is_unpacked: bool = False


def read_sizes(listing: str) -> dict[str, int]:
    return {path: int(size) for size, _, path in (each.partition(" ") for each in listing.split("\0") if each)}


class Filled(NamedTuple):
    """What is known of one program's writing at one root. Names begin with a slash, and are empty if not known."""

    how: Filling
    names: Collection[str]
    links: Set[str]
    tops: Collection[str]
    """The sources' own names."""


class Login(NamedTuple):
    """An account other than root, by its numbers."""

    user: str
    groups: Collection[str]

    def may_give(self, owner: str | None) -> bool:
        user, _, group = (owner or "").partition(":")
        return owner is None or (user == self.user and group in self.groups)


@dataclass
class Image:
    folder: str
    is_late: bool = False
    """It was closed long after its command, so it may hold anyone's changes."""
    before: dict[str, Entry] = field(default_factory=dict)
    after: dict[str, Entry] = field(default_factory=dict)
    lost: set[str] = field(default_factory=set)
    """Files whose copy is gone."""
    roots: dict[str, set[Touch]] = field(default_factory=dict)
    filled: dict[str, list[Filled]] = field(default_factory=dict)
    """By root."""
    began: float = float("inf")
    sources: list[Source] = field(default_factory=list)
    parts: dict[str, tuple[str, str]] = field(default_factory=dict)
    """Listings from before and after the command."""
    login: Login | None = None
    """Who took it, unless root did."""


@dataclass(eq=False)
class Deed:
    """A change in the ledger, with all that is known of it."""

    id: str
    position: int
    subject: str
    sudo: bool = False
    footprint: Footprint = field(default_factory=Footprint)
    image: Image | None = None
    gaps: Sequence[Gap] = ()
    write: tuple[Entry | None, Entry] | None = None
    """For a file tool, whose path is the subject."""
    folders: Sequence[str] = ()
    """Those that the write created."""
    undo: str | None = None
    undo_ran: bool = False
    undo_is_doubtful: bool = False
    undo_would_overwrite: bool = False
    """What has been written since."""
    is_made: bool = True
    """Otherwise it failed, or its outcome is not known."""
    tried: bool = False
    """An earlier undo has begun on it."""

    def part(self, name: str) -> tuple[str, str] | None:
        return self.image.parts.get(name) if self.image else None

    @property
    def sources(self) -> Sequence[Source]:
        return self.image.sources if self.image else ()

    @property
    def deleted_for_good(self) -> list[str]:
        """What it deleted or moved without an image."""
        removed = {target.pattern for target in self.footprint.targets if target.touch is Touch.REMOVE}
        return [] if self.undo else [gap.path for gap in self.gaps if gap.is_total and gap.path in removed]

    @property
    def has_root_image(self) -> bool:
        return bool(self.image and self.image.folder.startswith(ROOTS_IMAGES))

    @property
    def prefix(self) -> str:
        return "sudo " * self.sudo

    def is_doubtful(self, explained: bool) -> bool:
        return not explained or bool(self.image and self.image.is_late)


@dataclass
class Present:
    entries: dict[str, Entry] = field(default_factory=dict)
    in_use: set[str] = field(default_factory=set)
    parts: Mapping[str, str] = field(default_factory=dict)


@dataclass(frozen=True, slots=True)
class Move:
    """Takes one path one deed back."""

    path: str
    old: Entry | None
    new: Entry | None
    in_place: bool = False


class Stage(IntEnum):
    """The order within one deed. Services start last of all."""

    OWN = 0
    STOP = 1
    FILES = 2
    SETTINGS = 3
    PACKAGES = 4
    START = 5


@dataclass(frozen=True, slots=True)
class Reversal:
    what: str
    name: str
    stage: Stage
    deeds: Sequence[Deed]
    """It takes its turn with the first."""
    command: str | None = None
    move: Move | None = None

    @property
    def key(self) -> str:
        """What the user agrees to."""
        return f"{self.what} {self.name}"

    @property
    def identity(self) -> tuple[str, Deed]:
        return self.key, self.deeds[0]

    @property
    def order(self) -> tuple[bool, int, int]:
        return self.stage is Stage.START, 0 if self.stage is Stage.START else -self.deeds[0].position, self.stage


@dataclass
class Course:
    """An undo: what it does, and what a person is shown."""

    reversals: list[Reversal] = field(default_factory=list)
    items: list[UndoItem] = field(default_factory=list)
    unexplained: set[str] = field(default_factory=set)
    """Keys of reversals."""
    conflicted: set[str] = field(default_factory=set)
    """Ids of the deeds that cannot be taken back whole."""
    kept: set[str] = field(default_factory=set)
    """Ids of those whose files are kept on purpose."""
    disowned: list[str] = field(default_factory=list)
    """Paths that are as far back as the login can take them, which is without their old owner or mode."""
    overtaken: set[str] = field(default_factory=set)
    """Ids of those at whose paths someone else has worked since."""
    homes: dict[str, bool] = field(default_factory=dict)
    """Of the accounts that the deeds created: whether the account stays."""

    @property
    def has_doubt(self) -> bool:
        return bool(self.unexplained) or any(item.role is Role.CONFLICT for item in self.items)

    def run(
        self, stage: Stage, deeds: Sequence[Deed], command: str, what: str, name: str, *, doubtful: bool = False
    ) -> None:
        self.reversals.append(Reversal(what, name, stage, deeds, command))
        self.unexplained |= {self.reversals[-1].key} if doubtful else set()
        said = phrase(f"undo.{what}", name=name)
        self.items.append(UndoItem(role=Role.REVERSES, phrase=said, command=command, unexplained=doubtful))

    def conflict(self, deeds: Sequence[Deed], what: str, name: str) -> None:
        self.conflicted |= {deed.id for deed in deeds}
        item = UndoItem(role=Role.CONFLICT, phrase=phrase(f"undo.{what}", name=name))
        self.items += [] if item in self.items else [item]

    def stays(self, what: str, name: str) -> None:
        self.items.append(UndoItem(role=Role.STAYS, phrase=phrase(f"undo.{what}", name=name)))


def last_seal(deeds: Sequence[Deed]) -> str:
    """The file on the host that was written as the last of their images closed. Empty without one."""
    return next((f"{deed.image.folder}/sealed" for deed in reversed(deeds) if deed.image), "")


def folder_of(path: str) -> str:
    """Empty at the top. `dirname` takes five times as long."""
    return path.rpartition("/")[0]


def above(path: str) -> Iterator[str]:
    while path := folder_of(path):
        yield path


def all_above(paths: Iterable[str]) -> set[str]:
    return {each for folder in set(map(folder_of, paths)) if folder for each in (folder, *above(folder))}


def below(paths: Iterable[str], tops: Collection[str]) -> Iterator[str]:
    """Those of the paths that have one of `tops` above them."""

    @cache
    def is_covered(folder: str) -> bool:
        return any(each in tops for each in (folder, *above(folder)))

    return (path for path in (paths if tops else ()) if is_covered(folder_of(path)))
