"""What a statement looks like it does, going by its words as written. This proves nothing."""

import re

from surefoot.policy.shell import syntax
from surefoot.policy.shell.forms import FORMS
from surefoot.policy.shell.syntax import Statement

_WRAPPERS = ("sudo", "doas", "env", "timeout", "nice", "ionice", "stdbuf", "busybox", "command")
_FOLDER = re.compile(r"\A[^\s(]*/")
_SHELL = r"(?:\S*/)?(?:ba|da|a|z|k)?sh(?: -\S+| pipefail)*"
_SCRIPT_RUNNERS = (
    rf"eval|ssh|su|runuser|watch|trap|at|(?:.* )?{_SHELL} -\w*c|(?:(?:docker|podman|kubectl) .* )?{_SHELL}\Z"
)
_SUDO_SHELL = re.compile(r"sudo(?: -[ug] \S+| -\S+)* -(?:[A-Za-z]*[is][ug]?|-login|-shell)(?: |\Z)")
# Programs that ask a question, and the exit codes with which they say no.
_QUESTIONS = {
    r"test|\[\[?|\(\(.*|[ezf]?grep|rg|diff|cmp|ls|stat|which|type|hash|command -[vV]|id|ps|pgrep|pidof|lsof|fuser"
    r"|findmnt|journalctl|dpkg-query|dpkg (-[lLsS]|--list|--status)|rpm -[qV]\w*|apk info|crontab( -u \S+)? -l": (1,),
    r"systemctl( -\S+)* (is-\w+|status|list-unit-files)": (1, 3, 4),
    r"getent": (2,),
    r"mountpoint": (1, 32),
    r"xargs( -\S+)* [ef]?grep": (123,),
}


def called(statement: Statement) -> str:
    """The words of a simple command from the program's name on, leaving out wrappers such as sudo."""
    return _FOLDER.sub("", " ".join(_texts(statement)[wrapper_count(statement) :]))


def wrapper_count(statement: Statement) -> int:
    """How many words `called` leaves out."""
    texts, count = _texts(statement), 0
    while texts and (name := texts[count].rpartition("/")[2]) in _WRAPPERS:
        own = FORMS[name].own(texts[count + 1 :])
        if count + len(own) + 1 == len(texts) or (name == "command" and {"-v", "-V"} & set(own)):
            break
        count += len(own) + 1
    return count


def _texts(statement: Statement) -> list[str]:
    words = statement.words if isinstance(statement, syntax.Simple) else []
    return [word.literal or word.source for word in words]


def calls(statement: Statement, pattern: str) -> bool:
    return re.match(rf"(?:{pattern})(?: |\Z)", called(statement), re.DOTALL) is not None


def runs_a_script(statement: Statement) -> bool:
    """Whether it hands its arguments or its input to a shell."""
    words = " ".join(word.source for word in statement.words) if isinstance(statement, syntax.Simple) else ""
    return bool(_SUDO_SHELL.match(words)) or calls(statement, _SCRIPT_RUNNERS)


def codes_for_no(statement: Statement) -> tuple[int, ...]:
    """Empty unless it asks a question."""
    return next((codes for pattern, codes in _QUESTIONS.items() if calls(statement, pattern)), ())


def may_leave_early(reader: Statement) -> bool:
    return calls(reader, r"head|read|cmp|[ezf]?grep(?: .*)? -(?:\w*[qml]\w*|-quiet)|sed .*q.*|[gm]?awk .*exit.*")
