"""What stands around secrets and is none itself: a line's prefix, and values that only point to a secret."""

import re
from functools import cache

Span = tuple[int, int]

compiled = cache(re.compile)  # Compiling on first use keeps start-up short.

ORIGIN = (
    # A time, with what the journal or git blame put after it; or a container's or a host's name.
    r"(?:.{0,80}?\d\d:\d\d:\d\d\S{0,20}+(?: \S++ \S+:|[ \d+-]*+\)| std\w+ F)?|[\w.-]++ ++\||\[[^\]]{1,80}+\])?"
    # Line numbers, before or after grep's file name.
    r"[+<>]? *+(?:\d++[ \t]*+[.)|│→]?)?(?:\S{0,200}[:-]|.{1,200}?:\d++:)?(?: *+\d++\)?[ \t])?"
)
PREFIX = rf"{ORIGIN}[\s#;+<>|!-]*+"
"""What can stand before a line's own text: where it came from, indentation, and the marks of a diff or a comment."""

_REFERENCE = (
    r"\$[{(].*|\{\{.*|`.*|<.*>|\{\w*\}|[*!]+|\.\.\.|\.[*+](?:\$?|\$?[/|].*)|%(?:\(\w+\)|\d\$)?[sqbvIL]|%[A-Z_]+%"
    r"|env:[A-Z0-9_]+|!(?:vault|secret|env)|\$\?"
    # A password can start with a dollar sign too, so a variable must be named like one.
    r"|\$(?:\d|[A-Z_][A-Z0-9_]*|[a-z_]+|[a-z0-9]+_\w+|\w*(?i:pass|passw(?:or)?d|pwd?|token|key)\d?)(?:[/:$].*)?"
)
_PATH = (
    r"(?:~\w*|\.\.?|%\w|(?:file:|unix:)?/(?:etc|run|var|srv|opt|home|root|usr|nix|tmp|mnt|data|app|dev|secrets?|Users))/"
    r"[\w./@%-]*|(?:/[a-z_.][a-z0-9_.-]*+){2,}/?|(?:[\w.-]*+/)*+id_(?:rsa|ecdsa|ed25519)|[A-Z]:\\[\w\\. -]+"
    r"|(?:file:|classpath:)?[\w./@%-]+\.(?:key|pem|crt|der|p8|p12|pfx|jks|ppk|gpg|asc|keytab|json|ya?ml|txt|co?nf|env)"
)
_ADDRESS = (
    r"(?:\d{1,3}(?:\.\d{1,3}){3}|\[[0-9a-f:]+\]|localhost)(?::\d{1,5})?|[a-z0-9-]+(?:\.[a-z0-9-]+)+:\d{1,5}"
    r"|[a-z][a-z0-9+]*://[^@?]*|arn:aws:.*|\d{2,5}:\d{2,5}"
)


def same_prefix(prefix: str) -> str:
    """A pattern for this prefix on another line, with other numbers and other marks of grep and diff."""
    return re.sub(
        r"(\d+)|([:+<\s-]+)|.",
        lambda part: r"\d++" if part[1] else r"[:+<\s-]*+" if part[2] else re.escape(part[0]),
        prefix,
    )


def is_pointer(value: str) -> bool:
    """Whether it is a variable, a format, a mask, a path (with the mount options after it) or an address."""
    bare = value.removesuffix("\\n").strip("\\\"'")
    return compiled(rf"(?:{_REFERENCE}|(?:{_PATH})(?:,[a-z_].*)?|{_ADDRESS})[,;]?").fullmatch(bare) is not None
