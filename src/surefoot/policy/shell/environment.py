"""Which variables a read may set."""

import re

from surefoot.policy.shell.words import ANY_WORD, Unproven, Word

KUBECONFIG = r"(/etc/(kubernetes|rancher/\w+)|(~|/root|/home/[\w-]+)/\.kube)/\w[\w.-]*"

# For programs: the name, and what its value may be.
_EXPORTABLE = {
    r"LANG|LANGUAGE|LC_[A-Z]+": r"|C|POSIX|en_[A-Z]{2}|(C|[a-z]{2}_[A-Z]{2})\.(?i:utf-?8)",  # Plain zh_TW is Big5.
    r"TZ": r"[\w/+:-]*",
    r"COLUMNS|LINES|TERM|NO_COLOR|CLICOLOR|SYSTEMD_COLORS|S_COLORS": r"[\w.-]*",
    r"S_TIME_FORMAT|TIME_STYLE|BLOCK_?SIZE": r"[\w+%:. -]*",
    r"DEBIAN_FRONTEND|GIT_OPTIONAL_LOCKS|GIT_TERMINAL_PROMPT|ETCDCTL_API": r"\w*",
    r"(SYSTEMD_|GIT_|MAN|AWS_)?PAGER": r"(cat)?",
    r"XDG_RUNTIME_DIR": "/run/user/[0-9\1]+",
    r"KUBECONFIG": KUBECONFIG,
    r"PGPASSWORD|MYSQL_PWD|REDISCLI_AUTH": r"(?s).*",
    r"PG(USER|DATABASE|PORT|CONNECT_TIMEOUT)": r"[\w.-]*",
    r"PATH": r"((/usr(/local)?)?/s?bin(:(?!$)|$))+",
}
# A variable that is only assigned stays in the shell, unless the shell uses it or it was exported already.
_INFLUENTIAL = re.compile(
    r"IFS|ENV|HOME|SHELL|(OLD)?PWD|PS[0-4]|OPT(IND|ARG|ERR)|S?RANDOM|SECONDS|LINENO|E?UID|PPID|GROUPS|TMOUT"
    r"|REPLY|PIPESTATUS|FUNC(NAME|NEST)|SHLVL|DIRSTACK|MAILCHECK|(GLOB|EXEC)IGNORE|GLOBSORT|POSIXLY_CORRECT|TMPDIR"
    r"|EDITOR|VISUAL|BROWSER|TAPE|GZIP|BZIP2?|GREP|E?GREP_\w+|UNZIP(OPT)?|ZIPINFO(OPT)?|RUBYLIB|GOFLAGS|LANG"
    r"|(CD|MAN|LOC|NLS|AWK|AWKLIB|CLASS|GCONV_)?PATH|\w*(PAGER|OPTS|_OPTIONS|_OPT|ASKPASS|_HOME)|(?i:\w+_proxy)"
    r"|KUBECONFIG|(WGET|INPUT)RC|SSLKEYLOGFILE|CONTAINER_(HOST|CONNECTION)|DOCKER_(HOST|CONFIG|CONTEXT)|(?i:npm_config_\w+)"
    r"|(BASH|HIST|LESS|PYTHON|PERL|EPOCH|KUBECTL_|COMP_|PSQL)\w*"
    r"|PG(HOST(ADDR)?|OPTIONS|SERVICE(FILE)?|SYSCONFDIR|CLUSTER)|MYSQL_(HOST|GROUP_SUFFIX)"
    r"|(LC|LD|DYLD|GIT|SSH|SUDO|XDG|SYSTEMD|OPENSSL|CURL|APT|DPKG|RPM|PIP|HELM|RIPGREP|XZ|MALLOC|GLIBC|DBUS|LVM)_\w+"
)
_ALSO_RESERVED = re.compile(r"_|sf_\w+|SUREFOOT_\w+|PROMPT_COMMAND|RUBYOPT|NODE_PATH|MAKEFLAGS|RSYNC_RSH")


def is_reserved(name: str) -> bool:
    """Whether the shell, the loader, a common program or Surefoot itself acts on a variable of this name."""
    try:
        require_harmless(name, ANY_WORD, exported=False)
    except Unproven:
        return True
    return _ALSO_RESERVED.fullmatch(name) is not None


def require_harmless(name: str, value: Word, *, exported: bool) -> None:
    if not (exported or _INFLUENTIAL.fullmatch(name)) and name.isascii() and name.isidentifier():
        return
    for names, values in _EXPORTABLE.items():
        if re.fullmatch(names, name) and not value.glob and re.fullmatch(values, value.text):
            return
    raise Unproven("shell.variable", name=name)
