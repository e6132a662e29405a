"""Programs that write, copy, pack and remove files."""

import re
from collections.abc import Sequence
from dataclasses import replace

from surefoot.policy.shell.options import Options
from surefoot.policy.shell.touches.model import Filling, Touch, Touches, anything, rule, touching
from surefoot.policy.shell.words import ANY_WORD, Word


@rule("tee truncate dos2unix unix2dos fallocate", "-s --size -r --reference -l --length")
def _writes_operands(options: Options) -> Touches:
    return touching(Touch.WRITE, options.operands)


@rule("rm rmdir unlink")
def _removes(options: Options) -> Touches:
    with_parents = options.program == "rmdir" and options.has("-p --parents")
    return touching(Touch.REMOVE, options.operands, lasts="path" * with_parents)


@rule("shred", "-n -s --iterations --size")
def _shreds(options: Options) -> Touches:
    return touching(Touch.SHRED, options.operands)


@rule("mkdir touch mkfifo", "-m --mode -d --date -r --reference -t")
def _creates(options: Options) -> Touches:
    return touching(Touch.NEW, options.operands)


@rule("chmod chown chgrp", "--reference")
def _owns(options: Options) -> Touches:
    # In `chmod -x file`, the mode looks like a flag.
    has_mode = not options.has("--reference -r -w -x -s -t -X")
    touch = Touch.OWN_TREE if options.has("-R --recursive") else Touch.OWN
    return touching(
        touch, options.operands[has_mode:], lasts="path" * (touch is Touch.OWN_TREE and options.has("-H -L"))
    )


_SED_VALUED = "-e --expression -f --file -l --line-length"


@rule("sed", _SED_VALUED)
def _sed(options: Options) -> Touches:
    words = [word.text for word in options.call.words]
    in_place = next(filter(None, (re.fullmatch(r"(?:-[nrEsuz]*i|--i[a-z-]*=?)(.*)", word) for word in words)), None)
    if in_place is None:
        return Touches(lasts="program" * any(re.search(r"(^|[;/\s\d$])[we]( |$)", word) for word in words))
    # The letters of a suffix are no flags.
    rest = tuple(word for word in options.call.words if word.text != in_place[0])
    plain = Options(replace(options.call, words=rest), _SED_VALUED)
    files = plain.operands[not plain.has("-e -f --expression --file") :]
    return touching(
        Touch.WRITE, [*files, *(replace(file, text=file.text + in_place[1]) for file in files if in_place[1])]
    )


@rule("cp mv ln install", "-t --target-directory -S --suffix -m --mode -o --owner -g --group --sparse --no-preserve")
def _places(options: Options) -> Touches:
    program, operands = options.program, options.operands
    if program == "install" and options.has("-d --directory"):
        return Touches(paths=[(touch, each, ()) for each in operands for touch in (Touch.NEW, Touch.OWN)])
    here = [Word(".")] if program == "ln" and len(operands) == 1 else []
    *sources, target = [*operands, *(options.values("-t --target-directory") or here)] or [ANY_WORD]
    touch = Touch.WRITE if program != "ln" else Touch.RELINK if options.has("-n --no-dereference") else Touch.LINK
    whole = options.has("-T --no-target-directory --parents")
    touch = Touch.RELINK if whole and program in ("ln", "mv") else touch
    taken = Touch.REMOVE if program == "mv" else Touch.SOURCE
    is_symlink = program == "ln" and options.has("-s --symbolic")
    found = touching(taken, () if is_symlink else sources, lasts="path" * options.has("-b --backup -S --suffix"))
    found.paths.append((touch, target, () if whole else sources))
    copies_links = options.has("-a -d -P -r -R --archive --recursive") and not options.has("-L --dereference")
    if program == "cp" and not options.has("--parents --no-preserve -b --backup"):
        found.filling = (Filling.COPIES | Filling.KEEPS_TIMES) if options.has("-a -p --archive") else Filling.COPIES
        found.filling |= Filling.ANYHOW if options.has("--remove-destination") else Filling.FOLLOWS
        found.origins = sources
    found.carries = sources if program == "mv" or (program == "cp" and copies_links) else ()
    return found


