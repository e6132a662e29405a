"""What a command plainly does to the host's services, to its boot and to its logins. It grants nothing."""

import re
from collections.abc import Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import lru_cache, reduce
from itertools import pairwise

from surefoot.core.vitals import service_name
from surefoot.policy.shell import Analysis, ProgramCall, analyse, syntax
from surefoot.policy.shell.findings import Argv
from surefoot.policy.shell.forms import FORMS, Form
from surefoot.policy.shell.parser import parse

_LAUNCHERS = FORMS | {"eval": Form(), "trap": Form()}
_TAKES_VALUE = re.compile(r"-[opst]|--(job-mode|signal|kill-whom?|message|when|type|boot-loader-\w+|setopt)")
_NOT_HERE_OR_NOT_NOW = re.compile(r"--(help|version|dry-run|user|global|(host|machine|root|image)(=.*)?)")
_UNIT = re.compile(r"[\w@:.*?\[\]\\][\w@:.*?\[\]\\-]*")
_PACKAGE_ENDING = re.compile(r"(-(server|daemon.*|light|full|extras|core|common|bin|ce|[\d.]+)|\.io)+$")
_PACKAGE_TOOLS = ("apt", "apt-get", "aptitude", "dnf", "yum", "microdnf", "zypper", "apk", "snap")
_SUPERVISORS = ("docker", "docker-compose", "podman", "podman-compose", "nerdctl", "supervisorctl", "pm2")
_SECONDS = {"": 1, "s": 1, "sec": 1, "m": 60, "min": 60, "h": 3600}
_STARTS = ("start", "restart", "reload-or-restart")
_RELOADS = ("reload", "force-reload", "try-restart", "condrestart", "try-reload-or-restart", "graceful", "reopen")
_STOPS = ("stop", "quit", "graceful-stop")


@dataclass(frozen=True)
class Lifecycle:
    """Services are named without `.service`, and a name may be a pattern."""

    stops: frozenset[str] = frozenset()
    starts: frozenset[str] = frozenset()
    """Restarts too."""
    reloads: frozenset[str] = frozenset()
    """Reloaded, or restarted only if it runs."""
    reboots: bool = False
    powers_off: bool = False
    changes_groups: bool = False
    at_boot: frozenset[str] = frozenset()
    """Enabled, disabled or masked."""
    delay: float = 0
    """Seconds that it sleeps, or sets a timer for."""
    detaches: bool = False
    """It leaves a program running that is no service, so that only checks can tell whether it stays up."""

    def then(self, later: "Lifecycle") -> "Lifecycle":
        """Both in turn. For each service the last word holds."""
        return Lifecycle(
            self.stops - later.starts | later.stops,
            self.starts - later.stops | later.starts,
            self.reloads | later.reloads,
            self.reboots or later.reboots,
            self.powers_off or later.powers_off,
            self.changes_groups or later.changes_groups,
            self.at_boot | later.at_boot,
            self.delay + later.delay,
            self.detaches or later.detaches,
        )


def lifecycle_of(command: str, variables: Mapping[str, str] = {}) -> Lifecycle:
    return _lifecycle_of(command, tuple(variables.items()))


@lru_cache(maxsize=4096)
def _lifecycle_of(command: str, variables: tuple[tuple[str, str], ...]) -> Lifecycle:
    return lifecycle(analyse(command, variables=dict(variables)))


def is_conditional(command: str) -> bool:
    """Whether some part of it, or of a script that it hands to `sh -c`, may be passed over."""
    with suppress(syntax.Unparsed):
        scripts = [script := parse(command)]
        for statement in syntax.statements(script):
            match statement:
                case syntax.Branches():
                    return True
                case syntax.Group() | syntax.Loop() | syntax.Function():
                    scripts.append(statement.body)
                case syntax.Simple(words=words):
                    inner = (word.literal for flag, word in pairwise(words) if re.fullmatch(r"-[a-z]*c", flag.source))
                    if any(map(is_conditional, filter(None, inner))):
                        return True
        return any(len(chain.pipelines) > 1 for each in scripts for chain in each)
    return True


def calls_here(analysis: Analysis) -> list[ProgramCall]:
    """Those that run on this host."""
    return [call for call in analysis.calls if all(_launches(wrapper, call) for wrapper in call.via)]


def lifecycle(analysis: Analysis) -> Lifecycle:
    """A part that runs only under some condition counts as well."""
    calls = calls_here(analysis)
    found = [_of(call.words[0].text, [word.text for word in call.words[1:]]) for call in calls]
    for writer, reader in pairwise(calls):
        if writer.words[0].name == "echo" and reader.words[0].name in ("at", "batch"):
            found.append(lifecycle(analyse(" ".join(word.text for word in writer.words[1:]))))
    return reduce(Lifecycle.then, found, Lifecycle(detaches=analysis.background))


def _launches(wrapper: Argv, call: ProgramCall) -> bool:
    """The analysis takes any argument of a launcher for a possible command, as in `nohup grep reboot log`."""
    if wrapper[0].name == "find":
        return not call.guessed
    while wrapper and (form := _LAUNCHERS.get(name := wrapper[0].name)):
        own = form.own([word.text for word in wrapper[1:]])
        wrapper = wrapper[len(own) + 1 :]
        if name == "sudo" and any(re.fullmatch(r"-n?l+n?|--list", text) for text in own):
            return False
        begun = [form.script_in(own), *(word.text for word in wrapper[:1])]
        if any(text.rpartition("/")[2] == call.words[0].name or re.search(r"[\s;&|]", text) for text in begun):
            return True
    return False


