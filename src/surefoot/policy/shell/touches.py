"""What each program that we know does to a host. Any other may do anything."""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from enum import Flag, StrEnum, auto

from surefoot.policy.shell.calls import is_system_program
from surefoot.policy.shell.findings import ProgramCall
from surefoot.policy.shell.options import Options
from surefoot.policy.shell.words import ANY_WORD, Word


class Touch(StrEnum):
    WRITE = "write"  # it, what it links to, and all below
    LINK = "link"  # a new link in its place, or inside it if it is a folder
    RELINK = "relink"  # the same, but a link to a folder is replaced
    REMOVE = "remove"
    SHRED = "shred"
    NEW = "new"  # only if it is missing
    OWN = "own"  # its owner and mode
    OWN_TREE = "own_tree"
    LINKS = "links"  # only the symlinks below it
    SOURCE = "source"  # nothing: it is copied, and undo must know whether it is still there
    ARCHIVE = "archive"  # a source that is unpacked
    ETC = "etc"  # all of it but other mounts, since a script may change anything there


class Facet(StrEnum):
    SERVICES = "services"
    PACKAGES = "packages"
    FIREWALL = "firewall"
    ACCOUNTS = "accounts"


class Filling(Flag):
    """What is known of the files that a program writes into a folder."""

    ANYHOW = 0
    COPIES = auto()
    UNTARS = auto()
    UNZIPS = auto()
    KEEPS_TIMES = auto()
    FOLLOWS = auto()  # a symlink that is there already
    DELETES = auto()  # what its sources lack


@dataclass
class Touches:
    paths: list[tuple[Touch, Word, Sequence[Word]]] = field(default_factory=list)
    """Each with the sources whose names it gets if it is a folder."""
    facets: set[Facet] = field(default_factory=set)
    units: set[str] = field(default_factory=set)
    dials: list[tuple[str, str]] = field(default_factory=list)
    lasts: str = ""
    """A value of `Lasting`, if some of its work cannot be taken back."""
    anything: bool = False
    carries: Sequence[Word] = ()
    """What it moves or copies to its last path in such a way that a link stays a link."""
    filling: Filling = Filling.ANYHOW
    origins: Sequence[Word] = ()
    """The trees or the archive that have the names of all that it fills in."""
    reloads: bool = False
    """It only has a program read its files again, in a way that the service manager does not see."""


# A process id that is written out may be another's by the time of an undo.
_RELOADS = re.compile(
    r"(p?kill|killall) (-s |-)(SIG)?HUP( -[xf])? [^\d\s-]\S*"
    r"|psql( -[A-Zabd-z]+| [\w.]+)* -[a-zA-Z]*c (?i:select pg_reload_conf\(\);?)"
    r"|pg_ctlcluster \S+ \S+ (reload|restart)|(postfix|rndc|fail2ban-client|unbound-control) reload"
    r"|(docker|podman|docker compose|docker-compose|supervisorctl|pm2) (restart|reload)( [\w.:-]+)*"
)
Rule = Callable[[Options], Touches]
_RULES: dict[str, tuple[Rule, str]] = {}


def _rule(programs: str, valued: str = "") -> Callable[[Rule], Rule]:
    def register(rule: Rule) -> Rule:
        _RULES.update(dict.fromkeys(programs.split(), (rule, valued)))
        return rule

    return register


def _each(touch: Touch, words: Iterable[Word | str], **more: str) -> Touches:
    """A plain text is a glob."""
    paths = [(touch, Word(each, glob=True) if isinstance(each, str) else each, ()) for each in words]
    return Touches(paths=list(paths), lasts=more.get("lasts", ""))


def _anything() -> Touches:
    return Touches(lasts="program", anything=True)


def touches(call: ProgramCall) -> Touches:
    program = call.words[0]
    if re.fullmatch(r"/etc/(rc\.d/)?init\.d/[^/]+", program.text):
        return Touches()
    text = " ".join((program.name, *(word.text for word in call.words[1:])))
    if is_system_program(program) and _RELOADS.fullmatch(text):
        return Touches(lasts="program", reloads=True)
    if not is_system_program(program) or program.name not in _RULES:
        return _anything()
    rule, valued = _RULES[program.name]
    return rule(Options(call, valued))