# A value that is not known as one would pass for the destination.
@rule(
    "rsync",
    "-e -f -B -T -M -@ --rsh --rsync-path --filter --exclude --include --exclude-from --include-from --files-from "
    "--chown --chmod --usermap --groupmap --copy-as --backup-dir --suffix --temp-dir --partial-dir --compare-dest "
    "--copy-dest --link-dest --log-file --log-file-format --out-format --info --debug --stderr --write-batch "
    "--only-write-batch --read-batch --max-delete --max-size --min-size --max-alloc --block-size --modify-window "
    "--bwlimit --timeout --contimeout --stop-after --stop-at --port --address --sockopts --password-file --protocol "
    "--iconv --outbuf --remote-option --early-input --skip-compress --checksum-seed --checksum-choice --cc "
    "--compress-choice --zc --compress-level --zl",
)
def _rsync(options: Options) -> Touches:
    remote = any(":" in word.text for word in options.operands[-1:])
    if remote or options.has("--remove-source-files --remove-sent-files"):
        return Touches(lasts="program")
    sources = touching(Touch.SOURCE, (word for word in options.operands[:-1] if ":" not in word.text)).paths
    elsewhere = options.has("-b --backup --backup-dir --log-file --write-batch --only-write-batch")
    found = Touches(paths=[*sources, *touching(Touch.WRITE, options.operands[-1:]).paths], lasts="path" * elsewhere)
    if len(sources) == len(options.operands) - 1 and not options.has("-R --relative --no-times --no-t -b --backup"):
        found.filling = (
            (Filling.COPIES | Filling.KEEPS_TIMES) if options.has("-a -t --archive --times") else Filling.COPIES
        )
        found.filling |= Filling.DELETES if any(flag.startswith("--del") for flag in options.flags) else Filling.ANYHOW
        found.filling |= Filling.FOLLOWS if options.has("-K --keep-dirlinks") else Filling.ANYHOW
        found.origins = options.operands[:-1]
    return found


def _unpacked(archives: Sequence[Word], folders: Sequence[Word]) -> Touches:
    sources = touching(Touch.ARCHIVE, (each for each in archives if each.text != "-"))
    return Touches(paths=[*sources.paths, *touching(Touch.WRITE, folders or [Word(".")]).paths])


_TAR_LETTERS = "-f -C -T -X -I -b -g -H -K -N"
_TAR_VALUED = f"{_TAR_LETTERS} --file --files-from --directory --exclude --strip-components --transform"


@rule("tar", _TAR_VALUED)
def _tar(options: Options) -> Touches:
    words = options.call.words
    if len(words) > 1 and not words[1].text.startswith("-"):  # In `tar xfC a.tar /srv`, the values follow in turn.
        dashed, rest = [words[0]], list(words[2:])
        for flag in (f"-{letter}" for letter in words[1].text):
            dashed += [Word(flag), *([rest.pop(0)] if flag in _TAR_LETTERS.split() and rest else [])]
        again = Options(replace(options.call, words=(*dashed, *rest)), _TAR_VALUED)
        return _tar(again) if words[1].text.isalpha() else anything()
    has_snapshot = any(re.match("-g|--listed", flag) for flag in options.flags)
    if (
        options.has("-P --absolute-names --remove-files --to-command")
        or has_snapshot
        or options.values("--one-top-level")
    ):
        return anything()
    if options.has("-x --extract --get"):
        found = _unpacked(options.values("-f --file"), options.values("-C --directory"))
        found.filling = Filling.UNTARS | Filling.FOLLOWS
        found.filling |= Filling.ANYHOW if options.has("-m --touch") else Filling.KEEPS_TIMES
        is_renaming = options.has("--strip-components --transform --xform --one-top-level --backup")
        found.origins = () if is_renaming else options.values("-f --file")
        return found
    written = [] if options.has("-t --list") else options.values("-f --file")
    found = touching(Touch.WRITE, (each for each in written if each.text != "-"))
    folder = "".join(f"{each.text}/" for each in options.values("-C --directory")[:1])
    packed = (each if each.text[:1] == "/" else replace(each, text=folder + each.text) for each in options.operands)
    if options.has("-t --list"):
        return found
    is_blind = options.has("-T --files-from") or any(each.has_marks for each in options.operands)
    return Touches(paths=[*touching(Touch.SOURCE, packed).paths, *found.paths], lasts="archive" * is_blind)


