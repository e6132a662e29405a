"""What the analysis of a command has found."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from surefoot.core.values import Phrase
from surefoot.policy.shell.words import Unproven, Word

Argv = tuple[Word, ...]
HERE = Word(".")


class TooComplex(Exception):
    """The analysis has used up the work allowed for a command of this size."""


@dataclass(frozen=True)
class ProgramCall:
    """One program that the command can start."""

    words: Argv
    read: bool  # Leaving aside what it starts in turn, which is listed by itself.
    via: tuple[Argv, ...] = ()  # The wrappers around it, outermost first.
    guessed: bool = False  # Its place among a launcher's arguments is a guess.
    folder: Word | None = None  # Where it runs, from the working folder, if that is certain.


@dataclass(frozen=True)
class Opened:
    """Files whose content the command can show."""

    pattern: str
    recursive: bool = False
    names: tuple[str, ...] = ()  # Recursion opens only files that match one of these.
    secret: bool = False  # It is no file, but known to be a secret.


@dataclass(frozen=True)
class Analysis:
    read_only: bool
    reason: Phrase
    sudo: bool
    can_fail: bool
    calls: tuple[ProgramCall, ...] = ()
    opened: tuple[Opened, ...] = ()
    paths: tuple[str, ...] = ()  # Every argument, taken for a path.
    folders: tuple[str | None, ...] = ()  # Where it can be when it runs them.
    opaque: bool = False  # It can start programs that are not among `calls`.
    written: tuple[ProgramCall, ...] = ()  # Each file that a redirection writes, as the one word of a call.
    inputs: tuple[ProgramCall, ...] = ()  # The same for those that one reads.
    shell_effects: bool = False  # The shell itself changes something, as with a redirection.
    background: bool = False


@dataclass
class Findings:
    budget: int
    reason: Phrase | None = None
    calls: list[ProgramCall] = field(default_factory=list)
    opened: list[Opened] = field(default_factory=list)
    named: list[Opened] = field(default_factory=list)  # These count as opened if unknown files are.
    folders: list[str] = field(default_factory=list)  # Where `cd` can lead.
    written: list[ProgramCall] = field(default_factory=list)
    inputs: list[ProgramCall] = field(default_factory=list)
    folder: Word | None = HERE  # That of the command at hand.
    opens_unknown: bool = False
    fed: bool = False  # The command at hand may have something on its standard input.
    opaque: bool = False
    shell_effects: bool = False
    background: bool = False

    def spend(self, work: int) -> None:
        self.budget -= work
        if self.budget < 0:
            raise TooComplex

    def doubt(self, unproven: Unproven) -> None:
        self.reason = self.reason or unproven.reason

    @contextmanager
    def in_shell(self) -> Iterator[None]:
        """Notes a doubt about the shell's own doing, and goes on."""
        try:
            yield
        except Unproven as unproven:
            self.doubt(unproven)
            self.shell_effects = True

    @contextmanager
    def feeding(self, fed: bool) -> Iterator[None]:
        outer, self.fed = self.fed, fed
        yield
        self.fed = outer

    def opens(self, word: Word, *, recursive: bool = False, names: tuple[str, ...] = ()) -> None:
        self.opens_unknown |= word.has_marks
        if word.pattern != "*" or word.glob:
            self.opened.append(Opened(word.pattern, recursive, names))
