"""Builds the text that a host's shell reads. The logic itself is in `scripts/`."""

import re
from collections.abc import Sequence
from datetime import date
from functools import cache
from shlex import quote

from surefoot.core.text import digest
from surefoot.hosts.base import HostError, ShellCommand
from surefoot.hosts.checks import as_check, check_parts
from surefoot.hosts.rewriting import as_command, code_lines

UNATTENDED = {
    "PAGER": "cat",
    "GIT_PAGER": "cat",
    "MANPAGER": "cat",
    "SYSTEMD_PAGER": "cat",
    "TERM": "dumb",
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_OPTIONAL_LOCKS": "0",  # Or `git status` rewrites the index.
    "DEBIAN_FRONTEND": "noninteractive",
}
START = "exec sh -c 'exec sh 3<&0'"
"""Starts a shell from any login shell. bash before 5.0 breaks if it copies the stdin that it reads its script from."""
PRINTF_CHUNK = 16384

SECRET_NAMES = "SUREFOOT_SECRETS"
"""Tells the sudo wrapper which variables must stay out of sudo's log."""
PASSED_NAMES = "SUREFOOT_PASSED"
"""Tells it which a script behind sudo reads."""

# sudo-rs and secrets need our wrapper, which a full path would miss.
SUDO_BY_PATH = (
    """[ -z "${BASH-}" ] || shopt -qo posix || eval '/usr/bin/sudo() { sudo "$@"; }; /bin/sudo() { sudo "$@"; }'"""
)
NEEDS_WRAPPER = (
    "case $(command -v sudo) in '' | */surefoot-bin.*) ;; *) "
    "echo 'sudo: not run: no private folder allows the helper that hands it secrets and variables' >&2; exit 126;; esac"
)
# Options that would keep sudo from using askpass are dropped.
_FOR_ASKPASS = "while :; do case ${1-} in -n|-S|--non-interactive|--stdin) shift;; *) break;; esac; done"
# The wrapper's own arguments would show in `ps`, and its environment does not.
HIDING_SUDO = (
    f'sf_wrapped=$(command -v sudo) && sudo() ( [ ! -p "${{SUDO_PROMPT-}}" ] || {_FOR_ASKPASS}; sf_n=0; '
    'for sf_word; do sf_n=$((sf_n + 1)); export "SUREFOOT_WORD$sf_n=$sf_word"; done; '
    'export SUREFOOT_WORDS=$sf_n; exec "$sf_wrapped" )'
)
SUDO_FUNCTION = f'sudo() {{ {_FOR_ASKPASS}; command sudo "$@"; }}; {SUDO_BY_PATH}'
NEEDS_SUDO_FUNCTION = re.compile(r"/bin/sudo\b|\bsudo\s+(-n|-S|--non-interactive|--stdin)\b")
PRINTF_ESCAPES = [
    chr(byte) if 32 <= byte < 127 and chr(byte) not in "'%\\-" else f"\\{byte:03o}" for byte in range(256)
]


def encode(text: str) -> bytes:
    if "\0" in text:
        raise HostError("host.nul_character")
    try:
        return text.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise HostError("host.invalid_text") from None


@cache
def load(*names: str) -> str:
    return "\n".join(line for name in names for line in code_lines(name))


@cache
def prelude() -> bytes:
    """What a new shell reads first. The shell itself works on bytes, whatever the locale of its commands."""
    wrapper = load("sudo_secrets", "sudo_wrapper")
    return encode(
        "exec 2>/dev/null 5>&1; set +aefu\n"
        "unset CDPATH IFS TMOUT sf_password sf_script sf_uid sf_held sf_hashed sf_behind\n"
        "sf_lc_all=${LC_ALL-}; LC_ALL=C\n"
        f"sf_start=$PWD sf_library={quote(load('common', 'processes', 'locks', 'files'))}\n"
        f"sf_wrapper={quote(wrapper)} sf_helpers_name=surefoot-bin.{key_word(wrapper)}\n"
        f'eval "$sf_library"\n{load("claims", "sudo", "commands")}\n'
    )


def key_word(key: str) -> str:
    return digest(key.encode(errors="surrogatepass"))[:16]


def path_word(path: str) -> str:
    """`path` as one shell word, in which only a leading `~` or `~user` is expanded."""
    home = re.match(r"~([A-Za-z_][\w.-]*)?(/|\Z)", path, re.ASCII)
    if not home:
        return quote(path)
    rest = path[home.end() :]
    return home[0] + (rest and quote(rest))


