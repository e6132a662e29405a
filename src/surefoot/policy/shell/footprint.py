"""What a command plainly touches, so that it can be imaged before it runs. It grants nothing."""

import glob
import posixpath
import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import StrEnum
from functools import lru_cache

from surefoot.policy.shell import analyse
from surefoot.policy.shell.findings import ProgramCall
from surefoot.policy.shell.lifecycle import calls_here, lifecycle, lifecycle_of
from surefoot.policy.shell.options import Options
from surefoot.policy.shell.touches import Facet, Filling, Touch, Touches, touches
from surefoot.policy.shell.words import Word

MOST_TARGETS = 64
_MARK = re.compile("[\0-\2]")
_NO_FILES = re.compile(r"/(dev|proc|sys)(/|$)")
_COMPRESSOR = re.compile(r"g(un)?zip|pigz|(un)?xz|b(un)?zip2|zstd")
_POURER = re.compile(r"(z|xz|bz|zstd)?cat|base64")
_EITHER = ("reload-or-restart", "try-reload-or-restart", "force-reload", "try-restart", "condrestart")
_SERVES_AS = {
    "start": ("start",),
    "stop": ("stop",),
    "reload": ("reload",),
    "restart": ("restart", "start"),
    **dict.fromkeys(_EITHER, ("restart", "reload")),
}
_SINK = re.compile(r"/dev/(null|stdout|stderr|tty|fd/.*)")
ACCOUNT_FILES = re.compile(r"/etc/(passwd|group|g?shadow|sub[ug]id)(-|\.lock)?")
_FIREWALL_UNITS = frozenset({"nftables", "netfilter-persistent", "iptables", "ip6tables", "ufw", "firewalld"})


class Lasting(StrEnum):
    """Why some of a command's work may stay."""

    PROGRAM = "program"
    PATH = "path"
    SHREDDED = "shredded"
    REBOOT = "reboot"
    UPGRADE = "upgrade"
    PACKAGE_DATA = "package_data"
    ARCHIVE = "archive"
    """Of files that are not known beforehand, so that nothing can tell later whether it is their last copy."""


@dataclass(frozen=True)
class Target:
    touch: Touch
    pattern: str
    """A glob. It starts at the working folder unless it starts with `/` or `~`."""
    sources: tuple[str, ...] = ()
    """If `pattern` is a folder, the targets are the names of these inside it."""
    carried: tuple[str, ...] = ()
    """Moved or copied here, and still links if they are links."""
    via: tuple[str, ...] = ()
    """If one of these is a link, the command brings it into this path's way, and the path then leads elsewhere."""
    filling: Filling = Filling.ANYHOW
    origins: tuple[str, ...] = ()
    is_unpacked: bool = False


@dataclass
class Footprint:
    targets: list[Target] = field(default_factory=list)
    sources: list[Target] = field(default_factory=list)
    """What it copies."""
    with_sudo: set[str] = field(default_factory=set)
    """The patterns of the targets that it reaches through sudo. An empty one stands for accounts, rules and such."""
    sudo_programs: dict[str, set[str]] = field(default_factory=dict)
    """Those that sudo itself starts, each with its share of `with_sudo`."""
    facets: set[Facet] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    restarts: set[str] = field(default_factory=set)
    reloads: set[str] = field(default_factory=set)
    stops: set[str] = field(default_factory=set)
    sudo_verbs: dict[tuple[str, str], str] = field(default_factory=dict)
    """By verb and service: the command for that, in the words that this one gives to sudo."""
    sudo_undos: set[str] = field(default_factory=set)
    """The commands that sudo must allow for these services to go back."""
    dials: list[tuple[str, str]] = field(default_factory=list)
    """Settings that a program reads and sets, each with its name: a user's `crontab`, a `sysctl`."""
    words: set[str] = field(default_factory=set)
    lasting: dict[Lasting, str] = field(default_factory=dict)
    only_reloads: bool = False
    """Running it again is its own way back, once the files are restored."""
    chowns: bool = False
    """Which takes their capabilities from programs."""
    is_script: bool = False
    """It runs something that may change anything, so the whole of `/etc` and all services are compared."""

    @property
    def may_lose_data(self) -> bool:
        return bool(self.lasting.keys() & {Lasting.PROGRAM, Lasting.PATH, Lasting.SHREDDED})

    @property
    def restarts_something(self) -> bool:
        return bool(self.units) or self.only_reloads

    @property
    def only_files(self) -> bool:
        """Its programs are all known, and touch nothing but these paths."""
        return bool(self.targets) and not (self.facets or self.dials or self.lasting or self.is_script)

    @property
    def is_imaged(self) -> bool:
        return bool(self.targets or self.facets or self.dials or self.is_script or self.only_reloads)


def footprint(command: str, variables: Mapping[str, str] = {}) -> Footprint:
    return _footprint(command, tuple(variables.items()))


