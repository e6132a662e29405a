"""Secrets that only their name gives away: settings, variables and flags called `password` and the like."""

import re
import string
from collections.abc import Callable, Iterator

from surefoot.policy.secrets.shapes import Span, compiled

_HINTS = ("pass", "pwd", "secret", "token", "key", "psk", "credential", "masterauth", "rootpw", "bindpw")
_NAME = (
    r"(?i:pass(?:word|wd|phrase)|(?<![a-z])pass|(?:require|db|store|key|auth)pass|pwd|secret|token|psk"
    r"|credentials?|masterauth|rootpw|bindpw|secret[_-]?(?:key[_-]base|id)|key-data|(?:api|access|secret"
    r"|private|account|app|auth|client|encryption|signing|master|license|preshared|shared)[_.-]?key)"
    r"(?i:[_-]?(?:hash|b64|base64|prod|v?\d{1,2}))?(?![A-Za-z0-9_-])"
)
_NAME_LETTERS = string.ascii_letters + string.digits + "_.-"
_OTHER_NAME = r"(?:OLD)?PWD|NOPASSWD|kpasswd|(?i:.*(?:proxy|cgi|grpc|memcached)_pass|.*(?:page|next)_?token)"
NEXT_LINE_HINT = r'name"?: |: [|>]'
_DIRECTIVES = ("requirepass", "masterauth", "rootpw", "bindpw", "auth_pass", "password")

_SEPARATOR = r"""(?:\\?["'])?\]?[ \t]{0,40}(?:=>|:=|=(?!=)|:(?!:))[ \t]{0,40}|[ \t]{1,40}"""
_QUOTED = r"""\\"([^"\\\r\n]*+)|"((?:[^"\\\r\n]|\\[^\r\n])*+)|'((?:[^'\r\n]|'')*+)"""
# Only indentation, a comment mark, or a prefix from grep, diff or cat -n.
_LINE_START = r"(?:\S*[:-]|\s*\d+\t)?[\s#;+<>-]*+"
_LINE_END = r"[ \t;]{0,80}(?:\r?\n|\r?\Z|[ \t]#)"
_NO_SECRET = (
    r"(?i)(?:|yes|no|true|false|on|off|none|null|nil|~|x|\d{1,3}|\*+|\(\w+\)?|<.*>|[|>][-+]?|[{\[\]}\"',]+"
    r"|required|optional|requisite|sufficient|include|prompt|ask|always|never|(?:en|dis)abled|all|files|compat"
    r"|md5|scram-sha-256|not|invalid|expired|missing|incorrect|unknown|\$[{(].*|\{\{.*|%\(\w+\)s|%s|!vault"
    r"|(?-i:\$[A-Z_][A-Z0-9_]*|\$[a-z_]+(?:/.*)?)|(?:os\.(?:environ|getenv)|process\.env|ENV\[).*|https?://[^@?]*"
    r"|(?:~|\.\.?|(?:file:)?/(?:etc|run|var|srv|opt|home|root|usr|tmp|mnt|data|app|dev|secrets?))/[\w./@-]*"
    r")[,;]?"
)


def setting_spans(text: str) -> Iterator[Span]:
    lower = text.lower()
    position = 0 if any(hint in lower for hint in _HINTS) else len(text)
    while name := compiled(_NAME).search(text, position):
        position = name.end()
        if separator := compiled(_SEPARATOR).match(text, position):
            lead = text[max(name.start() - 120, 0) : name.start()].rpartition("\n")[2]
            before = lead.rstrip(_NAME_LETTERS)
            setting = _Setting(text, before, lead[len(before) :] + name[0], separator)
            if setting.is_secret():
                yield setting.start, setting.end
                position = setting.end
            elif setting.end - position > 200:  # Reading a long value again and again would be quadratic.
                position = setting.end


