"""Services run as they did before, and what was restarted or reloaded is so again once the files are back."""

import re
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from shlex import join, quote

from surefoot.core.vitals import service_name
from surefoot.policy.shell.footprint import is_firewall_unit
from surefoot.policy.undo.model import Course, Deed, Present, Stage, last_seal
from surefoot.policy.undo.packages import changed_packages

# Someone's later mistake in another file must not take the service down.
_CONFIG_TESTS = {"nginx": "nginx -t -q", "ssh": "sshd -t", "sshd": "sshd -t", "apache2": "apache2ctl -t"}
_SYSTEMD_FILES = re.compile(r".*/systemd/(system|user)(/|$)|/etc/init\.d/|/etc/fstab$")

Unit = defaultdict[str, str]


@dataclass
class Story:
    """What the deeds did to one unit."""

    was: Unit
    became: Unit
    deeds: list[Deed] = field(default_factory=list)
    verbs: set[str] = field(default_factory=set)
    doubtful: bool = False


@dataclass(frozen=True)
class Fallen:
    """What the vitals know of services that the deeds may have brought down without naming them."""

    ran_before: Collection[str] = ()
    still_down: Collection[str] = ()
    unexplained: Collection[str] = ()
    """Down too, but they stopped after the deeds' last look, perhaps by someone's hand."""


Stories = dict[str, Story]


def read_units(listing: str) -> dict[str, Unit]:
    blocks = (defaultdict(str, re.findall(r"^(\w+)=(.*)", block, re.MULTILINE)) for block in listing.split("\n\n"))
    return {service_name(unit["Id"]): unit for unit in blocks if unit["Id"]}


def _runs(unit: Unit) -> bool:
    return unit["ActiveState"] not in ("", "inactive", "failed")


def _is_among(unit: Unit, patterns: Collection[str]) -> bool:
    return any(fnmatchcase(service_name(name), pattern) for name in unit["Names"].split() for pattern in patterns)


def _comes_and_goes(unit: Unit) -> bool:
    by_itself = unit["TriggeredBy"] or unit["BusName"] or unit["Transient"] == "yes" or unit["Type"] == "oneshot"
    return bool(by_itself) or bool(re.match(r"(user|user-runtime-dir|.*getty)@|systemd-", unit["Id"]))


def stories(deeds: Sequence[Deed], emptied: Collection[Deed] = ()) -> dict[str, Story]:
    """Without the units of the packages that `emptied` installed, which go or stay with those."""
    found: dict[str, Story] = {}
    doomed = set()
    for deed in deeds:
        before, after = map(read_units, deed.part("services") or ("", ""))
        footprint, by_packages = deed.footprint, any(changed_packages(deed))
        for name, known in (before | after).items():
            old, new = before.get(name, Unit(str)), after.get(name, Unit(str))
            if deed in emptied and old["LoadState"] != "loaded" and new["LoadState"] == "loaded":
                doomed.add(name)
            is_named = _is_among(known, footprint.units)
            if not is_named and (by_packages or not footprint.is_script or _comes_and_goes(known)):
                continue
            anew = old["InvocationID"] != new["InvocationID"] or _is_among(
                known, () if new["InvocationID"] else footprint.restarts
            )
            verbs = {"restart"} if anew or old["ActiveState"] != new["ActiveState"] else set()
            verbs |= {"stop"} if _is_among(known, footprint.stops) and _runs(old) else set()
            verbs |= {"reload"} if _is_among(known, footprint.reloads) else set()
            if verbs:
                story = found.setdefault(name, Story(old, new))
                story.became, story.verbs, story.deeds = new, story.verbs | verbs, [*story.deeds, deed]
                story.doubtful |= deed.is_doubtful(is_named or name in footprint.words)
    return {name: story for name, story in found.items() if name not in doomed}


def listings(deeds: Sequence[Deed]) -> dict[str, str]:
    """For each service that they started, what has come to depend on it."""
    started = (name for name, story in stories(deeds).items() if not _runs(story.was))
    return {_needers(name): join(["list_needers", name, last_seal(deeds)]) for name in started}


def _needers(name: str) -> str:
    """A listing's name is a plain word."""
    return f"needers.{name.encode().hex()}"


def as_they_ran(own: Stories, ran_before: Collection[str]) -> Stories:
    for name in own.keys() & {*ran_before}:
        own[name].was = Unit(str, own[name].was, ActiveState="active")
    return own