@lru_cache(maxsize=256)
def _footprint(command: str, variables: tuple[tuple[str, str], ...]) -> Footprint:
    analysis, found = analyse(command, variables=dict(variables)), Footprint()
    found.words = set(re.findall(r"[\w./@+-]+", command)) | {value for _, value in variables}
    if analysis.opaque:
        found.lasting[Lasting.PROGRAM], found.is_script = "sh", True
    for written in analysis.written:
        _add(found, written, Touches(paths=[(Touch.WRITE, written.words[0], ())]))
    redirected = len(found.targets)
    calls = [call for call in analysis.calls if not (call.read or call.guessed)]
    if calls and not (found.targets or found.lasting) and all(touches(call).reloads for call in calls):
        return replace(found, only_reloads=True)
    # The launcher itself counts as an unknown program, so these only add to what is imaged.
    for call in (*calls, *(each for each in calls_here(analysis) if each.guessed)):
        _add_call(found, call)
    poured = (*((call, _poured(call)) for call in analysis.calls), *((each, each.words) for each in analysis.inputs))
    for call, words in poured if any(each.touch is Touch.WRITE for each in found.targets) else ():
        _add(found, call, Touches(paths=[(Touch.SOURCE, word, ()) for word in words]))
    life = lifecycle(analysis)
    if life.reboots or life.powers_off:
        found.lasting[Lasting.REBOOT] = ""
    found.restarts, found.reloads, found.stops = set(life.starts), set(life.reloads), set(life.stops)
    found.reloads |= found.restarts if "reload-or-restart" in found.words else set()
    found.units |= found.restarts | found.reloads | found.stops
    if analysis.sudo:
        found.sudo_verbs = {key: command for call in calls for key, command in _verbs_of(call).items()}
        started = "restart" if found.words & {"restart", "reload-or-restart"} else "stop"
        verbs = {"start": found.stops, started: found.restarts, "reload": found.reloads}
        due = ((verb, name) for verb, names in verbs.items() for name in names)
        found.sudo_undos = {found.sudo_verbs.get(each) or shlex.join(["systemctl", *each]) for each in due}
    found.facets |= {Facet.SERVICES} if found.units else set()
    found.facets |= {Facet.FIREWALL} if found.units & _FIREWALL_UNITS else set()
    found.facets |= {Facet.SERVICES, Facet.PACKAGES, Facet.ACCOUNTS, Facet.FIREWALL} if found.is_script else set()
    for target in found.targets[MOST_TARGETS:]:
        found.lasting.setdefault(Lasting.PATH, target.pattern)
    del found.targets[MOST_TARGETS:], found.sources[MOST_TARGETS:]
    _follow_links(found, redirected)
    return found


def _verbs_of(call: ProgramCall) -> dict[tuple[str, str], str]:
    words = [word.text for word in call.words]
    options = [{word.text for word in each[1 : -len(words)]} for each in call.via if each[0].name == "sudo"]
    verb = next((word for word in words if word in _SERVES_AS), None)
    life = lifecycle_of(shlex.join(words))
    names = life.starts | life.stops | life.reloads
    if not (verb and options and options[0] <= {"-n", "-H", "--"}) or any(word.has_marks for word in call.words):
        return {}
    commands = dict.fromkeys(_SERVES_AS[verb], words)
    if opposite := {"start": "stop", "stop": "start"}.get(verb):
        commands[opposite] = [opposite if word == verb else word for word in words]
    # Not all of several services need have been running.
    usable = commands.keys() - ({"start", "stop"} if len(names) > 1 else set())
    return {(each, name): shlex.join(commands[each]) for each in usable for name in names}


def _poured(call: ProgramCall) -> Sequence[Word]:
    """The files whose whole content goes down a pipe, and so perhaps into one that is written."""
    program, options = call.words[0].name, Options(call, "-S -T")
    if program == "dd":
        return [word.after(3) for word in options.operands if word.text.startswith("if=")]
    if program == "tar" and call.read:
        return [word for touch, word, _ in touches(call).paths if touch is Touch.SOURCE]
    to_output = _COMPRESSOR.fullmatch(program) and options.has("-c --stdout")
    return options.operands if not call.guessed and (to_output or _POURER.fullmatch(program)) else ()


def _follow_links(found: Footprint, redirected: int) -> None:
    """Paths are imaged before the command runs, and so not through a link that it makes, moves or copies.

    The first targets are `redirected` to, at any time. The others stand in their order.
    """
    for number, target in enumerate(found.targets):
        for placed in found.targets[redirected : None if number < redirected else number]:
            if placed.touch in (Touch.LINK, Touch.RELINK) and (
                target.pattern.startswith(f"{placed.pattern}/")
                or (target.pattern == placed.pattern and target.touch is Touch.WRITE)
            ):
                found.lasting.setdefault(Lasting.PATH, target.pattern)
            found.targets[number] = target = replace(target, via=(*target.via, *_origins(target, placed)))


def _origins(target: Target, placed: Target) -> Iterator[str]:
    """Where each name on the way from `placed` to `target` lay before it was carried there."""
    top = placed.pattern.rstrip("/")
    if not f"{target.pattern}/".startswith(f"{top}/"):
        return
    names = target.pattern.removeprefix(top).split("/")[1:]
    for source in placed.carried:
        inner = names[1:] if names[:1] == [posixpath.basename(source)] else names  # It was put into a folder.
        depths = len(inner) + (target.touch not in (Touch.REMOVE, Touch.RELINK))
        yield from ("/".join((source, *inner[:depth])) for depth in range(depths))


