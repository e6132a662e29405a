"""Whether a change may cut the way in. It grants nothing: it only decides when the lock-out timer is armed."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from itertools import product

from surefoot.core.access import Area, area_of, area_of_service, in_home
from surefoot.core.actions import Action
from surefoot.policy.paths import locate
from surefoot.policy.shell import Analysis, ProgramCall, analyse
from surefoot.policy.shell.lifecycle import calls_here, lifecycle_of

_PROGRAMS = {
    Area.SSHD: r"sshd|update-crypto-policies",
    Area.KEYS: r"ssh-import-id.*|google-authenticator",
    Area.PAM: r"pam-auth-update|authselect|authconfig",
    Area.SUDO: r"visudo",
    Area.ACCOUNT: r"usermod|userdel|deluser|passwd|chpasswd|chsh|chage|gpasswd|groupmod|groupdel|delgroup|groupmems",
    Area.FIREWALL: r"ip6?tables(-nft|-legacy)?(-restore|-apply)?|nft|ufw|firewall-cmd|netfilter-persistent",
    Area.NETWORK: r"ip|ifconfig|ifup|ifdown|ifreload|route|netplan|nmcli|networkctl|dhclient|wg-quick",
}
_ONLY_TESTS = re.compile(r"sshd .*-\w*[tT].*|visudo .*-\w*c.*|nft .*(-c|--check) .*|netplan (generate|get).*")
_SAVES_RULES = re.compile(r"ip6?tables(-nft|-legacy)?-save.*|nft .*list ruleset")
"""What these write is in effect already."""
_SETS_DEFAULT = re.compile(r"systemctl (.* )?set-default .*")
_DEFERS = re.compile(r"(\S*/)?(systemd-run .*--on-|(at|batch)( |$)).*", re.DOTALL)
_ON_FOLDERS = re.compile(r"chmod|chown|chgrp|setfacl|rm|mv|cp|rsync|tar|unzip|install|ln|find")
_FOLDERS = {"/": Area.KEYS, "/home": Area.KEYS, "~": Area.KEYS, "~/.ssh": Area.KEYS, "/etc": Area.SSHD}
_FOLDERS |= {"/etc/ssh": Area.SSHD, "/etc/security": Area.PAM, "/etc/network": Area.NETWORK}
_WHOLE_TREES = re.compile(r"chmod|chown|chgrp|setfacl")
_SCRIPTS = re.compile(
    r"(ba|da|z|k)?sh|python[\d.]*|perl|ruby|source|\.|ansible.*|puppet|salt-call|chef-\w+"
    r"|screen|tmux|script|parallel|nsenter|unshare|at|batch"
)
_SYSTEM_PROGRAM = re.compile(r"(/usr)?/s?bin/[^/]+|[^/]+")


@dataclass(frozen=True)
class Reach:
    areas: frozenset[Area] = frozenset()
    loads: frozenset[Area] = frozenset()
    """Those that it acts on by a program or a service, which also puts their files into effect."""
    paths: tuple[str, ...] = ()
    """The access files that it names, as patterns."""
    runs_script: bool = False
    """As root, it could do anything."""
    reboots: bool = False

    def __or__(self, other: "Reach") -> "Reach":
        return Reach(
            self.areas | other.areas,
            self.loads | other.loads,
            (*self.paths, *other.paths),
            self.runs_script or other.runs_script,
            self.reboots or other.reboots,
        )


def uses_sudo(action: Action) -> bool:
    return analyse(action.subject).sudo if action.is_shell else action.sudo


def may_cut_access(action: Action) -> bool:
    """As far as a draft can tell."""
    reach = reach_of_command(action.subject) if action.is_shell else reach_of_paths([locate(action.subject, "~")])
    return bool(reach.areas) or (reach.runs_script and uses_sudo(action))


def reach_of_paths(paths: Iterable[str]) -> Reach:
    found = {path: area for path in paths if (area := area_of(path) or _FOLDERS.get(in_home(path)))}
    return Reach(frozenset(found.values()), paths=tuple(map(in_home, found)))


def reach_through_links(paths: Sequence[str], links: Mapping[str, str]) -> Reach:
    """`links` are access files, by the patterns that they lead to. A path may lie below one of those, or above it."""
    found = Reach()
    for path, (real, link) in product(paths, links.items()):
        parts = zip(_from_root(path), _from_root(real), strict=False)
        if all(fnmatchcase(ours, theirs) or fnmatchcase(theirs, ours) for ours, theirs in parts):
            found |= reach_of_paths([link]) | Reach(paths=(path,))
    return found


def _from_root(path: str) -> list[str]:
    """Any home folder may be the one that `~` stands for."""
    return re.sub(r"^(/home/~|/root)(?=/|$)", "/home/*", path).split("/")


def reach_of_command(command: str, variables: Mapping[str, str] = {}, cwd: str = "~") -> Reach:
    analysis = analyse(command, variables=variables, cwd=locate(cwd, "~"))
    if analysis.read_only:
        return Reach()
    life = lifecycle_of(command, variables)
    calls = [call for call in calls_here(analysis) if not (call.read or _ONLY_TESTS.fullmatch(_text(call)))]
    services = map(area_of_service, life.stops | life.starts | life.reloads | life.at_boot)
    programs = (area for call in calls for area, names in _PROGRAMS.items() if re.fullmatch(names, call.words[0].name))
    killed = (Area.SSHD for call in calls if re.fullmatch(r"(pkill|killall) (.* )?sshd?( .*)?", _text(call)))
    areas = frozenset(filter(None, (*programs, *killed, *services)))
    only_at_boot = {area_of_service(name) for name in life.at_boot - life.starts - life.reloads}
    runs_script = analysis.opaque or any(map(_is_script, calls))
    saved = {Area.FIREWALL for call in calls_here(analysis) if _SAVES_RULES.fullmatch(_text(call))}
    launchers = (" ".join(word.text for word in words) for call in calls for words in (*call.via, call.words))
    restarted = {Area.SSHD_START for name in life.starts if area_of_service(name) is Area.SSHD}
    loads = frozenset() if any(map(_DEFERS.fullmatch, launchers)) else areas - only_at_boot | restarted
    acts = Reach(areas, loads | saved, runs_script=runs_script, reboots=life.reboots)
    links = (f"/etc/systemd/system/*s/{name.removesuffix('.socket')}.*" for name in sorted(life.at_boot))
    default = ("/etc/systemd/system/default.target" for call in calls if _SETS_DEFAULT.fullmatch(_text(call)))
    return acts | reach_of_paths((*_written(analysis, calls), *links, *default))


def _text(call: ProgramCall) -> str:
    return " ".join((call.words[0].name, *(word.text for word in call.words[1:])))


def _written(analysis: Analysis, calls: list[ProgramCall]) -> Iterator[str]:
    """Any operand of a program that is no read may be its target."""

    def places(pattern: str) -> set[str]:
        return set() if pattern.startswith("*") else {locate(pattern, folder) for folder in analysis.folders}

    yield from (path for each in analysis.written for path in places(each.words[0].pattern))
    launchers = {words for call in analysis.calls for words in call.via if words[0].name != "find"}
    for call in (call for call in calls if call.words not in launchers):
        program = call.words[0].name
        for word in (word for word in call.words[1:] if not word.text.startswith("-")):
            for path in places(word.pattern.removeprefix("of=")):
                # Much is copied into a home folder, and that leaves the keys alone.
                on_folder = _WHOLE_TREES if in_home(path) == "~" else _ON_FOLDERS
                if area_of(path) or on_folder.fullmatch(program):
                    yield path


def _is_script(call: ProgramCall) -> bool:
    """The text after a shell's `-c` has been read, and its calls are listed by themselves."""
    program = call.words[0]
    if program.name.endswith("sh") and any(re.fullmatch(r"-[a-z]*c", word.text) for word in call.words):
        return False
    return bool(_SCRIPTS.fullmatch(program.name)) or not (call.guessed or _SYSTEM_PROGRAM.fullmatch(program.text))