def plan_services(
    course: Course,
    deeds: Sequence[Deed],
    own: Stories,
    later: Stories,
    present: Present,
    harmed: Collection[str] | None,
) -> None:
    """`later` is what the plan did after the deeds to undo. With `harmed` as `None`, no stop is someone else's."""
    now = read_units(present.parts.get("services", ""))
    is_resumed = any(deed.tried for deed in deeds)
    is_stirred = bool(course.reversals) or is_resumed
    had_reread = [deed for deed in deeds if deed.footprint.units or "daemon-reload" in deed.footprint.words]
    unit_files = [each.deeds[0] for each in course.reversals if each.move and _SYSTEMD_FILES.match(each.name)]
    if (unit_files and (had_reread or own or later)) or (
        is_resumed and any(deed.has_root_image for deed in had_reread)
    ):
        deed = (had_reread or unit_files)[0]
        course.run(Stage.START, [deed], f"{deed.prefix}systemctl daemon-reload", "reread", "systemd")
    for name, story in (later | own).items():
        unit = now.get(name, Unit(str))
        if is_firewall_unit(name):
            if name in own and _runs(story.was) != _runs(unit):
                _plan_firewall_unit(course, name, story, present)
        elif name not in own:
            if _runs(unit) and is_stirred and story.verbs & {"restart", "reload"}:
                _start(course, name, story, unit, "restart" if "restart" in story.verbs else "reload")
        elif not _runs(story.was):
            is_due = unit["ActiveState"] not in ("", "inactive", story.was["ActiveState"])
            is_due &= story.became["ActiveState"] != "inactive"
            needers = {*map(service_name, present.parts.get(_needers(name), "").split())} - own.keys()
            if is_due and needers:
                course.conflict(story.deeds, "required_since", name)
            elif is_due:
                _stop(course, name, story, story.deeds, unit)
        elif _runs(unit):
            is_cycled = "stop" in story.verbs or _lacks_restart(story, name)
            if is_stirred and is_cycled and name not in ("ssh", "sshd") and (verb := _revival(story, name)):
                _stop(course, name, story, story.deeds[::-1], unit)  # Its files were changed while it stood still.
                _start(course, name, story, Unit(str), verb)
            elif is_stirred:
                _start(course, name, story, unit, "reload" if story.verbs == {"reload"} else "restart")
        elif _was_stopped_since(name, story, unit, harmed):
            course.stays("stopped_since", name)
        else:
            _start(course, name, story, unit, "start")


def plan_revivals(course: Course, deeds: Sequence[Deed], fallen: Fallen, own: Stories) -> None:
    """For services that no deed named, but that went down with one, or for want of what is now put back."""
    if course.reversals or not course.conflicted or any(each.tried for each in deeds):
        deed = max(reversed(deeds), key=lambda each: each.sudo)
        start_again(course, deed, {*fallen.still_down} - own.keys())
        start_again(course, deed, {*fallen.unexplained} - own.keys(), doubtful=True)


def start_again(course: Course, deed: Deed, names: Collection[str], *, doubtful: bool = False) -> None:
    for name in sorted(name for name in names if not is_firewall_unit(name)):
        command = f"{_forget_failure(deed, name)} && {deed.prefix}systemctl start {quote(name)}"
        course.run(Stage.START, [deed], command, "start", name, doubtful=doubtful)


def _forget_failure(deed: Deed, name: str) -> str:
    return f"{{ {deed.prefix}systemctl reset-failed {quote(name)} 2>/dev/null || true; }}"


def _was_stopped_since(name: str, story: Story, unit: Unit, harmed: Collection[str] | None) -> bool:
    by_us = harmed is None or name in harmed or any(deed.tried for deed in story.deeds)
    return _runs(story.became) and unit["ActiveState"] == "inactive" and not by_us


def _plan_firewall_unit(course: Course, name: str, story: Story, present: Present) -> None:
    """Starting or stopping it flushes all rules, which is safe only while they are all the plan's, or none."""
    listings = [deed.part("nft") for deed in story.deeds]
    first, last, now = listings[0], listings[-1], present.parts.get("nft")
    if not _runs(story.was) and first and last and not first[0].strip() and now == last[1]:
        _stop(course, name, story, story.deeds[::-1], Unit(str))
    else:
        course.stays("firewall_unit", name)


def _spelt(deeds: Sequence[Deed], verb: str, name: str) -> str:
    """Without root's shell, sudo may allow only the plan's own words."""
    bound = (deed.footprint.sudo_verbs for deed in deeds if not deed.has_root_image)
    own = {key: command for verbs in bound for key, command in verbs.items()}
    return own.get((verb, name), f"systemctl {verb} {quote(name)}")


def _lacks_restart(story: Story, name: str) -> bool:
    """The plan stopped and started it in one command, which may be all that sudo allows."""
    spelt = {verb for deed in story.deeds for verb, each in deed.footprint.sudo_verbs if each == name}
    return "stop" in spelt and "restart" not in spelt and not any(deed.has_root_image for deed in story.deeds)


def _revival(story: Story, name: str) -> str | None:
    """A service is stopped only if sudo is known to let it start again."""
    if any(deed.has_root_image or not deed.sudo for deed in story.deeds):
        return "restart"
    starters = (deed.footprint for deed in story.deeds if name in deed.footprint.restarts)
    return "start" if any(("start", name) in each.sudo_verbs for each in starters) else None


def _stop(course: Course, name: str, story: Story, deeds: list[Deed], unit: Unit) -> None:
    is_failing = unit["ActiveState"] == "failed" or "auto-restart" in unit["SubState"]
    forget = f" && {_forget_failure(deeds[0], name)}" * is_failing
    command = deeds[0].prefix + _spelt(deeds, "stop", name) + forget
    course.run(Stage.STOP, deeds, command, "stop", name, doubtful=story.doubtful)


def _start(course: Course, name: str, story: Story, unit: Unit, verb: str) -> None:
    deed = story.deeds[-1]
    has_root = deed.has_root_image  # Otherwise sudo may allow nothing but the restart itself.
    commands = [_CONFIG_TESTS[name]] if name in _CONFIG_TESTS and has_root and _runs(unit) else []
    # A service that failed often in a row is refused another start.
    commands += [f"systemctl reset-failed {quote(name)}"] if has_root and unit["ActiveState"] == "failed" else []
    commands.append(_spelt(story.deeds, verb, name))
    command = " && ".join(deed.prefix + each for each in commands)
    course.run(Stage.START, story.deeds, command, verb, name, doubtful=story.doubtful)
