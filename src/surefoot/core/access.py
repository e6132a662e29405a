"""The settings that a login depends on, and how the way in stands."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from fnmatch import fnmatchcase
from functools import lru_cache

from surefoot.core.values import Phrase

LOGIN = "login"
"""In a step's `stops`: it ends its own login on purpose."""


class Area(StrEnum):
    SSHD = "sshd"
    SSHD_START = "sshd_start"
    """Whether and how its service is started. A reload loads none of this."""
    KEYS = "keys"
    PAM = "pam"
    SUDO = "sudo"
    ACCOUNT = "account"
    FIREWALL = "firewall"
    NETWORK = "network"


def _units(*names: str) -> str:
    return " ".join(f"/etc/systemd/system/{folder}{name}" for name in names for folder in ("", "*s/"))


FILES = {
    Area.SSHD: "/etc/ssh/sshd_config* /etc/ssh/ssh_host_* /etc/crypto-policies /etc/dropbear",
    Area.SSHD_START: "/etc/default/ssh /etc/sysconfig/sshd /etc/default/dropbear /etc/ssh/sshd_not_to_be_run "
    + "/usr/lib/systemd/system/ssh*.service /usr/lib/systemd/system/ssh*.socket "
    + "/etc/systemd/system/default.target /etc/systemd/system/service.d /etc/systemd/system/socket.d "
    + _units("ssh.*", "sshd.*"),
    Area.KEYS: "~/.ssh/authorized_* ~/.ssh/rc ~/.ssh/environment ~/.bashrc ~/.zshenv ~/.google_authenticator"
    " /etc/ssh/sshrc /etc/ssh/*keys* /etc/ssh/*principals* /etc/ssh/*.pub /etc/ssh/*.pem",
    Area.PAM: "/etc/pam.d /etc/pam.conf /etc/security/*.conf /etc/security/*.d /etc/nologin /run/nologin"
    " /etc/nsswitch.conf /etc/hosts.allow /etc/hosts.deny /etc/shells /etc/authselect",
    Area.SUDO: "/etc/sudoers /etc/sudoers.d /etc/sudo.conf",
    Area.FIREWALL: "/etc/nftables* /etc/iptables /etc/ufw /etc/default/ufw /etc/firewalld /etc/sysconfig/*tables* "
    + _units("nftables.*", "firewalld.*", "ufw.*", "iptables.*", "netfilter-persistent.*"),
    Area.NETWORK: "/etc/network/interfaces* /etc/netplan /etc/systemd/network /etc/sysconfig/network-scripts"
    " /etc/NetworkManager/system-connections " + _units("networking.*", "systemd-networkd.*", "NetworkManager.*"),
}
"""Patterns, each with all below it. The timer restores these, and no other file."""
ACCOUNT_FILES = "/etc/passwd /etc/shadow /etc/group"
"""Never restored as bytes."""
OF_SSHD = frozenset({Area.SSHD, Area.SSHD_START})
LOADED_LATER = OF_SSHD | {Area.FIREWALL, Area.NETWORK}
"""A new login says nothing about their files until something has loaded them."""
SERVICES = {
    Area.SSHD: "ssh sshd ssh.socket sshd.socket dropbear",
    Area.FIREWALL: "nftables ufw firewalld iptables ip6tables netfilter-persistent",
    Area.NETWORK: "networking network systemd-networkd NetworkManager tailscaled",
}
_PLACES = tuple(
    (area, place.split("/"))
    for area, places in {**FILES, Area.ACCOUNT: ACCOUNT_FILES}.items()
    for place in places.split()
)
_DEEPEST = max(len(place) for _, place in _PLACES)
_HOME = re.compile(r"^(/home/[^/]+|/root|.*(?=/\.ssh(/|$)))(?=/|$)")


def in_home(path: str) -> str:
    """With `~` for any home folder."""
    return _HOME.sub("~", path, count=1)


def area_of(path: str) -> Area | None:
    """`path` is absolute, and may be a pattern."""
    parts = tuple(in_home(path).split("/")[:_DEEPEST])
    return next((area for area, place in _places_along(parts) if len(parts) >= len(place)), None)


@lru_cache(maxsize=1024)
def _places_along(parts: tuple[str, ...]) -> tuple[tuple[Area, list[str]], ...]:
    """Those that agree with the path as far as both go. An undo asks about each file of a tree."""
    if not parts:
        return _PLACES
    at, name = len(parts) - 1, parts[-1]
    return tuple(
        (area, place)
        for area, place in _places_along(parts[:-1])
        if at >= len(place) or fnmatchcase(name, place[at]) or fnmatchcase(place[at], name)
    )


def area_of_service(name: str) -> Area | None:
    return next((a for a, units in SERVICES.items() if any(fnmatchcase(u, name) for u in units.split())), None)


class AccessState(StrEnum):
    ARMED = "armed"
    UNGUARDED = "unguarded"
    """The timer could not be armed."""
    UNTOUCHED = "untouched"
    """The change left the access settings as they were."""
    WORKS = "works"
    UNTRIED = "untried"
    """The new login got as far as a second factor, which nobody gave."""
    NO_LOGIN = "no_login"
    NO_SUDO = "no_sudo"
    RESTORED = "restored"
    KEPT = "kept"


@dataclass
class WayIn:
    """What a session's `access` events add up to."""

    state: AccessState = AccessState.WORKS
    guard: str = ""
    """The name of the reverse that is staged on the host."""
    seconds: int = 0
    """The timer's, while it is armed."""
    sudo: bool = False
    typed: bool = False
    sudo_typed: bool = False
    port: int | None = None
    unloaded: tuple[Area, ...] = ()
    rehearsed: bool = False
    steps: set[str] = field(default_factory=set)
    """The steps whose changes the staged reverse covers."""
    restored_steps: set[str] = field(default_factory=set)
    unguarded_change: bool = False
    in_doubt: bool = False
    """Since the last new login, a change that nobody expected it of has touched the access settings."""
    news: Phrase | None = None
    """The latest that matters beyond the session: sshd has moved, or settings have gone back."""

    @property
    def is_cut(self) -> bool:
        return self.state in (AccessState.NO_LOGIN, AccessState.NO_SUDO)

    @property
    def unproved(self) -> tuple[Area, ...]:
        """Their files wait to be loaded, and no login has been tried against them."""
        return tuple(area for area in self.unloaded if not (self.rehearsed and area is Area.SSHD))

    @property
    def countdown(self) -> int:
        """Seconds from the start of a question until the settings go back, if they will."""
        return self.seconds if self.is_cut else 0
