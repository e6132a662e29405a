"""Installed packages that others have since put to use stay, with their settings and services."""

import re
from collections.abc import Collection, Sequence
from posixpath import basename
from shlex import join
from typing import NamedTuple

from surefoot.core.vitals import service_name
from surefoot.policy.undo.chains import Chains, standing
from surefoot.policy.undo.firewall import is_ufw_kept_on
from surefoot.policy.undo.model import Course, Deed, Present, above, last_seal
from surefoot.policy.undo.packages import changed_packages
from surefoot.policy.undo.services import stories


class Use(NamedTuple):
    """What `list_package_use` says of one deed's packages, by the first word of each line."""

    unit: set[str]
    needer: set[str]
    place: set[str]
    """Their files and folders in /etc."""
    written: set[str]
    pristine: set[str]

    def covers(self, path: str) -> bool:
        return basename(path) in self.unit or not self.place.isdisjoint((path, *above(path)))


def listings(deeds: Sequence[Deed]) -> dict[str, str]:
    installed = ((deed, names) for deed in deeds if (names := sorted(changed_packages(deed)[0])))
    return {f"use.{deed.position}": join(["list_package_use", last_seal(deeds), *names]) for deed, names in installed}


def _use(deed: Deed, present: Present) -> Use:
    listing = present.parts.get(f"use.{deed.position}", "")
    return Use(*({*re.findall(rf"^{word} (.+)", listing, re.MULTILINE)} for word in Use._fields))


def plan_tenants(
    course: Course, deeds: Sequence[Deed], chains: Chains, put_back: Collection[str], present: Present
) -> tuple[set[Deed], set[str], Chains]:
    """Returns the deeds whose packages stay, their services, and the chains that have nothing to do with them."""
    uses = {deed: _use(deed, present) for deed in deeds}
    units, own = {name for use in uses.values() for name in use.unit}, stories(deeds)

    def is_by_others(path: str) -> bool:
        if "/ufw" in path:  # It rewrites its own files, also in an undo.
            return False
        return standing(chains[path], present.entries.get(path)) is None if path in chains else path not in put_back

    def tenant(deed: Deed, use: Use) -> str | None:
        needers = (name for name in use.needer if re.sub(r"@.*\.", "@.", name) not in units)
        services = (service_name(name) for name in needers if name.endswith(".service"))
        files = (path for path in use.written - use.pristine if is_by_others(path))
        if "ufw" in changed_packages(deed)[0] and is_ufw_kept_on(course, present):
            return "ufw"
        return min((*(name for name in services if name not in own), *files), default=None)

    kept = {deed: name for deed, use in uses.items() if use.place | use.unit and (name := tenant(deed, use))}
    for deed, name in kept.items():
        held = {path: chain for path, chain in chains.items() if uses[deed].covers(path)}
        course.conflict([deed, *(each.deed for chain in held.values() for each in chain)], "packages_in_use", name)
        chains = {path: chain for path, chain in chains.items() if path not in held}
    return set(kept), {service_name(unit) for deed in kept for unit in uses[deed].unit}, chains