# These are no reads to the gate, often for an argument that it cannot see, but leave nothing to take back.
@_rule(
    ": true false set cd pushd popd export unset local readonly declare exit return break continue shift wait umask "
    "sleep echo printf test [ [[ cat grep egrep head tail ls stat id cut tr wc diff cmp basename dirname date sync "
    "mktemp logger base64 envsubst sha256sum md5sum readlink realpath jq nproc seq visudo sshd pg_isready "
    "service invoke-rc.d rc-service apachectl apache2ctl reboot shutdown poweroff halt iptables-save ip6tables-save"
)
def _nothing(options: Options) -> Touches:
    changes = {"date": options.has("-s --set"), "visudo": not options.has("-c"), "sshd": not options.has("-t -T")}
    return _anything() if changes.get(options.program) else Touches()


# Their work is in a database, a container or a process.
@_rule(
    "psql mysql mariadb mysqladmin redis-cli valkey-cli sqlite3 mongosh createdb createuser dropdb dropuser "
    "pg_restore docker docker-compose podman kubectl helm kill pkill killall supervisorctl pm2 socat nc ssh git "
    "fail2ban-client journalctl ip mount umount swapon swapoff mkswap npm yarn pip pip3"
)
def _elsewhere(options: Options) -> Touches:
    if options.program == "git" and options.verb == "clone" and len(options.operands) == 3:
        return _each(Touch.WRITE, options.operands[2:])
    return Touches(lasts="program")


@_rule("nginx", "-s -c -p -g")
def _nginx(options: Options) -> Touches:
    return Touches() if options.has("-s -t -T") else Touches(lasts="program")


@_rule("tee truncate dos2unix unix2dos fallocate", "-s --size -r --reference -l --length")
def _writes_operands(options: Options) -> Touches:
    return _each(Touch.WRITE, options.operands)


@_rule("rm rmdir unlink")
def _removes(options: Options) -> Touches:
    with_parents = options.program == "rmdir" and options.has("-p --parents")
    return _each(Touch.REMOVE, options.operands, lasts="path" * with_parents)


@_rule("shred", "-n -s --iterations --size")
def _shreds(options: Options) -> Touches:
    return _each(Touch.SHRED, options.operands)


@_rule("mkdir touch mkfifo", "-m --mode -d --date -r --reference -t")
def _creates(options: Options) -> Touches:
    return _each(Touch.NEW, options.operands)


@_rule("chmod chown chgrp", "--reference")
def _owns(options: Options) -> Touches:
    # In `chmod -x file`, the mode looks like a flag.
    has_mode = not options.has("--reference -r -w -x -s -t -X")
    touch = Touch.OWN_TREE if options.has("-R --recursive") else Touch.OWN
    return _each(touch, options.operands[has_mode:], lasts="path" * (touch is Touch.OWN_TREE and options.has("-H -L")))


_SED_VALUED = "-e --expression -f --file -l --line-length"


@_rule("sed", _SED_VALUED)
def _sed(options: Options) -> Touches:
    words = [word.text for word in options.call.words]
    in_place = next(filter(None, (re.fullmatch(r"(?:-[nrEsuz]*i|--i[a-z-]*=?)(.*)", word) for word in words)), None)
    if in_place is None:
        return Touches(lasts="program" * any(re.search(r"(^|[;/\s\d$])[we]( |$)", word) for word in words))
    # The letters of a suffix are no flags.
    rest = tuple(word for word in options.call.words if word.text != in_place[0])
    plain = Options(replace(options.call, words=rest), _SED_VALUED)
    files = plain.operands[not plain.has("-e -f --expression --file") :]
    return _each(Touch.WRITE, [*files, *(replace(file, text=file.text + in_place[1]) for file in files if in_place[1])])


