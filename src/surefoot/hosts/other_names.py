"""Asks a host by which other names its access files can be written."""

from collections.abc import Mapping, Sequence
from shlex import quote

from surefoot.core.access import FILES
from surefoot.core.text import spelt_names
from surefoot.hosts import script
from surefoot.hosts.images import Call
from surefoot.hosts.imaging import glob_word
from surefoot.hosts.vitals import Looks

_PLACES = " ".join(FILES.values()).replace("~", '"$home"')


class OtherNames:
    def __init__(self, call: Call, looks: Looks) -> None:
        self._call, self._looks = call, looks
        self._links: dict[str, str] | None = None
        self._as_root = False

    def forget(self) -> None:
        """After a change that may have made a symlink or an include."""
        self._links = None

    async def find(self, patterns: Sequence[str], *, sudo: bool) -> tuple[list[str], Mapping[str, str]]:
        """Where these really lie, and the access files by the patterns that they lead to, which are asked for once."""
        sudo, body = sudo and self._looks.may_sudo, ""
        if is_due := self._links is None or (sudo and not self._as_root):
            listing = quote(f"{script.load('guard_links')}\nlist_links {_PLACES}; :")
            body = f"""{"as_root_or_login" if sudo else "eval"} "home='${{HOME%%\\'*}}'; "{listing}\n"""
        if patterns:
            body += f'sf_home=$HOME; for each in {" ".join(map(glob_word, patterns))}; do readlink -f "$each"; done'
        messages = await self._call(body, True) if body else []
        self._looks.note_refusal(messages)
        lines = [line.partition("\t") for each in messages for line in spelt_names(each.data).splitlines()]
        if is_due:
            self._links = {real: link for real, tab, link in lines if tab}
            self._as_root = sudo and self._looks.may_sudo
        return [real for real, tab, _ in lines if real and not tab], self._links or {}
