"""A host's before-images: having them taken, reading them, and putting files back from them."""

import os
import re
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import replace
from posixpath import normpath
from shlex import join, quote

from surefoot.core.undo import Gap, GapKind
from surefoot.hosts import script
from surefoot.hosts.base import ImageRequest, Sealed
from surefoot.hosts.imaging import definitions, library, read_report
from surefoot.hosts.restoring import restoring
from surefoot.hosts.shell import Message
from surefoot.hosts.sudo import Sudo
from surefoot.hosts.vitals import Looks
from surefoot.policy.shell.touches import Filling, Touch
from surefoot.policy.undo.model import (
    FILE,
    FOLDER,
    LINK,
    Entry,
    Filled,
    Image,
    Login,
    Move,
    Present,
    Source,
    Stamp,
    all_above,
    folder_of,
    read_sizes,
)

Call = Callable[[str, bool], Awaitable[list[Message]]]
"""Runs a script as the login: in the working folder, or if that does not matter, anywhere."""
FileCall = Callable[[str, str, bool, bool], Awaitable[list[Message]]]
"""Runs a script about a path, with sudo or not, as a change or not."""
_NO_QUOTES = """case $HOME$sf_login in *\\'*) HOME=/nonexistent sf_login= ;; esac"""


class Images:
    def __init__(self, call: Call, file_call: FileCall, looks: Looks, sudo: Sudo) -> None:
        self._call, self._file_call, self._looks, self._sudo = call, file_call, looks, sudo
        self._allows_shell: dict[bool, bool | None] = {}
        """By whether sudo's password was at hand."""

    def _script(self, body: str, sudo: bool) -> str:
        """`$sf_imaging` holds the definitions. They are sent once, since a command needs them twice."""
        text = f'''"sf_home='$HOME' sf_login='$sf_login'; ${{sf_imaging}}{body}; :"'''
        return f"{_NO_QUOTES}; {'as_root_or_login' if sudo and self._looks.may_sudo else 'eval'} {text}"

    def around(self, request: ImageRequest) -> str:
        """The variables by which `run_command` takes the image before a command, and seals it afterwards."""
        shreds = any(target.touch is Touch.SHRED for target in request.targets)
        before = '(sf_home=$HOME; eval "${sf_imaging}shreds"); ' * shreds + self._script(
            "shreds; take_image", request.sudo
        )
        after = self._script("seal_image prompt", request.sudo)
        return f"{_variables(request)} sf_before={quote(before)} sf_seal={quote(after)}"

    def after(self, request: ImageRequest) -> tuple[str, Callable[[list[Message]], None]]:
        """What reports on the image once its command has ended, and what reads that."""

        def deliver(messages: list[Message]) -> None:
            if messages:
                self._looks.note_refusal(messages)
                request.deliver(read_report(request, b"\n".join(message.data for message in messages)))

        return "report_image", deliver

    async def _report(self, request: ImageRequest, body: str, *, anywhere: bool) -> Sealed:
        messages = await self._call(f"{_variables(request)}; {body}", anywhere)
        self._looks.note_refusal(messages)
        return read_report(request, b"\n".join(message.data for message in messages))

    async def survey(self, request: ImageRequest, *, sudo: bool) -> tuple[Gap, ...]:
        """What its image would lack if it were taken now, and what its undo could not run."""
        found = request.footprint
        gaps = await self._gaps(request, sudo=sudo) if found.targets or found.with_sudo else ()
        if not found.sudo_undos or await self._gets_root_shell() is not False:
            return gaps
        commands = sorted(found.sudo_undos)
        said = await self._call("".join(f"allows {each} >/dev/null; say allows $?; " for each in commands) + ":", True)
        answers = zip(commands, (each.values for each in said if each.word == "allows"), strict=True)
        return (*gaps, *(Gap(kind=GapKind.NO_COMMAND, path=each) for each, status in answers if status != ["0"]))

    async def _gaps(self, request: ImageRequest, *, sudo: bool) -> tuple[Gap, ...]:
        gaps = (await self._report(request, self._script("survey", sudo), anywhere=False)).gaps
        if not any(gap.is_of_sudo for gap in gaps):
            return gaps
        if gets_shell := await self._gets_root_shell():  # Mostly it was only this survey that went without.
            programs = request.footprint.sudo_programs
            bare = {path for each in filter(self._sudo.runs_without_shell, programs) for path in programs[each]}
            gaps = tuple(gap for gap in gaps if not gap.is_of_sudo or gap.path in bare)
        elif gets_shell is None:
            return tuple(Gap(kind=GapKind.RULES_HIDDEN, path=gap.path) if gap.is_of_sudo else gap for gap in gaps)
        confined = {gap.path for gap in gaps if gap.is_of_sudo}
        return tuple(gap for gap in gaps if not (gap.kind is GapKind.UNSEEN and gap.path in confined))

    async def _gets_root_shell(self) -> bool | None:
        """`None` if only sudo's password would tell. The answer is kept, since sudo logs the question."""
        if (has_password := self._looks.has_password) not in self._allows_shell:
            said = await self._call('sf_rules=; allows sh >/dev/null; say shell $?; put "$sf_rules"', True)
            self._sudo.read_rules(said[-1].data)
            status = [each.values for each in said if each.word == "shell"]
            self._allows_shell[has_password] = None if status == [["2"]] else status == [["0"]]
        return self._allows_shell[has_password]

    async def written_lately(self, request: ImageRequest, seconds: float) -> tuple[str, ...]:
        """Of the files that its command would overwrite or remove."""
        body = self._script(f"written_lately {seconds:.3f}", request.sudo)
        return (await self._report(request, body, anywhere=False)).paths

    async def seal(self, request: ImageRequest, *, late: bool) -> Sealed:
        """For a command whose own report never came. `late` if others may have changed the host since."""
        seal = f"seal_image {'late' if late else 'prompt'}"
        return await self._report(
            request, f'(eval "${{sf_imaging}}{seal}"); {self._script(seal, request.sudo)}', anywhere=True
        )

    async def read(self, folders: Mapping[str, ImageRequest], *, sudo: bool) -> dict[str, Image]:
        """Those that are still there."""
        body = "".join(f"(take_turn {quote(each)}; show_image {quote(each)} {at}); " for at, each in enumerate(folders))
        files: dict[int, dict[str, str]] = defaultdict(dict)
        for message in await self._file_call(f"{library((), 'undo')}\n{body}:", "/", sudo, False):
            if message.word == "file":
                files[int(message.values[0])][message.values[1]] = os.fsdecode(message.data)
        listed = list(folders.items())
        return {listed[at][0]: _image(*listed[at], found) for at, found in files.items()}

    async def observe(
        self, paths: set[str], hashed: set[str], folders: Collection[str], listings: Mapping[str, str], *, sudo: bool
    ) -> Present:
        """These paths and the folders above them, what lies in `folders`, and the `listings`. It reads `hashed`."""
        lists = {"hashed": hashed, "unread": paths - hashed, "folders": folders, "parents": all_above(paths) - paths}
        body = "".join(f"{name}() {{ {join(['nul', *sorted(each)])}; }}\n" for name, each in lists.items())
        body += "".join(f"({command}); say part {name} $?\n" for name, command in listings.items())
        messages = await self._file_call(f"{library(listings, 'undo')}\n{body}observe", "/", sudo, False)
        texts = {message.word: os.fsdecode(message.data) for message in messages}
        return Present(
            _entries(texts["children"], "") | _with_births(_entries(texts["entries"], texts["sums"]), texts["births"]),
            set(texts["open"].split("\0")),
            {m.values[0]: os.fsdecode(m.data) for m in messages if m.word == "part" and m.values[1] == "0"},
        )

    async def restore(self, image: Image, moves: Sequence[Move], name: str, *, sudo: bool) -> None:
        """`name` stands for them in errors, and in sudo's log."""
        body = "\n".join((library((), "undo"), *restoring(image, moves), ":"))
        await self._file_call(body, name, sudo, True)

    async def forget(self, session: str, *, sudo: bool) -> None:
        """Removes the session's images, and the records and output of its commands."""
        name = script.job_word(session)
        forget = f'd=/var/tmp/surefoot-$(id -u); [ -L "$d" ] || [ ! -O "$d" ] || rm -rf "$d/images/{name}"'
        await self._call(
            f'{forget}; sweep() {{ ! is_ours "$1" || rm -f "$1/{name}"-*; false; }}; private_folders sweep', True
        )
        if sudo:
            await self._file_call(forget, "/", True, False)