def is_firewall_unit(name: str) -> bool:
    """Starting or stopping one flushes everybody's rules."""
    return name in _FIREWALL_UNITS


def _note_sudo(found: Footprint, call: ProgramCall, *patterns: str) -> None:
    names = [words[0].name for words in (*call.via, call.words)]
    if "sudo" in names[:-1]:
        found.with_sudo.update(patterns)
        found.sudo_programs.setdefault(names[names.index("sudo") + 1], set()).update(patterns)


def _add_call(found: Footprint, call: ProgramCall) -> None:
    if any(wrapper[0].name in ("docker", "podman", "kubectl", "ssh", "chroot") for wrapper in call.via):
        found.lasting.setdefault(Lasting.PROGRAM, call.via[-1][0].name)
        return
    touched = touches(call)
    for find in (wrapper for wrapper in call.via if wrapper[0].name == "find"):
        follows_links = any(word.text in ("-L", "-H", "-follow") for word in find)
        lasts = touched.lasts or Lasting.PATH * follows_links
        touched = replace(touched, paths=[_at_any_depth(*each) for each in touched.paths], lasts=lasts, origins=())
    _note_sudo(found, call, *[""] * bool(touched.facets or touched.dials or touched.anything))
    found.facets |= touched.facets
    found.units |= touched.units
    found.dials += [dial for dial in touched.dials if dial not in found.dials]
    found.is_script |= touched.anything
    found.chowns |= call.words[0].name in ("chown", "chgrp")
    if touched.lasts:
        found.lasting.setdefault(Lasting(touched.lasts), call.words[0].name)
    _add(found, call, touched)


def _at_any_depth(touch: Touch, word: Word, sources: Sequence[Word]) -> tuple[Touch, Word, Sequence[Word]]:
    """What find hands to a command may lie anywhere below its root."""
    if (mark := _MARK.search(word.text)) is None:
        return touch, word, () if any(source.has_marks for source in sources) else sources
    trees = {Touch.OWN: Touch.OWN_TREE, Touch.NEW: Touch.WRITE, Touch.LINK: Touch.WRITE, Touch.RELINK: Touch.WRITE}
    return trees.get(touch, touch), replace(word, text=word.text[: mark.end()]), ()


def _all_known(words: Sequence[Word], call: ProgramCall) -> tuple[str, ...]:
    names = [_pattern(each, call) for each in words]
    return tuple(name for name, _ in names) if all(name and is_exact for name, is_exact in names) else ()


def _add(found: Footprint, call: ProgramCall, touched: Touches) -> None:
    for touch, word, sources in touched.paths:
        if _SINK.fullmatch(word.text):
            continue
        pattern, exact = _pattern(word, call)
        if touch in (Touch.SOURCE, Touch.ARCHIVE):
            source = Target(Touch.SOURCE, pattern, is_unpacked=touch is Touch.ARCHIVE)
            found.sources += [source] if exact and not _NO_FILES.match(pattern) else []
            continue
        if pattern and ACCOUNT_FILES.fullmatch(pattern):
            found.facets.add(Facet.ACCOUNTS)
        elif pattern and not _NO_FILES.match(pattern):
            carried = (_pattern(each, call)[0] for each in touched.carries if word is touched.paths[-1][1])
            # With a name that is not known, anything in the folder may be meant.
            target = Target(touch, pattern, _all_known(sources, call), tuple(filter(None, carried)))
            target = replace(target, filling=touched.filling, origins=_all_known(touched.origins, call))
            if target not in found.targets:
                found.targets.append(target)
            _note_sudo(found, call, pattern)
            if touch is Touch.SHRED:
                found.lasting.setdefault(Lasting.SHREDDED, word.shown)
        else:
            exact = False
        if not exact:
            found.lasting.setdefault(Lasting.PATH, _MARK.sub("…", word.shown))


def _pattern(word: Word, call: ProgramCall) -> tuple[str, bool]:
    """A glob, and whether it surely covers the path. One such as `site.conf.$(date +%F)` is taken to."""
    if not word.text.startswith(("/", "~")):
        if call.folder is None or _MARK.match(word.text):
            return "", False
        if call.folder.text != ".":
            escape = glob.escape if word.glob and not call.folder.glob else str
            word = replace(word, text=posixpath.join(escape(call.folder.text), word.text))
    wrappers = [each[0].name for each in call.via]
    as_another = "sudo" in wrappers and any("sh" in name for name in wrappers)
    if re.match(r"~(/|$)|/?[\0-\2]", word.text) and (as_another or word.text[0] != "~"):
        return "", False
    if (mark := _MARK.search(word.text)) is None:
        return word.pattern, True
    name, slash, _ = word.text[mark.start() :].partition("/")
    has_stem = word.text[mark.start() - 1] != "/"
    return replace(word, text=word.text[: mark.start()] + name).pattern, has_stem and not slash
