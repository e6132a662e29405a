"""The plan's own rule changes go back with the tool that made them."""

import re
from collections.abc import Sequence
from shlex import join, split

from surefoot.policy import firewall
from surefoot.policy.undo.model import Course, Deed, Present, Stage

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


def plan_firewall(course: Course, deeds: Sequence[Deed], present: Present) -> None:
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
        if tool == "ufw" and _would_lift_others_rules(turns[0][1], now, wanted):
            course.conflict(involved, "changed_since", tool)
        elif command := _command(tool, involved[0], now, wanted):
            doubtful = any(
                deed.is_doubtful(not deed.footprint.is_script or tool in deed.footprint.words) for deed in involved
            )
            course.run(Stage.SETTINGS, involved, command, "firewall", tool, doubtful=doubtful)


def _would_lift_others_rules(first: firewall.Ruleset, now: firewall.Ruleset, wanted: firewall.Ruleset) -> bool:
    old, staying = ({rule for chain in each.values() for rule in chain.rules} for each in (first, wanted))
    return bool(staying - old) and "disable" in firewall.ufw_arguments(now, wanted)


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