@rule("unzip", "-d -x")
def _unzip(options: Options) -> Touches:
    found = _unpacked(options.operands[:1], options.values("-d"))
    found.filling = Filling.UNZIPS | Filling.FOLLOWS | (Filling.ANYHOW if options.has("-D") else Filling.KEEPS_TIMES)
    found.origins = () if options.has("-j -L -B") else options.operands[:1]
    return found


@rule("gzip gunzip xz unxz bzip2 bunzip2 zstd")
def _compresses(options: Options) -> Touches:
    stems = (replace(each, text=re.sub(r"\.(gz|xz|bz2|zst)$", "", each.text)) for each in options.operands)
    names = [replace(stem, text=stem.text + end) for stem in stems for end in ("", ".gz", ".xz", ".bz2", ".zst")]
    found = touching(
        Touch.WRITE, () if options.has("-c --stdout") else names, lasts="path" * options.has("-S --suffix")
    )
    keeps = options.has("-k --keep") or options.program == "zstd"
    return replace(found, paths=[*touching(Touch.SOURCE, options.operands if keeps else ()).paths, *found.paths])


@rule("find")
def _find(options: Options) -> Touches:
    """What it starts is listed by itself."""
    words = options.call.words[1:]
    roots = words[: next((at for at, word in enumerate(words) if re.match("[-!(]", word.text)), len(words))]
    texts = {word.text for word in words}
    lasts = "path" * any(text.startswith(("-fprint", "-fls")) or text in ("-L", "-H", "-follow") for text in texts)
    return touching(Touch.REMOVE, (roots or [Word(".")]) if "-delete" in texts else (), lasts=lasts)


@rule("dd")
def _dd(options: Options) -> Touches:
    return touching(Touch.WRITE, (each.after(3) for each in options.operands if each.text.startswith("of=")))


_CURL_FILES = "-o --output -D --dump-header -c --cookie-jar"


@rule("curl", f"{_CURL_FILES} -X --request -H --header -u -m -w -A -d -F -T")
def _curl(options: Options) -> Touches:
    sends = any(re.match("-[XdFTK]$|--(request|data|form|upload|json|config)", flag) for flag in options.flags)
    lasts = "program" if sends else "path" * options.has("-O --remote-name --output-dir")
    return touching(Touch.WRITE, (each for each in options.values(_CURL_FILES) if each.text != "-"), lasts=lasts)


@rule("wget pg_dump pg_dumpall sort", "-O --output-document -f --file -o --output")
def _has_output(options: Options) -> Touches:
    named = options.values({"wget": "-O --output-document", "sort": "-o --output"}.get(options.program, "-f --file"))
    lasts = "path" * (options.program == "wget" and not named)
    return touching(Touch.WRITE, (each for each in named if each.text != "-"), lasts=lasts)


@rule("openssl", "-in -out -keyout")
def _openssl(options: Options) -> Touches:
    found = touching(
        Touch.WRITE, options.values("-out -keyout"), lasts="program" * (options.verb in ("ca", "s_client"))
    )
    found.paths += touching(Touch.SOURCE, options.values("-in") if options.verb == "enc" else ()).paths
    return found


@rule("ssh-keygen", "-f -t -b -N -C")
def _ssh_keygen(options: Options) -> Touches:
    keys = options.values("-f")
    names = [replace(key, text=key.text + end) for key in keys for end in ("", ".pub")]
    return touching(Touch.WRITE, names, lasts="path" * (not keys))


@rule("htpasswd", "-C")
def _htpasswd(options: Options) -> Touches:
    return touching(Touch.WRITE, () if options.has("-n") else options.operands[:1])
