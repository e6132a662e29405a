"""Programs whose read-only use takes more than a list of flags to tell."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from surefoot.policy.shell.awk_and_sed import awk_only_prints, sed_only_prints
from surefoot.policy.shell.findings import Findings, Opened
from surefoot.policy.shell.sql import Dialect, prove_query
from surefoot.policy.shell.synopsis import Arguments, Synopsis, is_listed, match_listed
from surefoot.policy.shell.words import ANY_WORD, UNKNOWN, Unproven, Word

_LOOPBACK = r"(?:localhost|127(?:\.(?:0|[1-9]\d?|1\d\d|2[0-4]\d|25[0-5])){3}|\[::1\]|0\.0\.0\.0)"
_SEARCH = Synopsis.of(
    "-EFGPiyvwxcLloqsbHhnTZzaIrRUuV# -efmABCdD= --regexp= --file= --include= --exclude= --exclude-dir="
    " --color --colour --recursive --ignore-case --line-number --count --quiet --no-messages --max-count="
)
_VERSIONED = re.compile(r"^(python|pip|php-fpm|php|ruby|perl|gcc)-?[\d.]+$")
_PSQL_LISTING = re.compile(r"\\(l|d[tuinv]?|conninfo)\+?( [\w.]+)?")
_TAR_LETTERS = re.compile(r"[tvzjJ]*f?[tvzjJ]*")


def prove(program: str, words: Sequence[Word], found: Findings) -> None:
    """Raises `Unproven` unless this call is a read, and notes the files that it opens."""
    if program in _BUILT_IN:
        _BUILT_IN[program](program, words)
        return
    if not is_listed(program):
        program = _VERSIONED.sub(r"\1", program)
    if not is_listed(program):
        raise Unproven("shell.unknown_program", program=program)
    if [word.text for word in words] in (["--help"], ["--version"]):
        return
    if program == "tar" and words and words[0].text and _TAR_LETTERS.fullmatch(words[0].text):
        words = [Word("-" + "".join(sorted(words[0].text, key="f".__eq__))), *words[1:]]
    if program in ("python", "python3") and [word.text for word in words[:3]] == ["-I", "-m", "pip"]:
        program, words = "pip", words[3:]  # Without -I, a pip.py in the current folder would run.
    name, synopsis, arguments = match_listed(program, words)
    if found.fed and "unfed" in synopsis.traits:
        raise Unproven("shell.input", program=name)
    if name in _FURTHER:
        _FURTHER[name](name, arguments, found)
    elif "names" not in synopsis.traits:
        open_all([*arguments.operands, *(value for _, value in arguments.flags if value)], found)


def reads_but_for_flags(words: Sequence[Word]) -> bool:
    """Whether it is a read unless a word known only at run time turns out to be a flag."""
    operand = Word(f"_{UNKNOWN}", many=True)
    try:
        prove(words[0].name, [operand if not word.known else word for word in words[1:]], Findings(budget=0))
    except Unproven:
        return False
    return True


def open_all(words: Sequence[Word], found: Findings, *, recursive: bool = False) -> None:
    for word in words:
        if flag := re.match(r"--[\w-]*+=?|-\w|if=|@", word.text):
            word = word.after(flag.end())
        if word.text:
            found.opens(word, recursive=recursive)


def _test(program: str, words: Sequence[Word]) -> None:
    # `-v 'a[$(command)]'` runs the command.
    for word, following in pairwise([*words, Word("")]):
        may_be_v = word.text == "-v" or (word.may_be_flag and not word.known)
        if (word.many and word.may_be_flag) or (may_be_v and re.search("[\0[]", following.text + "[" * following.glob)):
            raise Unproven("shell.unknown_value", program=program, text=word.shown)


def _conditional(program: str, words: Sequence[Word]) -> None:
    if not words or words[-1].source != "]]" or words[0].source == "]]":
        raise Unproven("shell.form", program=program)
    for before, word, after in zip([Word(""), *words], words, words[1:], strict=False):
        if word.text in ("-eq", "-ne", "-lt", "-le", "-gt", "-ge") and not (before.is_number and after.is_number):
            raise Unproven("shell.construct", text=f"[[ {before.shown} {word.text} {after.shown} ]]")
        # dash has no `[[`, and can run what follows `&&` or `||` as a command.
        runs = word.source in ("||", "&&") and not re.fullmatch(r"-[a-z]|!", after.source)
        runs |= before.source in ("||", "&&") and word.source == "!" and not re.fullmatch("-[a-z]", after.source)
        if runs or word.text in ("-v", "-R") or word.source == "]]":
            raise Unproven("shell.argument", program=program, argument=word.shown)


def _printf(program: str, words: Sequence[Word]) -> None:
    # `-v name` and `%n` assign to a variable.
    template, *_ = [*(words[1:] if words and words[0].text == "--" else words), Word("")]
    if (
        not template.known
        or (words[:1] and words[0].text.startswith("-v"))
        or re.search(r"%[^a-zA-Z%]*+[hjlLtz]*+n", template.text.replace("%%", ""))
    ):
        raise Unproven("shell.argument", program=program, argument=template.shown)


def _set(program: str, words: Sequence[Word]) -> None:
    text = "".join(f"{word.text} " for word in words)
    if not re.fullmatch(r"([-+][euxv]+ |[-+][euxv]*o (pipefail|errexit|nounset|xtrace) )*", text):
        raise Unproven("shell.argument", program=program, argument=text.strip())


def _script_operand(arguments: Arguments, *flags: str) -> tuple[list[Word], list[Word]]:
    """The scripts or patterns, which are the first operand unless a flag gives them, and the files."""
    if arguments.has(*flags):
        return arguments.values(*flags), arguments.operands
    return arguments.operands[:1], arguments.operands[1:]


def _script(name: str, arguments: Arguments, found: Findings) -> None:
    scripts, files = _script_operand(arguments, "-e", "--expression")
    open_all(files, found)
    only_prints = sed_only_prints if name == "sed" else awk_only_prints
    if not all(script.known and only_prints(script.text) for script in scripts):
        raise Unproven("shell.script", program=name)
    for file in files:
        # A late flag is a flag to GNU and a file to BSD. gawk connects to what /inet names.
        connects = file.text.startswith("/inet") or (UNKNOWN in file.text and "/inet".startswith(file.prefix))
        if file.may_be_flag or (connects and name != "sed"):
            raise Unproven("shell.argument", program=name, argument=file.shown)


def _filter(name: str, arguments: Arguments, found: Findings) -> None:
    """jq: a word such as `.key` is its filter, and no file."""
    open_all([word for word in arguments.operands if not re.fullmatch(r"\.(?!env$)[^/]*", word.text)], found)


def _search(name: str, arguments: Arguments, found: Findings) -> None:
    if name != "rg":
        try:
            arguments = _SEARCH.match(name, arguments.operands)
        except Unproven:  # Any use of grep is a read, but now any word may be a file.
            recursive = any(re.match(r"-\w*[rRd]|--(rec|der|dir)", word.text) for word in arguments.operands)
            plain = [word for word in arguments.operands if not word.text.startswith("-")]
            open_all(arguments.operands + [Word(".")] * (recursive and len(plain) < 2), found, recursive=recursive)
            return
    _, files = _script_operand(arguments, "-e", "--regexp", "-f", "--file", "--files")
    recursive = name in ("rg", "rgrep") or arguments.has("-r", "-R", "--recursive", "-d")
    names = tuple(word.text.replace(UNKNOWN, "*") for word in arguments.values("--include"))
    for file in files or [Word(".")] * recursive:
        found.opens(file, recursive=recursive, names=names)
    open_all(arguments.values("-f", "--file"), found)


def _diff(name: str, arguments: Arguments, found: Findings) -> None:
    recursive = any(re.match(r"-\w*r|--rec|--no-index", word.text) for word in arguments.operands)
    open_all(arguments.operands, found, recursive=recursive)


def _fetch(name: str, arguments: Arguments, found: Findings) -> None:
    if arguments.has("--version", "-V") and not arguments.operands:
        return
    schemes = {"80": "http", "443": "https"}
    origins = [f"(?:https?://)?{_LOOPBACK}(?::[0-9\1]+)?"]
    for value in arguments.values("--resolve"):
        if not (pin := re.fullmatch(rf"([\w.-]+):(\d+):{_LOOPBACK}", value.text)):
            raise Unproven("shell.not_loopback", program=name, url=value.text)
        origins += [
            f"https?://{re.escape(pin[1])}:{pin[2]}",
            f"{schemes.get(pin[2], '(?!)')}://{re.escape(pin[1])}",
        ]
    allowed = re.compile("(?:" + "|".join(origins) + r")(?:[/?#]|\Z)")
    for url in (*arguments.operands, *arguments.values("--url")):
        if url.wild or not allowed.match(url.text) or (url.glob and "/" not in url.prefix):
            raise Unproven("shell.not_loopback", program=name, url=url.shown)
    sent = (*arguments.operands, *(value for _, value in arguments.flags if value))
    computed = next((word for word in sent if UNKNOWN in word.text), None)
    if computed and (name == "wget" or arguments.has("-L", "--location")):  # A redirect could take it elsewhere.
        raise Unproven("shell.unknown_value", program=name, text=computed.shown)
    if name == "wget" and not arguments.has("-O", "--output-document", "--spider"):
        raise Unproven("shell.form", program=name)


def _getent(name: str, arguments: Arguments, found: Findings) -> None:
    found.opened.append(Opened(name.replace("getent ", "/etc/")))


def _kubectl_get(name: str, arguments: Arguments, found: Findings) -> None:
    shown = [word.text.lstrip("=") for word in arguments.values("-o", "--output", "--template", "--raw")]
    asked = (*arguments.operands, *arguments.values("--raw"))
    if set(shown) - {"name", "wide"} and any(re.search(r"(?i)(^|[,/])secrets?($|[,/.?])", w.text) for w in asked):
        found.opened.append(Opened("kubectl get secret", secret=True))


def _git_show(name: str, arguments: Arguments, found: Findings) -> None:
    open_all([word.after(word.text.find(":") + 1) for word in arguments.operands], found)


def _service(name: str, arguments: Arguments, found: Findings) -> None:
    if not arguments.has("--status-all") and [word.text for word in arguments.operands[1:]] != ["status"]:
        raise Unproven("shell.form", program=name)


def _database_client(name: str, arguments: Arguments, found: Findings) -> None:
    statements = arguments.values("-c", "--command", "-e", "--execute")
    if not (statements or arguments.has("-l", "--list", "-V")):
        raise Unproven("shell.form", program=name)
    for statement in statements:
        if name != "psql":  # The client joins several -e into one text.
            prove_query(statement if len(statements) == 1 else ANY_WORD, Dialect.MYSQL, found)
        elif not (statement.known and _PSQL_LISTING.fullmatch(statement.text)):
            prove_query(statement, Dialect.POSTGRES, found)


def _sqlite(name: str, arguments: Arguments, found: Findings) -> None:
    if arguments.has("-version"):
        return
    # Otherwise it creates a missing database, and runs ~/.sqliterc.
    guarded = arguments.has("-readonly", "--readonly") and arguments.has("-init", "--init")
    if not guarded or len(arguments.operands) != 2:
        raise Unproven("shell.sqlite")
    database, statement = arguments.operands
    # A URI carries options of its own.
    if database.text.startswith("file:") or (not database.known and "file:".startswith(database.prefix)):
        raise Unproven("shell.argument", program=name, argument=database.shown)
    found.opens(database)
    prove_query(statement, Dialect.SQLITE, found)


def _cd(name: str, arguments: Arguments, found: Findings) -> None:
    found.folders.append(arguments.operands[-1].pattern if arguments.operands else "~")


_BUILT_IN: dict[str, Callable[[str, Sequence[Word]], None]] = {
    "test": _test,
    "[": _test,
    "[[": _conditional,
    "printf": _printf,
    "set": _set,
}
_FURTHER: dict[str, Callable[[str, Arguments, Findings], None]] = {
    **dict.fromkeys(("awk", "gawk", "mawk", "nawk", "sed"), _script),
    **dict.fromkeys(("grep", "egrep", "fgrep", "rgrep", "rg"), _search),
    **dict.fromkeys(("curl", "wget"), _fetch),
    **dict.fromkeys(("kubectl get", "oc get"), _kubectl_get),
    **dict.fromkeys(("cd", "pushd"), _cd),
    **dict.fromkeys(("service", "rc-service"), _service),
    **dict.fromkeys(("git show", "git cat-file"), _git_show),
    **dict.fromkeys(("psql", "mysql", "mariadb"), _database_client),
    "sqlite3": _sqlite,
    "jq": _filter,
    "diff": _diff,
    **dict.fromkeys(("getent shadow", "getent gshadow"), _getent),
}