def _of(path: str, words: list[str]) -> Lifecycle:
    program = path.rpartition("/")[2]
    flags = [word for word in words if word.startswith("-")]
    if any(map(_NOT_HERE_OR_NOT_NOW.fullmatch, flags)):
        return Lifecycle()
    letters = set("".join(flag for flag in flags if flag[1:2] != "-"))

    def has(short: str, *long: str) -> bool:
        return bool(letters & set(short) or set(flags) & set(long))

    operands = [w for before, w in pairwise(["", *words]) if w[:1] != "-" and not _TAKES_VALUE.fullmatch(before)]
    first, second = [*operands, "", ""][:2]
    if re.fullmatch(r"/etc/(rc\.d/)?(init|rc)\.d/[^/]+", path):
        return _act(first, [program])
    match program:
        case "systemctl" if not has("HM"):
            if first in ("reboot", "kexec", "poweroff", "halt"):
                return Lifecycle() if {"cancel", "--when=cancel", "--when=show"} & set(words) else _shut_down(first)
            if first in ("start", "isolate") and second in ("reboot.target", "poweroff.target"):
                return _shut_down(second.removesuffix(".target"))
            now = {"enable": "start", "disable": "stop", "mask": "stop"} if has("", "--now") else {}
            at_boot = _act("start", operands[1:] if first in ("enable", "disable", "mask") else ()).starts
            return replace(_act(now.get(first, first), operands[1:]), at_boot=at_boot)
        case "sleep":
            return Lifecycle(delay=sum(map(_seconds, operands)))
        case "systemd-run":
            after = re.search(r"--on-active[= ](\S+)", " ".join(words))
            return Lifecycle(delay=_seconds(after[1]) if after else 0)
        case "service" | "rc-service" | "invoke-rc.d":
            return _act(second, [first])
        case "nginx" if "-s" in words[:-1]:
            return _act(words[words.index("-s") + 1], ["nginx"])
        case "apachectl" | "apache2ctl" if first not in _STARTS:
            return _act(first, ["apache2", "httpd"])
        case "pg_ctlcluster" if len(operands) >= 3:
            return _act(operands[2], [f"postgresql@{first}-{second}"])
        case "reboot" | "poweroff" | "halt" if not has("w", "--wtmp-only"):
            return _shut_down("reboot" if has("", "--reboot") else "poweroff" if has("p", "--poweroff") else program)
        case "shutdown" if not has("ck", "--show"):
            return _shut_down("reboot" if has("r", "--reboot") else "poweroff")
        case "init" | "telinit" if first in ("0", "6"):
            return _shut_down("reboot" if first == "6" else "poweroff")
        case "kexec" if has("e", "--exec"):
            return _shut_down("reboot")
        case _ if program in _PACKAGE_TOOLS and first in ("remove", "purge", "autoremove", "autopurge", "erase", "del"):
            return Lifecycle() if has("s", "--simulate", "--assumeno") else _remove(operands[1:])
        case "dpkg" | "rpm" if has("rP" if program == "dpkg" else "e", "--remove", "--purge", "--erase"):
            return _remove(operands)
        case "setsid" | "daemon" | "daemonize" | "start-stop-daemon" | "screen" | "tmux":
            return Lifecycle(detaches=True)
        case _ if program in _SUPERVISORS:
            return Lifecycle(detaches=not {*_STARTS, "run", "up", "update", "reload"}.isdisjoint(operands))
        case "usermod":
            return Lifecycle(changes_groups=has("gG") or any(re.match("--(groups|gid)", flag) for flag in flags))
        case "gpasswd" | "groupmems" | "groupmod" | "groupdel" | "delgroup" | "dseditgroup":
            return Lifecycle(changes_groups=not has("l", "--list"))
        case "adduser" | "addgroup" | "deluser":
            return Lifecycle(changes_groups=len(operands) == 2 and set(flags) <= {"-q", "--quiet"})
    return Lifecycle()


def _seconds(span: str) -> float:
    return sum(float(count) * _SECONDS.get(unit, 0) for count, unit in re.findall(r"(\d+(?:\.\d+)?)([a-z]*)", span))


def _shut_down(how: str) -> Lifecycle:
    return Lifecycle(reboots=how in ("reboot", "kexec"), powers_off=how in ("poweroff", "halt"))


def _act(verb: str, units: Iterable[str]) -> Lifecycle:
    names = frozenset(service_name(unit) for unit in units if _UNIT.fullmatch(unit))
    if verb in _STOPS:
        return Lifecycle(stops=names)
    if verb in _STARTS:
        return Lifecycle(starts=names)
    return Lifecycle(reloads=names) if verb in _RELOADS else Lifecycle()


def _remove(packages: list[str]) -> Lifecycle:
    """A package's service mostly has its name, or its name without an ending such as `-server`."""
    names = {package.partition(":")[0] for package in packages}
    names |= {_PACKAGE_ENDING.sub("", name) for name in names}
    return _act("stop", names)
