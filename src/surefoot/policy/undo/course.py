"""The whole of an undo, and the mark that says beforehand how much of an action it will cover."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass

from surefoot.core.undo import Gap, GapKind, Reversibility, Role, UndoItem, WayBack
from surefoot.core.values import phrase
from surefoot.policy.shell.footprint import Footprint, Lasting
from surefoot.policy.shell.touches import Facet, Touch
from surefoot.policy.undo.accounts import plan_accounts, plan_dials
from surefoot.policy.undo.capabilities import plan_capabilities
from surefoot.policy.undo.chains import Chains
from surefoot.policy.undo.files import plan_files
from surefoot.policy.undo.firewall import plan_firewall
from surefoot.policy.undo.model import Course, Deed, Present, Stage
from surefoot.policy.undo.packages import plan_packages
from surefoot.policy.undo.services import Fallen, as_they_ran, plan_revivals, plan_services, stories
from surefoot.policy.undo.tenants import plan_tenants

_BEYOND_OWN_UNDO = (Lasting.REBOOT, Lasting.SHREDDED)
_LISTED_BY_NAME = ("undo.lasts_upgrade", "undo.backups_stay")


def way_back(footprint: Footprint, gaps: Iterable[Gap] = (), *, has_undo: bool = False) -> WayBack:
    lasting = {why: name for why, name in footprint.lasting.items() if not has_undo or why in _BEYOND_OWN_UNDO}
    gaps = [] if has_undo else list(gaps)
    stays = (*(phrase(f"undo.lasts_{why}", name=name) for why, name in lasting.items()), *(gap.phrase for gap in gaps))
    if not stays:
        return WayBack(mark=Reversibility.FULL)
    lost = {gap.path for gap in gaps if gap.is_total}
    if not has_undo and (footprint.may_lose_data or lost):
        stays += (phrase("undo.backups_stay"),)
    imaged = [each for each in footprint.targets if each.pattern not in lost and each.touch is not Touch.SHRED]
    # A move that cannot be taken back leaves its destination alone too.
    files = imaged and not (lost and any(each.touch is Touch.REMOVE for each in footprint.targets))
    facets = footprint.facets - {Facet.SERVICES for gap in gaps if gap.kind is GapKind.NO_COMMAND}
    others = Lasting.PACKAGE_DATA in lasting or (facets and not footprint.is_script and Lasting.UPGRADE not in lasting)
    partly = has_undo or ("" not in lost and (files or others or footprint.dials))
    return WayBack(mark=Reversibility.PARTLY if partly else Reversibility.NONE, stays=stays)


def may_have_lost_data(deed: Deed) -> bool:
    has_way = deed.undo is not None and deed.is_made
    return not (deed.write or has_way) and (deed.footprint.may_lose_data or any(gap.is_total for gap in deed.gaps))


@dataclass(frozen=True)
class Evidence:
    deeds: Sequence[Deed]
    """To undo, oldest first."""
    later: Sequence[Deed]
    """What their plan did after them, whose restarts are repeated."""
    chains: Chains
    lossy_at: int
    """The position of the latest change that may have destroyed something for good."""
    harmed: Collection[str] | None
    deleted_for_good: Sequence[str]
    """By these deeds or later ones."""
    fallen: Fallen
    put_back: Collection[str]
    """Files that an undo of later work has written."""


def plan_course(evidence: Evidence, present: Present) -> Course:
    course, deeds = Course(), evidence.deeds
    plan_firewall(course, deeds, present, evidence.chains)
    plan_accounts(course, deeds, present, evidence.chains)
    kept, in_use, chains = plan_tenants(course, deeds, evidence.chains, evidence.put_back, present)
    plan_files(course, chains, present, evidence.lossy_at)
    plan_capabilities(course, deeds, chains, present)
    for deed in reversed(deeds):
        _plan_own(course, deed)
    plan_dials(course, deeds, present)
    emptied = plan_packages(course, deeds, present, kept)
    own = as_they_ran(stories(deeds, emptied | kept), evidence.fallen.ran_before)
    own = {name: story for name, story in own.items() if name not in in_use}
    plan_services(course, deeds, own, stories(evidence.later), present, evidence.harmed)
    plan_revivals(course, deeds, evidence.fallen, own)
    reloads = {deed.subject: deed for deed in (*deeds, *evidence.later) if deed.footprint.only_reloads and deed.is_made}
    for deed in reloads.values() if course.reversals or any(deed.tried for deed in deeds) else ():
        if not deed.undo:
            course.run(Stage.START, [deed], deed.subject, "repeat", deed.subject)
    for path in evidence.deleted_for_good if course.reversals else ():
        course.conflict([], "gone_for_good", path)
    course.reversals.sort(key=lambda reversal: reversal.order)
    course.items.sort(key=lambda item: list(Role).index(item.role))
    return course


def _plan_own(course: Course, deed: Deed) -> None:
    if deed.undo_ran or deed.write:
        return
    if deed.undo and (deed.id in course.overtaken or deed.undo_would_overwrite):
        course.conflict([deed], "own_would_overwrite", deed.undo)
    elif deed.undo and deed.is_made:
        course.run(Stage.OWN, [deed], deed.undo, "own", deed.subject, doubtful=deed.undo_is_doubtful)
    else:
        # After a failure, its own undo might take back what was there before.
        stays = [phrase("undo.own_not_run")] if deed.undo else []
        stays += [each for each in way_back(deed.footprint, deed.gaps).stays if each.code not in _LISTED_BY_NAME]
        course.items += [UndoItem(role=Role.STAYS, phrase=each, command=deed.subject) for each in stays]
