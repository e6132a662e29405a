"""Whether an awk or sed script only prints. Where implementations read a script differently, it does not."""

import re

_BRACKET = r"\[\^?+\]?+(?:\[:[a-z]++:\]|\[(?![:.=])|\\[^\]\[\n]|[^\]\[\\\n])*+\]"


def _sed_regex(delimiter: str) -> str:
    return rf"(?:\\.|{_BRACKET}|(?!{delimiter})[^\\\[\n])*+{delimiter}"


_PATTERN = rf"/{_sed_regex('/')}|\\\|{_sed_regex('[|]')}|\\%{_sed_regex('%')}"
_ADDRESS = rf"(?:\d++(?:~\d++)?|\$|[+~]\d++|(?:{_PATTERN})[IM]*+)"
_END = r"[ \t]*+(?=[;\n}]|\Z)"
_SED_COMMAND = (  # Slow to compile, so that waits for the first script.
    rf"[\s;]*+(?:{_ADDRESS}(?:[ \t]*+,[ \t]*+{_ADDRESS})?)?[ \t!]*+(?:\{{|\}}|[aic#][^\n]*+|\Z"
    rf"|(?:[pPdDnNgGhHxz=F]|[qQl][ \t]*+\d*+|[:btT][ \t]*+\w*+"
    rf"|s(?P<s>[/|#,:@!%_~+=;]){_sed_regex('(?P=s)')}(?:\\.|(?!(?P=s))[^\\\n])*+(?P=s)[gpiImM\d]*+"
    rf"|y/(?:\\.|[^/\\\n\[])*+/(?:\\.|[^/\\\n\[])*+/){_END})"
)

_AWK_TOKEN = re.compile(
    r"(?:[ \t]|#[^\n]*+|\\\n)*+"
    r'(>>? *+"/dev/std(?:err|out)"(?= *+[;}\n])|"(?:[^"\\\n]|\\.)*+"'
    r'|[A-Za-z_]\w*+|[\d.]++|\|\||\+\+|--|[^"\\]|\Z)',
    re.ASCII,
)
# A slash in brackets ends the regex in some awks and not in others.
_AWK_REGEX = re.compile(r"(?:\\.|\[\^?+\]?+(?:\[:[a-z]++:\]|\\[^/\n]|[^\]\\/\n])*+\]|[^\\/\[\n])*+/")
_AWK_FORBIDDEN = re.compile(r"\||@|.*system|.*ARGV|SYMTAB|extension")
_AWK_BEFORE_VALUE = frozenset({"print", "printf", "return", "else", "do", "in", "case", "exit"})
_AWK_BEFORE_EITHER = frozenset({"++", "--", "length", "getline", "header", "$"})


def sed_only_prints(script: str) -> bool:
    at = 0
    while at < len(script):
        command = re.compile(_SED_COMMAND).match(script, at)
        if not command:
            return False
        at = command.end()
    return True


def awk_only_prints(script: str) -> bool:
    if "getline" in script and "<" in script:  # gawk connects to what /inet names.
        return False
    at, previous = 0, "\n"
    opened: list[str] = []  # For each open parenthesis, the token before it.
    printing: int | None = None  # How many were open when the current print began.
    while at < len(script):
        match = _AWK_TOKEN.match(script, at)
        if not match or (_AWK_FORBIDDEN.fullmatch(token := match[1]) and not token.startswith('"')):
            return False
        at = match.end()
        after_value = previous not in _AWK_BEFORE_VALUE and (previous[:1].isalnum() or previous[:1] in '_.")]')
        if token == "/" and previous in _AWK_BEFORE_EITHER:
            return False
        if token == "/" and not after_value:
            if not (regex := _AWK_REGEX.match(script, at)):
                return False
            at, token = regex.end(), '""'
        elif token in ("print", "printf"):
            printing = len(opened)
        elif token == "(":
            opened.append(previous)
        elif token == ")":
            if not opened:
                return False
            token = "header" if opened.pop() in ("if", "while", "for", "switch") else token
        elif token == ">" and printing is not None and len(opened) <= printing:
            return False
        elif token in (";", "}") or (token == "\n" and after_value):
            printing = None
        elif token[:1].isdigit() and script[at : at + 1].isalpha() and not re.match(r"e\d+\b", script[at : at + 8]):
            return False  # Awks differ on where such a number ends.
        previous = token
    return True
