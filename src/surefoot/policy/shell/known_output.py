"""Commands that can only print numbers or ids, which are never a flag, or nothing at all."""

import re

from surefoot.policy.shell import syntax
from surefoot.policy.shell.words import ANY_WORD, HEX, NUMBER, Word

_FILE = r"""(/[\w./-]*|"/[^"]*"|"\$\w+")"""
_STRING = r"""(\w+|'[^-'][^']*'|"[^-"$`][^"]*")"""
_COMMANDS = (
    r"""date (-u )?(-d ("[^"]*"|'[^']*') )?\+%s""",
    rf"""stat -c ?['"]?%[sXYZ]['"]? {_FILE}""",
    r"""pgrep( -[fxno]+| -u [\w-]+)* (\w[\w.-]*|'[^-'][^']*'|"[^-"$`][^"]*")""",
    r"pidof( -s)? \w[\w.-]*",
    rf"grep -[iEFv]*c[iEFv]* {_STRING}( /[\w./-]*)?",
    r"wc -[lcw]|nproc|id -[ug]|seq( \d+)+",
    r"systemctl show (-p |--property=)MainPID --value \w[\w.@-]*",
    r"systemctl show \w[\w.@-]* (-p |--property=)MainPID --value",
)
_PRINTS_NUMBERS = re.compile(rf"(sudo )?({'|'.join(_COMMANDS)})")
_PRINTS_IDS = re.compile(
    r"(sudo )?(docker|podman) (ps|images|compose ps)(?=.* (-a?q|--quiet))"
    r"( -[aql]+| --quiet|( -a?q?f| --filter) \w+=[\w./:-]+)+"
)
# `Q` is how `openssl s_client` is told to quit.
_SILENT = re.compile(r"""true|:|sleep [\d.]+|echo( -n)?( (['"]?)(Q|QUIT)?\3)?|printf (''|"")""")
_PICKS_LINES = re.compile(r"(head|tail) (-n ?|-)\d+|sort( -[nru]+)?")


def output_of(script: syntax.Script) -> Word:
    if len(script) == 1 and len(script[0].pipelines) == 1:
        texts = [_text(stage) for stage in script[0].pipelines[0].stages]
        while len(texts) > 1 and _PICKS_LINES.fullmatch(texts[-1]):
            texts.pop()
        if _PRINTS_NUMBERS.fullmatch(texts[-1]):
            return Word(NUMBER, many=True)
        if _PRINTS_IDS.fullmatch(texts[-1]):
            return Word(HEX, many=True)
    return ANY_WORD


def is_silent(command: syntax.Statement) -> bool:
    return _SILENT.fullmatch(_text(command)) is not None


def _text(command: syntax.Statement) -> str:
    """Its source, or nothing if a redirection or an expansion could change what it prints."""
    if not isinstance(command, syntax.Simple):
        return ""
    quiet = all(each.operator == "<" or each.target.source == "/dev/null" for each in command.redirections)
    single = all(word.literal is not None or re.fullmatch(r'"[^@]*"', word.source) for word in command.words)
    return " ".join(word.source for word in command.words) if quiet and single else ""
