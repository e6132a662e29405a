"""The lock-out timer on a host. `scripts/guard.sh` talks to it, and the other `guard_*.sh` are the timer itself."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field
from shlex import join, quote
from typing import Literal

from surefoot.core.access import FILES, SERVICES
from surefoot.core.text import spelt_names
from surefoot.hosts import script
from surefoot.hosts.shell import Message
from surefoot.policy.firewall import OTHERS_RULES

Call = Callable[[str], Awaitable[dict[str, Message]]]
_TIMER_PARTS = ("guard_links", "guard_files", "guard_lines", "guard_rules", "guard_sshd", "guard_timer")


@dataclass
class Report:
    """What the timers of one guard say. Without any, it is empty."""

    name: str = ""
    phases: set[str] = field(default_factory=set)
    changed: list[str] = field(default_factory=list)
    """By the latest change: paths, and the names of other parts."""
    ports: list[int] = field(default_factory=list)
    """Those that sshd is set to listen on."""
    loaded: list[str] = field(default_factory=list)
    unloaded: list[str] = field(default_factory=list)
    """Areas whose files are in effect, or are not, where the host can tell."""
    restored: list[str] = field(default_factory=list)
    left: list[str] = field(default_factory=list)
    door: str = ""
    """The folder with the two pipes of an sshd that waits for one login."""
    in_doubt: bool = False
    """The service will differ from that sshd in where it listens, or in how it is started."""
    is_shut: bool = False
    """There is no door, since nothing would start sshd."""

    @property
    def relay(self) -> str:
        """A command that joins its input and output to the `door`."""
        pipes = 'exec 3<&0 2>/dev/null; cat <&3 >"$0/in" & exec cat "$0/out"'
        return join(("exec", "sh", "-c", pipes, self.door))

    @property
    def has_fired(self) -> bool:
        return "restored" in self.phases


class Timer:
    def __init__(self, call: Call, name: str) -> None:
        self._name = name
        self._call, self._library = call, f"sf_name=surefoot-guard-{script.job_word(name)}\n{script.load('guard')}"

    async def may_arm(self, *, sudo: bool) -> tuple[bool, bytes]:
        """With sudo's rules, if it showed them."""
        body = f"""{self._library}\nsf_rules=; may_arm {"1" * sudo} >/dev/null && put "$sf_rules" """
        reply = (await self._call(body))["exit"]
        return reply.values[0] == "0", reply.data

    async def arm(
        self, what: Literal["file", "command", "reboot"], paths: Sequence[str], job: str, seconds: int, *, sudo: bool
    ) -> Report:
        """Stages the reverse of the change that comes next. Its phase is `open` if that worked."""
        settings = {
            "sf_seconds": str(seconds),
            "sf_files": " ".join(FILES.values()),
            "sf_units": " ".join(SERVICES.values()),
            "sf_others": OTHERS_RULES,
        }
        timer = " ".join(f"{name}={quote(value)}" for name, value in settings.items()) + "\nLC_ALL=C\n"
        timer += script.load("common", "processes", "vitals", *_TIMER_PARTS) + "\n"
        stage = f'sf_timer={quote(timer)}\n{self._library}\nstage_timer "$1"'
        order = "\n".join((f"open {what}", *paths))
        return await self._ask(f"sf_stage={quote(stage)}\narm {quote(order)} {_job(job)} '{'1' * sudo}'")

    async def beat(self, job: str) -> Report:
        """A sign of life. The timer also waits for as long as `job` runs."""
        return await self._ask(f"beat {_job(job)}; show_state")

    async def look(self) -> Report:
        return await self._ask("show_state")

    async def order(self, word: Literal["close", "rest", "restore"]) -> Report:
        """`close` ends the change. `rest` disarms the timer, and keeps the reverse for the next arming."""
        return await self._ask(f"order {word} $(ticking)")

    async def rehearse(self, *, old: bool) -> Report:
        """Opens a `door` to sshd's settings as they are in its files, or as they were before the first change."""
        return await self._ask(f"order 'rehearse {'old' if old else 'new'}' $(ticking)")

    async def release(self) -> Report:
        """Disarms it, and leaves nothing on the host."""
        return await self._ask("release")

    async def _ask(self, body: str) -> Report:
        reply = await self._call(f"{self._library}\n{body}")
        report = Report(self._name)
        for word, _, rest in (line.partition(" ") for line in spelt_names(reply["exit"].data).split("\n")):
            if word == "phase":
                report.phases.add(rest.partition(" ")[0])
            elif word == "port" and rest.isdecimal():
                report.ports.append(int(rest))
            elif word == "door":
                report.door = rest
            elif word == "doubt":
                report.in_doubt = True
            elif word == "shut":
                report.is_shut = True
            elif word in ("changed", "loaded", "unloaded", "restored", "left"):
                getattr(report, word).append(rest)
        return report


def _job(job: str) -> str:
    return script.job_word(job or "none")
