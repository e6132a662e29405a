"""A command's before-image, and the mark that says beforehand whether it can be taken back."""

from collections.abc import Sequence
from contextlib import suppress

from surefoot.actions.base import Context, Petition
from surefoot.core.events import Imaged
from surefoot.core.undo import Gap, GapKind, WayBack
from surefoot.hosts.base import HostError, ImageRequest, Sealed
from surefoot.policy.gate import ReadPath, RunCommand
from surefoot.policy.shell.footprint import footprint
from surefoot.policy.undo.course import way_back


def image_request(context: Context, call_id: str, command: str) -> ImageRequest:
    info = context.journal.state.info

    def deliver(sealed: Sealed) -> None:
        holds = sealed.paths or sealed.parts or request.footprint.reloads or request.footprint.only_reloads
        paths = tuple(map(context.redactor.redact_literals, sealed.paths))
        found = {"folder": sealed.folder if holds else None, "paths": paths, "gaps": sealed.gaps}
        context.journal.emit(Imaged(call_id=call_id, **found))

    sudo = context.gate.judge(RunCommand(command)).sudo
    request = ImageRequest(info.id, call_id, footprint(command, info.variables), sudo, deliver)
    return request


async def survey(context: Context, command: str, *, approved: bool = False) -> Sequence[Gap]:
    """What its image would lack now. Until the command is `approved`, sudo is used only as a read may use it."""
    request = image_request(context, "", command)
    if not context.images:
        return [Gap(kind=GapKind.TURNED_OFF)] if request.footprint.is_imaged else []
    if not (request.footprint.targets or request.footprint.with_sudo or request.footprint.sudo_undos):
        return []
    may_sudo = approved or context.gate.authority(Petition(ReadPath("/", sudo=True)), None) is not None
    with suppress(HostError):
        return seen_through(await context.host.images.survey(request, sudo=request.sudo and may_sudo), request.sudo)
    return []  # The command itself will meet the same error.


def seen_through(gaps: Sequence[Gap], sudo: bool) -> list[Gap]:
    """What is closed to the login is open to a command with sudo. One without cannot do more than the login."""
    if not sudo:
        return [gap for gap in gaps if gap.kind is not GapKind.UNSEEN]
    unseen = (
        gap.model_copy(update={"kind": GapKind.UNSEEN}) if gap.kind is GapKind.UNREADABLE else gap
        for gap in gaps
        if gap.kind not in (GapKind.CAPABILITIES, GapKind.OWNER)
    )
    return [gap for gap in unseen if not (gap.kind is GapKind.UNSEEN and gap.path.startswith("/etc/"))]


def mark(context: Context, command: str, gaps: Sequence[Gap], undo: str | None) -> WayBack:
    return way_back(footprint(command, context.journal.state.info.variables), gaps, has_undo=undo is not None)
