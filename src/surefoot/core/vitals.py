"""What one look at a server finds. `effects` and `harm` compare such looks."""

from collections.abc import Collection
from enum import StrEnum
from fnmatch import fnmatchcase

from surefoot.core.values import Value

RECENT = 120
"""Seconds for which a restart or a crash says something about how a service is doing."""


class Part(StrEnum):
    """Each value is a field of `Vitals`."""

    BOOT = "boot_id"
    SERVICES = "services"
    PORTS = "ports"
    PACKAGES = "packages"
    FIREWALL = "firewall"
    ETC = "etc"


class ServiceState(StrEnum):
    RUNNING = "running"
    CHANGING = "changing"
    """Starting, stopping, or queued for either."""
    WAITING = "waiting"
    """It exited cleanly, and will be restarted."""
    CRASHED = "crashed"
    """It exited unsuccessfully, and will be restarted."""
    EXITED = "exited"
    """Active with no process, as a firewall's unit is."""
    STOPPED = "stopped"
    FAILED = "failed"


class ServiceRole(StrEnum):
    DAEMON = "daemon"
    ONE_SHOT = "one_shot"
    """Sets something up, and then counts as active."""
    ON_DEMAND = "on_demand"
    """Comes and goes by itself."""


class Service(Value):
    state: ServiceState
    role: ServiceRole = ServiceRole.DAEMON
    enabled: bool = False
    """Started at boot."""
    may_end: bool = False
    """Nothing in its unit says that it should keep running, or a socket would bring it back."""
    restarts: int = 0
    """Automatic ones, since it was last started by hand."""
    invocation: str = ""
    """New with each start."""
    started_at: int = 0
    crashed_at: float | None = 0
    """Its last unsuccessful exit before a restart. `None` where the journal cannot be read."""
    package: str = ""
    """The installed package that bears its name."""
    aliases: tuple[str, ...] = ()
    """Its other names, and those of the units that it is part of."""
    requires: tuple[str, ...] = ()
    """The units whose stop stops it too."""

    @property
    def alive(self) -> bool:
        return self.state not in (ServiceState.EXITED, ServiceState.STOPPED, ServiceState.FAILED)

    def cycles(self, time: float) -> bool:
        """Whether it has lately been restarting by itself, for good reasons or bad."""
        between = self.state in (ServiceState.WAITING, ServiceState.CRASHED)
        return between or (self.alive and self.restarts > 0 and time - self.started_at < RECENT)

    def may_be_crashing(self, time: float) -> bool:
        if self.crashed_at is None:
            return self.cycles(time) and self.state is not ServiceState.WAITING
        return self.state is ServiceState.CRASHED or (self.cycles(time) and time - self.crashed_at < RECENT)

    def restarted_by_hand(self, old: "Service") -> bool:
        return self.invocation != old.invocation and (self.restarts < old.restarts or self.restarts == 0)


class Vitals(Value):
    """A part that could not be read is `None`."""

    time: float = 0
    """By the host's clock, as are the times of its services."""
    root: bool = False
    boot_id: str | None = None
    services: dict[str, Service] | None = None
    """By name, without `.service`. One that is both stopped and disabled may be missing."""
    ports: dict[str, str] | None = None
    """The program behind each, which is empty where the login may not see it."""
    packages: dict[str, str] | None = None
    """The version of each."""
    firewall: dict[str, str] | None = None
    """A digest of each table's rules."""
    etc: dict[str, str] | None = None
    """For each path its mode as `ls` shows it, its owner and, except for a folder, its size and time."""
    left_out: tuple[Part, ...] = ()
    """Read, but not kept by `brief`."""

    @property
    def unknown(self) -> tuple[Part, ...]:
        return tuple(part for part in Part if getattr(self, part) is None and part not in self.left_out)

    def brief(self) -> "Vitals":
        """What `harm` needs of a look that is past."""
        bulky = tuple(part for part in (Part.PACKAGES, Part.FIREWALL, Part.ETC) if part not in self.unknown)
        services = None if self.services is None else self.daemons
        dropped = {part.value: None for part in bulky}
        return self.model_copy(update={**dropped, "services": services, "left_out": bulky})

    @property
    def daemons(self) -> dict[str, Service]:
        return {name: each for name, each in (self.services or {}).items() if each.role is ServiceRole.DAEMON}

    def rebooted_since(self, before: "Vitals") -> bool:
        return bool(self.boot_id and before.boot_id and self.boot_id != before.boot_id)


def service_name(unit: str) -> str:
    return unit.removesuffix(".service")


def is_named(name: str, service: Service, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(each, service_name(pattern)) for pattern in patterns for each in (name, *service.aliases))