def request(
    body: str,
    *,
    mark: str,
    cwd: str | None,
    claims: Sequence[str],
    password: str | None = None,
    change: bool = False,
    locate: bool = False,
    sequel: str = "",
) -> str:
    """The braces make the shell read all of it before running any, so half a request does nothing.

    The `sequel` is the body of a read. It is a request of its own, which starts if `body` succeeds.
    """
    folder = path_word("./-" if cwd == "-" else cwd or ".")
    enter = 'cd "$sf_start"' if cwd is None else f'{{ cd "$sf_start"; cd -P -- {folder}; }}'
    if claims:
        body = f"if keep_claims; then {body}\nfi" if change else f"keep_claims >/dev/null; {body}"
    follows = sequel and f"sequel() {request(sequel, mark=mark, cwd=cwd, claims=claims)}"
    return (
        f"{{ {follows}sf_mark={mark} sf_password={quote(password or '')} sf_claims={quote(' '.join(claims))}"
        f" sf_cwd_given={'1' * (cwd is not None)} sf_follows={'1' * bool(sequel)}\n"
        f"say ready; if {enter}; then {'locate; ' * locate}{body}\nelse say refused cwd_missing; fi; }}\n"
    )


def call(body: str) -> str:
    """A short operation, which may `fail` without ending the shell."""
    return f"({body}\n) </dev/null 3<&- 5>&-; conclude $? exit $?"


def file_call(body: str, path: str, *, sudo: bool) -> str:
    """`body` gets the path as `$1`, with `~` still meaning the login's home under sudo."""
    # sudo may print warnings around what the body prints.
    body = f"say begin; {body} && say end"
    return f"{'as_root' if sudo else 'as_login'} {quote(body)} {path_word(path)}"


def content_function(content: bytes) -> str:
    """Defines `content`, which prints any bytes using only the shell itself."""
    chunks = (content[at : at + PRINTF_CHUNK] for at in range(0, len(content), PRINTF_CHUNK))
    lines = "".join(f"printf '{chunk.decode('latin-1').translate(PRINTF_ESCAPES)}'\n" for chunk in chunks)
    return f"content() {{ :\n{lines}}}"


def job_word(job: str) -> str:
    """The name of the job's record."""
    return job if re.fullmatch(r"[A-Za-z0-9_-]{1,200}", job) else digest(job.encode(errors="replace"))


def chain(texts: Sequence[str], separator: str) -> str:
    """One command that runs each text as a check, up to the first that does not hold.

    Quoting keeps one text from changing how another is read. `separator` is printed after each that holds.
    """
    check = f"sf_status=$?; if [ $sf_status != 0 ]; then exit $sf_status; fi; printf %s {quote(separator)}"
    lines, defined = [], ""
    for definitions, call in map(check_parts, texts):
        lines.append(f"{definitions * (definitions != defined)}eval {quote(call)}; {check}\n")
        defined = definitions
    return "".join(lines)


def run(command: ShellCommand, afterwards: str = "", imaging: str = "") -> str:
    """`afterwards` runs once all output is sent, with the exit code as `$status`. `imaging` sets variables."""
    for name in command.env:
        if not re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII):
            raise HostError("host.invalid_variable_name", name=name)
    text = command.text
    if not command.chained:
        text = as_check(text) if command.check else as_command(text, strict=command.strict)
    # `command` keeps a shell that lacks the option alive.
    setup = ['echo "pid $$"', "exec </dev/null", "command set -o pipefail 2>/dev/null"]
    setup.append("export " + " ".join(f"{k}={quote(v)}" for k, v in {**UNATTENDED, **command.env}.items()))
    secret = SECRET_NAMES in command.env
    if (secret or PASSED_NAMES in command.env) and command.sudo:
        setup += [NEEDS_WRAPPER, HIDING_SUDO, SUDO_BY_PATH]
    elif command.may_sudo and NEEDS_SUDO_FUNCTION.search(text):
        setup.append(f'[ ! -p "${{SUDO_PROMPT-}}" ] || {{ {SUDO_FUNCTION}; }}')
    if command.strict:
        setup.append("set -e")
    # On one line, so that the shell's messages count lines as the author of the text does.
    script = f"{{ {'; '.join(setup)}; eval {quote(text)}; exit; }}\n"
    job = "" if command.job is None else f"{job_word(command.job)} sf_twin={key_word(command.text)}"
    unicode = not script.isascii() or "$'" in command.text
    flags = f"sf_job={job} sf_sudo={'1' * command.sudo} sf_unicode={'1' * unicode} sf_day={date.today()}"
    flags += f" sf_secret={'1' * secret} sf_may_sudo={'1' * command.may_sudo}"
    flags += f" sf_after={quote(afterwards)} {imaging or 'sf_before= sf_seal='}"
    return f"sf_script={quote(script)} {flags}; run_command"
