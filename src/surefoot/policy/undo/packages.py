"""Removes the packages that a plan installed, unless something else needs them. Nothing is purged."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from shlex import join

from surefoot.policy.undo.model import Course, Deed, Present, Stage


@dataclass
class Packages:
    versions: dict[str, str] = field(default_factory=dict)
    provides: dict[str, set[str]] = field(default_factory=dict)
    needs: dict[str, list[set[str]]] = field(default_factory=dict)
    """Each need is met by any one of its names."""
    automatic: set[str] = field(default_factory=set)
    kernel: str = ""

    def is_automatic(self, name: str) -> bool:
        return name.partition(":")[0] in self.automatic


def _names(text: str) -> set[str]:
    return set(re.findall(r"(?:^|[,|])\s*([^\s,|:(]+)", text))


@lru_cache(maxsize=8)
def read_packages(listing: str) -> Packages:
    found = Packages()
    for status, *rest in (line.split("|", 4) for line in listing.splitlines()):
        if status == "auto":
            found.automatic.add(rest[0])
        elif status == "kernel":
            found.kernel = rest[0]
        elif len(rest) == 4 and status[1:2] not in ("n", "c"):
            name, found.versions[rest[0]], provides, needs = rest
            found.provides[name] = _names(f"{name},{provides}")
            found.needs[name] = list(filter(None, map(_names, needs.split(","))))
    return found


def changed_packages(deed: Deed) -> tuple[set[str], set[str], set[str]]:
    """Installed, upgraded and removed."""
    old, new = (read_packages(text).versions for text in deed.part("packages") or ("", ""))
    return (
        new.keys() - old.keys(),
        {name for name in old if new.get(name, old[name]) != old[name]},
        old.keys() - new.keys(),
    )


def plan_packages(course: Course, deeds: Sequence[Deed], present: Present, kept: Collection[Deed]) -> set[Deed]:
    """Returns the deeds of which all that was asked for goes. What the `kept` ones installed stays."""
    now, gone, emptied = read_packages(present.parts.get("packages", "")), set[str](), set[Deed]()
    for deed in reversed(deeds):
        installed, upgraded, removed = changed_packages(deed)
        for what, names in (("upgrades_stay", upgraded), ("removals_stay", removed)):
            if names:
                course.stays(what, _listed(names))
        if not (listings := deed.part("packages")) or not installed or deed in kept:
            continue
        then, ours = read_packages(listings[1]), installed & now.versions.keys()
        wanted = {name for name in ours if then.is_automatic(name) and not now.is_automatic(name)}
        wanted |= {name for name in ours if now.kernel and now.kernel in name}
        # What took another package's place would leave the host with neither.
        free = set() if removed else _unneeded(ours - wanted, now, gone)
        gone |= free
        if ours - free:
            course.stays("packages_needed", _listed(ours - free))
        if all(map(then.is_automatic, ours - free)):
            emptied.add(deed)
        if free:
            dpkg, arguments = f"{deed.prefix}dpkg", join(["--remove", *sorted(free)])
            command = f"{dpkg} --simulate {arguments} >/dev/null && {dpkg} {arguments}"
            asked = {name for name in free if not then.is_automatic(name)}
            doubtful = deed.is_doubtful(not deed.footprint.is_script or bool(asked & deed.footprint.words))
            course.run(Stage.PACKAGES, [deed], command, "remove_packages", _listed(asked or free), doubtful=doubtful)
    return emptied


def _unneeded(candidates: set[str], now: Packages, gone: set[str]) -> set[str]:
    while True:
        staying = now.versions.keys() - candidates - gone
        met = {name for package in staying for name in now.provides[package]}
        unmet = {name for package in staying for need in now.needs[package] if need.isdisjoint(met) for name in need}
        if not (needed := {package for package in candidates if now.provides[package] & unmet}):
            return candidates
        candidates = candidates - needed


def _listed(names: set[str]) -> str:
    return ", ".join(sorted(names))