def _variables(request: ImageRequest) -> str:
    """Only a crontab goes by the login's name."""
    return f"sf_login={'$(id -un)' * bool(request.footprint.dials)} sf_imaging={quote(definitions(request))}"


def _entries(listing: str, sums: str) -> dict[str, Entry]:
    digests = {}
    for is_escaped, digest, name in re.findall(r"^(\\?)([0-9a-f]{64}) [ *](.*)", sums, re.MULTILINE):
        escapes = {"n": "\n", "r": "\r", "\\": "\\"}
        digests[re.sub(r"\\(.)", lambda found: escapes[found[1]], name) if is_escaped else name] = digest  # noqa: B023
    entries: dict[str, Entry] = {}
    for record in filter(None, listing.split("\0")):
        named, kind, mode, user, group, size, written, rest = record.rsplit(" ", 7)
        path, _, target = named.partition("//")
        keys = {FILE: digests.get(path, f"{size}@{written}"), LINK: target}
        key = None if size == "-" and kind != FOLDER else keys.get(kind, "")
        if key is not None or path not in entries:
            changed, names, inode, *_ = *rest.split(","), "", ""
            stamp = Stamp(int(inode), float(written), float(changed)) if inode else None
            entries[path] = Entry(kind, key, mode, f"{user}:{group}", int(names or 1), stamp)
    return entries


