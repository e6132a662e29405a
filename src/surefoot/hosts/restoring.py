"""Builds the script that puts files back from an image. It starts processes for each folder, not for each file."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from shlex import join, quote

from surefoot.hosts.script import key_word
from surefoot.policy.undo.logins import renamed
from surefoot.policy.undo.model import (
    FILE,
    FOLDER,
    LINK,
    Entry,
    Image,
    Move,
    all_above,
    folder_of,
    is_relinked,
    is_shared_write,
)

_WORDS_AT_ONCE = 400


def restoring(image: Image, moves: Sequence[Move]) -> Iterator[str]:
    """`moves` are sorted by path. Each file appears whole or not at all, and so does a tree that was removed whole."""
    draft = f".surefoot-{key_word(image.folder)}"  # So an undo clears away what a power cut left of the last.
    yield join(["begin_restoring", image.folder, draft])
    renames, moves = renamed(image, moves)
    yield from (join(["attempt", "mv", "-nT", "--", new, old]) for old, new in renames.items())
    going = [m for m in reversed(moves) if m.old and (m.new is None or FOLDER in {m.old.kind} ^ {m.new.kind})]
    yield from _in_bulk("attempt rm -f --", (move.path for move in going if move.old and move.old.kind != FOLDER))
    yield from _in_bulk("attempt rmdir --", (move.path for move in going if move.old and move.old.kind == FOLDER))
    coming = {move.path: move.new for move in moves if move.new}
    there = {m.path for m in moves if m.old and m.new and m.old.kind == m.new.kind and m.new.key in (None, m.old.key)}
    there -= {path for path in there if is_relinked(image.before.get(path), image.after.get(path))}
    written = [move.path for move in moves if move.in_place]
    yield from _in_bulk("write_in_place", written)
    there.update(written)
    folders = {path for path, entry in coming.items() if entry.kind == FOLDER}
    # A tree with a part that must be left out is rebuilt piece by piece.
    rebuilt = (folders - there) & all_above(image.before.keys() - coming.keys())
    trees = folders - there - rebuilt
    yield from _in_bulk("attempt mkdir -m 700 --", sorted(rebuilt))
    copied = [path for path in coming if not (path in there or path in rebuilt or folder_of(path) in trees)]
    replaced = {move.path for move in moves if move.old and move.old.kind == FILE}
    for paths in _batches(sorted(copied, key=folder_of)):
        yield from _put_back(image, {path: coming[path] for path in paths}, replaced, draft)
    # What was only written to may be somebody else's, whose rights the login cannot set.
    as_they_were = {m.path for m in moves if m.in_place and m.old and m.new and m.new == replace(m.old, key=m.new.key)}
    disowned = {path for path, entry in coming.items() if entry.owner is None}
    unset = (folders | there | disowned) - as_they_were
    yield from _set_rights({path: entry for path, entry in coming.items() if path in unset})


def _put_back(image: Image, entries: Mapping[str, Entry], replaced: set[str], draft: str) -> Iterator[str]:
    """By way of a private folder beside each, where it gets its owner and mode before anything can read it."""
    by_folder: dict[str, list[str]] = defaultdict(list)
    # Names of one file are copied as one file again, so one whose rights have changed since is copied by itself.
    copies: dict[tuple[str, str], list[str]] = defaultdict(list)
    drafts = {}
    for path, entry in entries.items():
        folder, _, name = path.rpartition("/")
        by_folder[folder].append(name)
        copies[folder, "" if entry == image.before[path] else name].append(name)
        drafts[path] = f"{folder}/{draft}/{name}"
    folders = join(f"{folder}/{draft}" for folder in by_folder)
    yield f"clear_drafts() {{ cd /; rm -rf -- {folders}; }}; clear_drafts; make_drafts {folders}"
    yield from (join(["copy_out", folder, *names]) for (folder, _), names in copies.items())
    yield from _set_rights({drafts[path]: entry for path, entry in entries.items() if entry.kind != FOLDER})
    files = [path for path, entry in entries.items() if entry.kind == FILE]
    sudoers = (path for path in files if path == "/etc/sudoers" or path.startswith("/etc/sudoers.d/"))
    yield from (f"attempt visudo -cqf {quote(drafts[path])}" for path in sudoers)
    overwritten = {path: entries[path] for path in files if path in replaced}
    yield from _in_bulk("write_linked", _linked(image, overwritten))
    yield from (join(["move_in", folder, *names]) for folder, names in by_folder.items())
    # What was written in place has its copy's owner and mode, which someone may have changed since.
    yield from _set_rights({path: entry for path, entry in overwritten.items() if entry != image.before[path]})
    yield "clear_drafts"


def _linked(image: Image, paths: Iterable[str]) -> Iterator[str]:
    for path in paths:
        if (old := image.before[path]).stamp and is_shared_write(old, image.after.get(path)):
            yield f"{old.stamp.inode} {old.names} {path}"


def _set_rights(entries: Mapping[str, Entry]) -> Iterator[str]:
    commands: dict[str, list[str]] = defaultdict(list)
    for path, entry in entries.items():
        if entry.owner:
            commands[f"{'' if entry.kind == LINK else 'attempt '}own {entry.owner}"].append(path)
    for path, entry in entries.items():  # A new owner clears the set-id bits, so modes come second.
        if entry.mode and entry.kind != LINK:
            commands[f"attempt chmod 00{entry.mode} --"].append(path)
    for command, paths in commands.items():
        yield from _in_bulk(command, paths)


def _batches(paths: Sequence[str]) -> Iterator[Sequence[str]]:
    return (paths[at : at + _WORDS_AT_ONCE] for at in range(0, len(paths), _WORDS_AT_ONCE))


def _in_bulk(command: str, paths: Iterable[str]) -> Iterator[str]:
    return (f"{command} {join(batch)}" for batch in _batches(list(paths)))
