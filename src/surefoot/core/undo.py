"""The way back: how far an action can be taken back, and what an undo will do."""

from enum import StrEnum

from surefoot.core.values import Phrase, Value, phrase


class Reversibility(StrEnum):
    FULL = "reversible"
    PARTLY = "partly"
    NONE = "irreversible"


class GapKind(StrEnum):
    TOO_LARGE = "too_large"
    IN_USE = "in_use"
    NO_ROOM = "no_room"
    UNREADABLE = "unreadable"
    NO_TOOLS = "no_tools"
    TURNED_OFF = "turned_off"
    GONE = "gone"
    BEHIND_LINK = "behind_link"
    NO_SHELL = "no_shell"  # sudo allows the command, but not the shell in which root would put things back
    MAY_NEED_SHELL = "may_need_shell"  # the same, at a path that the login may write to
    RULES_HIDDEN = "rules_hidden"  # only its password would tell whether sudo allows that shell
    NO_COMMAND = "no_command"  # nor does it allow the command, named as the path, that puts a service back
    LEADS_OUT = "leads_out"  # names that are not known beforehand may meet a link to somewhere else
    UNSEEN = "unseen"  # only root could tell whether there will be an image
    LINKED = "linked"  # files with several names, which may come back apart
    NO_GETCAP = "no_getcap"  # nothing can note the capabilities that chown takes
    CAPABILITIES = "capabilities"  # an image that is not root's cannot hold them
    OWNER = "owner"  # only root can give a file to another user, or to a group that it is not in


_CAVEATS = (
    GapKind.MAY_NEED_SHELL,
    GapKind.RULES_HIDDEN,
    GapKind.NO_COMMAND,
    GapKind.LEADS_OUT,
    GapKind.UNSEEN,
    GapKind.LINKED,
    GapKind.NO_GETCAP,
    GapKind.CAPABILITIES,
    GapKind.OWNER,
)


class Gap(Value):
    """What a path's before-image lacks, or will lack."""

    kind: GapKind
    path: str = ""

    @property
    def is_total(self) -> bool:
        """There is no image at all."""
        return self.kind not in _CAVEATS

    @property
    def is_of_sudo(self) -> bool:
        return self.kind in (GapKind.NO_SHELL, GapKind.MAY_NEED_SHELL, GapKind.RULES_HIDDEN)

    @property
    def phrase(self) -> Phrase:
        return phrase(f"undo.gap_{self.kind}", path=self.path)


class WayBack(Value):
    mark: Reversibility
    stays: tuple[Phrase, ...] = ()
    """What undo will not take back, and why."""


class Role(StrEnum):
    REVERSES = "reverses"
    CONFLICT = "conflict"  # someone else has changed it since, so it is left
    STAYS = "stays"


class UndoItem(Value):
    role: Role
    phrase: Phrase
    message: str = ""
    command: str | None = None
    diff: str | None = None
    private: bool = False
    """The diff must not reach an outside agent's client."""
    unexplained: bool = False
    """It changed while an action ran, which does not explain it. It may be someone else's work."""


class UndoStatus(StrEnum):
    UNDONE = "undone"
    PARTLY_UNDONE = "partly_undone"
    NOT_UNDONE = "not_undone"