def _with_births(entries: dict[str, Entry], births: str) -> dict[str, Entry]:
    """Where the host keeps no time of birth, a file is at least as old as the last change to its folder."""
    for path, _, born in (record.partition("//") for record in births.split("\0")):
        if (entry := entries.get(path)) and entry.stamp:
            folder = entries.get(folder_of(path), entry).stamp
            latest = folder.written if folder and entry.kind == FILE else 0
            at = float(born) if re.fullmatch(r"[1-9][\d.]*", born) else latest
            entries[path] = replace(entry, stamp=entry.stamp._replace(born=at))
    return entries


def _filled(how: Filling, listing: str) -> Filled:
    listed = [(each[0], each[1:]) for each in listing.split("\0") if each]
    names = {normpath(f"/{name.lstrip('/')}") for kind, name in listed if kind != "t"}
    links, tops = ({name for kind, name in listed if kind == wanted} for wanted in (LINK, "t"))
    return Filled(how, names | all_above(names), links, tops)


def _image(folder: str, request: ImageRequest, files: Mapping[str, str]) -> Image:
    before, after = _entries(files["gone"], files["kept_sums"]), _entries(files["come"], files.get("sums", ""))
    for path, entry in _entries(files.get("stamps", ""), "").items():
        after[path] = replace(after[path], stamp=entry.stamp)
    kept, roots, sources = set(files["kept"].split("\0")), defaultdict(set), []
    filled: dict[str, list[Filled]] = defaultdict(list)
    for number, target in enumerate(request.targets):
        own = list(filter(None, files.get(f"roots.{number}", "").split("\0")))
        how = [_filled(target.filling, files.get(f"names.{number}", ""))] if target.touch is Touch.WRITE else []
        for root in own:
            roots[root].add(target.touch)
            filled[root] += how
        if own and target.touch is Touch.SOURCE:
            sources.append(Source(own, read_sizes(files.get(f"sizes.{number}", "")), target.is_unpacked))
    names = (name.removesuffix(".before") for name in files if name.endswith(".before"))
    user, *groups = files.get("login", "").split() or [""]
    return Image(
        folder,
        is_late=files["sealed"].strip() == "late",
        before=before,
        after=after,
        lost={path for path, entry in before.items() if entry.kind == FILE and entry.key and path not in kept},
        roots=dict(roots),
        filled=dict(filled),
        began=float(files.get("began") or "inf"),
        sources=sources,
        parts={name: (files[f"{name}.before"], files[f"{name}.after"]) for name in names if f"{name}.after" in files},
        login=Login(user, groups) if user else None,
    )
