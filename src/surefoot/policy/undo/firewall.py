"""The plan's own rule changes go back with the tool that made them."""

import re
from collections.abc import Collection, Sequence
from shlex import join, split

from surefoot.policy import firewall
from surefoot.policy.undo.model import Course, Deed, Present, Stage, last_seal
from surefoot.policy.undo.packages import changed_packages

_READERS = {
    "ufw": firewall.read_ufw,
    "iptables": firewall.read_iptables,
    "ip6tables": firewall.read_iptables,
    "nft": firewall.read_nft,
}
# `ufw disable` leaves its empty chains, and the jumps to them, until the next boot.
_CLEAR_UFW = (
    "for t in iptables ip6tables; do $t -S | sed -n 's/^-A \\([A-Z]* -j ufw6*-\\)/-D \\1/p' | xargs -rL1 $t; "
    "$t -S | sed -n 's/^-N \\(ufw6*-\\)/-X \\1/p' | xargs -rL1 $t; done"
)
PARTS = tuple(_READERS)


def listings(deeds: Sequence[Deed]) -> dict[str, str]:
    is_concerned = any(deed.part("ufw") or "ufw" in changed_packages(deed)[0] for deed in deeds)
    return {"ufw_written": join(["list_ufw_written", last_seal(deeds)])} if is_concerned else {}


def is_ufw_kept_on(course: Course, present: Present) -> bool:
    """It has been worked on since, and this undo does not switch it off."""
    turns_off = any("ufw disable" in (each.command or "") for each in course.reversals)
    return bool(present.parts.get("ufw_written")) and not turns_off


def plan_firewall(course: Course, deeds: Sequence[Deed], present: Present, own_files: Collection[str]) -> None:
    by_hand = {*re.findall(r".*/(?:before|after)6?\.rules$", present.parts.get("ufw_written", ""), re.MULTILINE)}
    by_hand.difference_update(own_files)
    for tool, read in _READERS.items():
        turns = [(deed, read(both[0]), read(both[1])) for deed in deeds if (both := deed.part(tool))]
        turns = [(deed, before, after) for deed, before, after in turns if before != after]
        if not turns or tool not in present.parts:
            continue
        now = wanted = read(present.parts[tool])
        involved = [deed for deed, _, _ in turns]
        for deed, before, after in reversed(turns):
            if tool.startswith("ip") and _is_by_ufw(deed):
                continue
            wanted, conflicts = firewall.taken_back(wanted, before, after)
            for chain in conflicts:
                course.conflict([deed], "changed_since", f"{tool} {chain}")
        turns_off = tool == "ufw" and "disable" in firewall.ufw_arguments(now, wanted)
        if turns_off and (by_hand or _rules(wanted) - _rules(turns[0][1])):
            course.conflict(involved, "changed_since", f"{tool} ({min(by_hand)})" if by_hand else tool)
        elif command := _command(tool, involved[0], now, wanted):
            doubtful = any(
                deed.is_doubtful(not deed.footprint.is_script or tool in deed.footprint.words) for deed in involved
            )
            course.run(Stage.SETTINGS, involved, command, "firewall", tool, doubtful=doubtful)


def _rules(ruleset: firewall.Ruleset) -> set[str]:
    return {rule for chain in ruleset.values() for rule in chain.rules}


def _is_by_ufw(deed: Deed) -> bool:
    """It sets the built-in chains' policies too."""
    before, after = (re.findall(r"^\w+=.*", text, re.MULTILINE) for text in deed.part("ufw") or ("", ""))
    return before != after


def _command(tool: str, first: Deed, now: firewall.Ruleset, wanted: firewall.Ruleset) -> str:
    if tool == "ufw":
        calls = [join(["ufw", *split(line)]) for line in firewall.ufw_arguments(now, wanted)]
        was_never_on = "ufw-" not in (first.part("iptables") or ("ufw-",))[0]
        calls += [join(["sh", "-c", _CLEAR_UFW])] if "ufw disable" in calls and was_never_on else []
        return " && ".join(first.prefix + call for call in calls)
    lines = (firewall.nft_script if tool == "nft" else firewall.iptables_script)(now, wanted)
    program = "nft -f -" if tool == "nft" else f"{tool}-restore --noflush"
    return "\n".join((f"{first.prefix}{program} <<'RULES'", *lines, "RULES")) if lines else ""