@_rule("cp mv ln install", "-t --target-directory -S --suffix -m --mode -o --owner -g --group --sparse --no-preserve")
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
    found = _each(taken, () if is_symlink else sources, lasts="path" * options.has("-b --backup -S --suffix"))
    found.paths.append((touch, target, () if whole else sources))
    copies_links = options.has("-a -d -P -r -R --archive --recursive") and not options.has("-L --dereference")
    if program == "cp" and not options.has("--parents --no-preserve -b --backup"):
        found.filling = (Filling.COPIES | Filling.KEEPS_TIMES) if options.has("-a -p --archive") else Filling.COPIES
        found.filling |= Filling.ANYHOW if options.has("--remove-destination") else Filling.FOLLOWS
        found.origins = sources
    found.carries = sources if program == "mv" or (program == "cp" and copies_links) else ()
    return found


# A value that is not known as one would pass for the destination.
@_rule(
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
    sources = _each(Touch.SOURCE, (word for word in options.operands[:-1] if ":" not in word.text)).paths
    elsewhere = options.has("-b --backup --backup-dir --log-file --write-batch --only-write-batch")
    found = Touches(paths=[*sources, *_each(Touch.WRITE, options.operands[-1:]).paths], lasts="path" * elsewhere)
    if len(sources) == len(options.operands) - 1 and not options.has("-R --relative --no-times --no-t -b --backup"):
        found.filling = (
            (Filling.COPIES | Filling.KEEPS_TIMES) if options.has("-a -t --archive --times") else Filling.COPIES
        )
        found.filling |= Filling.DELETES if any(flag.startswith("--del") for flag in options.flags) else Filling.ANYHOW
        found.filling |= Filling.FOLLOWS if options.has("-K --keep-dirlinks") else Filling.ANYHOW
        found.origins = options.operands[:-1]
    return found


def _unpacked(archives: Sequence[Word], folders: Sequence[Word]) -> Touches:
    sources = _each(Touch.ARCHIVE, (each for each in archives if each.text != "-"))
    return Touches(paths=[*sources.paths, *_each(Touch.WRITE, folders or [Word(".")]).paths])


_TAR_LETTERS = "-f -C -T -X -I -b -g -H -K -N"


@_rule("tar", f"{_TAR_LETTERS} --file --directory --exclude --strip-components --transform")
def _tar(options: Options) -> Touches:
    words = options.call.words
    if len(words) > 1 and not words[1].text.startswith("-"):  # In `tar xfC a.tar /srv`, the values follow in turn.
        dashed, rest = [words[0]], list(words[2:])
        for flag in (f"-{letter}" for letter in words[1].text):
            dashed += [Word(flag), *([rest.pop(0)] if flag in _TAR_LETTERS.split() and rest else [])]
        return touches(replace(options.call, words=(*dashed, *rest))) if words[1].text.isalpha() else _anything()
    has_snapshot = any(re.match("-g|--listed", flag) for flag in options.flags)
    if (
        options.has("-P --absolute-names --remove-files --to-command")
        or has_snapshot
        or options.values("--one-top-level")
    ):
        return _anything()
    if options.has("-x --extract --get"):
        found = _unpacked(options.values("-f --file"), options.values("-C --directory"))
        found.filling = Filling.UNTARS | Filling.FOLLOWS
        found.filling |= Filling.ANYHOW if options.has("-m --touch") else Filling.KEEPS_TIMES
        is_renaming = options.has("--strip-components --transform --xform --one-top-level --backup")
        found.origins = () if is_renaming else options.values("-f --file")
        return found
    written = [] if options.has("-t --list") else options.values("-f --file")
    found = _each(Touch.WRITE, (each for each in written if each.text != "-"))
    folder = "".join(f"{each.text}/" for each in options.values("-C --directory")[:1])
    packed = (each if each.text[:1] == "/" else replace(each, text=folder + each.text) for each in options.operands)
    return found if options.has("-t --list") else Touches(paths=[*_each(Touch.SOURCE, packed).paths, *found.paths])


@_rule("unzip", "-d -x")
def _unzip(options: Options) -> Touches:
    found = _unpacked(options.operands[:1], options.values("-d"))
    found.filling = Filling.UNZIPS | Filling.FOLLOWS | (Filling.ANYHOW if options.has("-D") else Filling.KEEPS_TIMES)
    found.origins = () if options.has("-j -L -B") else options.operands[:1]
    return found


@_rule("gzip gunzip xz unxz bzip2 bunzip2 zstd")
def _compresses(options: Options) -> Touches:
    stems = (replace(each, text=re.sub(r"\.(gz|xz|bz2|zst)$", "", each.text)) for each in options.operands)
    names = [replace(stem, text=stem.text + end) for stem in stems for end in ("", ".gz", ".xz", ".bz2", ".zst")]
    found = _each(Touch.WRITE, () if options.has("-c --stdout") else names, lasts="path" * options.has("-S --suffix"))
    keeps = options.has("-k --keep") or options.program == "zstd"
    return replace(found, paths=[*_each(Touch.SOURCE, options.operands if keeps else ()).paths, *found.paths])


@_rule("find")
def _find(options: Options) -> Touches:
    """What it starts is listed by itself."""
    words = options.call.words[1:]
    roots = words[: next((at for at, word in enumerate(words) if re.match("[-!(]", word.text)), len(words))]
    texts = {word.text for word in words}
    lasts = "path" * any(text.startswith(("-fprint", "-fls")) or text in ("-L", "-H", "-follow") for text in texts)
    return _each(Touch.REMOVE, (roots or [Word(".")]) if "-delete" in texts else (), lasts=lasts)


@_rule("dd")
def _dd(options: Options) -> Touches:
    return _each(Touch.WRITE, (each.after(3) for each in options.operands if each.text.startswith("of=")))


_CURL_FILES = "-o --output -D --dump-header -c --cookie-jar"


@_rule("curl", f"{_CURL_FILES} -X --request -H --header -u -m -w -A -d -F -T")
def _curl(options: Options) -> Touches:
    sends = any(re.match("-[XdFTK]$|--(request|data|form|upload|json|config)", flag) for flag in options.flags)
    lasts = "program" if sends else "path" * options.has("-O --remote-name --output-dir")
    return _each(Touch.WRITE, (each for each in options.values(_CURL_FILES) if each.text != "-"), lasts=lasts)


@_rule("wget pg_dump pg_dumpall sort", "-O --output-document -f --file -o --output")
def _has_output(options: Options) -> Touches:
    named = options.values({"wget": "-O --output-document", "sort": "-o --output"}.get(options.program, "-f --file"))
    lasts = "path" * (options.program == "wget" and not named)
    return _each(Touch.WRITE, (each for each in named if each.text != "-"), lasts=lasts)


@_rule("openssl", "-in -out -keyout")
def _openssl(options: Options) -> Touches:
    found = _each(Touch.WRITE, options.values("-out -keyout"), lasts="program" * (options.verb in ("ca", "s_client")))
    found.paths += _each(Touch.SOURCE, options.values("-in") if options.verb == "enc" else ()).paths
    return found


@_rule("ssh-keygen", "-f -t -b -N -C")
def _ssh_keygen(options: Options) -> Touches:
    keys = options.values("-f")
    names = [replace(key, text=key.text + end) for key in keys for end in ("", ".pub")]
    return _each(Touch.WRITE, names, lasts="path" * (not keys))


@_rule("htpasswd", "-C")
def _htpasswd(options: Options) -> Touches:
    return _each(Touch.WRITE, () if options.has("-n") else options.operands[:1])


_OWN_FOLDERS = {
    "a2ensite a2dissite a2enmod a2dismod a2enconf a2disconf": (Touch.LINKS, "/etc/apache2/*-enabled"),
    "update-rc.d": (Touch.LINKS, "/etc/rc?.d"),
    "update-ca-certificates": (Touch.WRITE, "/etc/ssl/certs"),
    "netfilter-persistent": (Touch.WRITE, "/etc/iptables"),
}


@_rule(" ".join(_OWN_FOLDERS))
def _keeps_a_folder(options: Options) -> Touches:
    touch, folder = next(own for names, own in _OWN_FOLDERS.items() if options.program in names.split())
    return replace(_each(touch, [folder]), facets={Facet.FIREWALL} if "netfilter" in options.program else set())


@_rule("systemctl", "-p -o -s -t --signal --type")
def _systemctl(options: Options) -> Touches:
    verb, units = options.verb, {each.text.removesuffix(".service") for each in options.operands[1:] if each.known}
    if options.has("--user -H -M --host --machine --root --runtime") or not all(w.known for w in options.operands):
        return _anything()
    if verb in ("enable", "disable", "reenable", "mask", "unmask", "preset", "set-default"):
        return replace(_each(Touch.LINKS, ["/etc/systemd/system", "/etc/rc?.d"]), units=units)
    known = r"(try-|cond|force-)?(re)?(start|load)|(try-)?reload-or-restart|stop|daemon-re\w+|reset-failed|reboot"
    return Touches() if re.fullmatch(rf"{known}|poweroff|status|is-\w+|show|cat", verb) else _anything()


@_rule("apt-get apt dpkg", "-o -t -c")
def _debian_packages(options: Options) -> Touches:
    if options.verb in ("update", "clean", "autoclean"):
        return Touches()
    installs = options.verb == "install" or (options.program == "dpkg" and options.has("-i --install"))
    lasts = "package_data" if installs and not options.has("--only-upgrade --reinstall") else "upgrade"
    return Touches(facets={Facet.PACKAGES, Facet.SERVICES}, lasts=lasts)


@_rule("dnf yum zypper apk rpm pacman snap brew unattended-upgrade")
def _other_packages(options: Options) -> Touches:
    return Touches(lasts="program")


@_rule("iptables ip6tables iptables-restore ip6tables-restore nft ufw")
def _firewall(options: Options) -> Touches:
    resets = options.program == "ufw" and options.verb in ("reset", "logging", "app")
    return Touches(facets={Facet.FIREWALL}, lasts="program" * resets)


@_rule(
    "useradd adduser usermod userdel deluser groupadd addgroup groupdel delgroup gpasswd passwd chpasswd chsh chage",
    "-d --home --home-dir -s --shell -g --gid -G --groups -u --uid -c --comment --gecos --ingroup -p -e",
)
def _accounts(options: Options) -> Touches:
    program, found = options.program, Touches()
    if program in ("useradd", "adduser") and len(options.operands) == 1:
        name = options.operands[0]
        found = _each(Touch.NEW, options.values("-d --home --home-dir") or [replace(name, text=f"/home/{name.text}")])
    removes_files = program in ("userdel", "deluser") and options.has("-r --remove --remove-home --remove-all-files")
    if removes_files:
        found = _each(Touch.REMOVE, (replace(name, text=f"~{name.text}") for name in options.operands[:1]))
    renames = program == "usermod" and options.has("-l --login -u --uid -m --move-home")
    return replace(found, facets={Facet.ACCOUNTS}, lasts="program" * (removes_files or renames))


@_rule("crontab", "-u")
def _crontab(options: Options) -> Touches:
    sudo = [Options(replace(options.call, words=each), "-u") for each in options.call.via if each[0].name == "sudo"]
    users = options.values("-u") or (sudo[-1].values("-u") or [Word("root")] if sudo else [Word("")])
    return Touches(dials=[("crontab", users[0].text)]) if users[0].known else Touches(lasts="program")


@_rule("sysctl")
def _sysctl(options: Options) -> Touches:
    names = [each.text.partition("=")[0] for each in options.operands]
    plain = not options.has("-p --load --system") and all(re.fullmatch(r"[\w./-]+", name) for name in names)
    return Touches(dials=[("sysctl", name) for name in names]) if plain else Touches(lasts="program")
