"""Which access settings a change may touch: by its text, and by what the host says of symlinks and includes."""

from collections.abc import Iterable, Sequence
from posixpath import basename, normpath

from surefoot.actions.base import Context
from surefoot.core.access import area_of
from surefoot.core.actions import Action
from surefoot.core.events import LOCAL_HOST
from surefoot.hosts import Host
from surefoot.policy.gate import ChangeFile, RunCommand
from surefoot.policy.paths import locate
from surefoot.policy.shell.access import (
    Reach,
    may_cut_access,
    reach_of_command,
    reach_of_paths,
    reach_through_links,
    uses_sudo,
)
from surefoot.policy.shell.footprint import Target, footprint
from surefoot.policy.shell.touches import Touch


async def reach_of(context: Context, intent: RunCommand | ChangeFile, sudo: bool) -> Reach:
    if isinstance(intent, ChangeFile):
        target = Target(Touch.WRITE, intent.path)
        return reach_of_paths([intent.path]) | await _by_other_names(context, [target], sudo, are_real=True)
    targets = footprint(intent.command, context.variables).targets
    by_text = reach_of_command(intent.command, context.variables, context.place.folder)
    return by_text | await _by_other_names(context, targets, sudo)


async def can_guard(host: Host, actions: Iterable[Action], seconds: int) -> bool:
    """For a draft. The host is asked only if one of the actions needs the timer."""
    risky = [action for action in actions if may_cut_access(action)]
    if not (seconds and risky):
        return bool(seconds)
    programs = (footprint(action.subject).sudo_programs if action.is_shell else () for action in risky)
    return await host.may_arm_timer(programs, sudo=any(map(uses_sudo, risky)))


async def is_root(context: Context, sudo: bool) -> bool:
    return sudo or (await context.host.locate()).login == "0"


async def _by_other_names(context: Context, targets: Sequence[Target], sudo: bool, *, are_real: bool = False) -> Reach:
    """A file outside `/etc` may be an access file all the same. Only a write follows a symlink to it."""
    placed = ((each, locate(each.pattern, context.place.folder)) for each in targets if each.touch is not Touch.NEW)
    outside = [(each, path) for each, path in placed if not path.startswith("/etc/")]
    if context.place.target == LOCAL_HOST or not outside:
        return Reach()
    if not (await is_root(context, sudo) or (await context.host.locate()).has_linked_keys):
        return Reach()
    written = [path for each, path in outside if each.touch is Touch.WRITE and not are_real]
    real, links = await context.host.other_names.find([path.replace("/home/~", "~", 1) for path in written], sudo=sudo)
    named = [normpath(f"{path}/{basename(name.rstrip('/'))}") for each, path in outside for name in each.sources or "."]
    elsewhere = [path for path in real if path not in written]
    return reach_of_paths(filter(area_of, elsewhere)) | reach_through_links([*elsewhere, *named], links)