class _Setting:
    def __init__(self, text: str, before: str, name: str, separator: re.Match[str]) -> None:
        self._text, self._before, self._name, self._separator = text, before, name, separator[0]
        self._starts_line = compiled(_LINE_START).fullmatch(before) is not None
        quoted = compiled(_QUOTED).match(text, separator.end())
        self._quoted = quoted is not None
        self.start, self.end = quoted.span(quoted.lastindex or 0) if quoted else self._bare(separator.end())

    def _bare(self, start: int) -> Span:
        if self._before.endswith(("?", "&")):
            pattern = r"[^\s\0&\"']*+"
        elif self._before.endswith(('"', "'")):  # JSON, or a whole `NAME=value` in quotes.
            pattern = r"[^\s\0\"',}\]]*+" if self._separator[0] in "\\\"'" else self._quoted_rest()
        elif self._starts_line and self._separator.strip() and self._separator[-1] in " \t":
            pattern = r"(?!# )(?:[^\s\0]++(?:[ \t]++(?![\s#]|\Z))?)*+"  # In YAML and INI, the rest of the line.
        else:
            pattern = r"""(?:(?!;[\w ]{1,30}=|["',;})]{1,4}(?:\s|\Z)|",)[^\s\0])*+"""
        value = compiled(pattern).match(self._text, start)
        return value.span() if value else (start, start)

    def _quoted_rest(self) -> str:
        whole = self._separator == "=" and self._name.isupper()
        return rf"[^\r\n\0{self._before[-1]}]*+" if whole else r"[^\s\0\"']*+"

    def is_secret(self) -> bool:
        name, separator, value = self._name, self._separator, self._text[self.start : self.end]
        in_path = self._before.endswith("/") and not name.startswith("_")
        if in_path or compiled(_OTHER_NAME).fullmatch(name) or (name == "PASS" and "=" not in separator):
            return False
        if compiled(_NO_SECRET).fullmatch(value if self._quoted else value.partition(" ")[0]):
            return False
        ends_line = self._quoted or compiled(_LINE_END).match(self._text, self.end) is not None
        if not separator.strip():
            if name.startswith("-"):
                return not (value.startswith("-") or name.startswith(("--no-", "--ask-")))
            wordy = value.rstrip(".:").isalpha() and not self._quoted and name not in _DIRECTIVES
            return self._starts_line and ends_line and not wordy
        if self._quoted:
            # In `echo "Password: " && x`, the quote closes a string.
            return not value.startswith(" ")
        if separator.startswith("=") and separator[-1] in " \t":
            return False  # An empty value, and then another word.
        # Prose, as in "invalid token: signature is wrong" and "passwd: password updated".
        wordy = ":" in separator and value.partition(" ")[0].rstrip(",.:").isalpha()
        return not (wordy and (not ends_line or (name == "passwd" and " " in value)))


class NextLineValues:
    """Hides a value that stands on the line after its name, as in a pod's `env` or a YAML block."""

    def __init__(self, hide: Callable[[str], str]) -> None:
        self._hide = hide
        self._expected = ""

    @property
    def idle(self) -> bool:
        return not self._expected

    def feed(self, line: str) -> str:
        expected, self._expected = self._expected, ""
        if "name" in line and compiled(rf"""\bname"?: ["']?\w{{0,80}}?{_NAME}["']?,?\s*+$""").search(line):
            self._expected = r"""(?:\S*[:-])?[\s+-]*+"?value"?: ["']?(.*?)["']?,?\r?$"""
        elif (": |" in line or ": >" in line) and compiled(rf"{_NAME}: [|>][-+]?\s*+$").search(line):
            self._expected = r"(?:\S*[:+-])? ++(?!----)(\S.*?)\r?$"
        value = compiled(expected).match(line) if expected else None
        if not value or "[REDACTED-" in line or compiled(_NO_SECRET).fullmatch(value[1]):
            return line
        return line[: value.start(1)] + self._hide(value[1]) + line[value.end(1) :]
