"""What a subcommand is made of, and the options that several share."""

from dataclasses import dataclass

from surefoot.core.plan import Mode
from surefoot.core.settings import Permission


@dataclass(frozen=True)
class Option:
    """Without a `metavar` it is a switch. One flag must be a switch in every command or in none."""

    flag: str
    help: str
    """A wording code."""
    metavar: str = ""
    repeats: bool = False
    """Its value is a list."""
    number: bool = False
    """Its value is a whole number, 0 or more."""
    choices: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return self.flag.removeprefix("--").replace("-", "_")


@dataclass(frozen=True)
class Command:
    name: str
    handler: str
    """`module:function` in `commands/`, imported on use. It takes an `Invocation`, returns an exit code, and
    may be async."""
    help: str
    """A wording code."""
    arguments: tuple[str, ...] = ()
    """As in the usage line: `ID`, `[FILE]` if optional, `MESSAGE...` for all remaining words as one text."""
    options: tuple[Option, ...] = ()


HOST = Option("--host", "cli.option_host", "HOST")
SSH_CONFIG = Option("--ssh-config", "cli.option_ssh_config", "FILE")
CWD = Option("--cwd", "cli.option_cwd", "DIR")
MODE = Option("--mode", "cli.option_mode", "MODE", choices=tuple(Mode))
PERMISSION = Option("--permission", "cli.option_permission", "TIER", choices=tuple(Permission))
MODEL = Option("--model", "cli.option_model", "MODEL")
ATTACH = Option("--attach", "cli.option_attach", "FILE", repeats=True)
SESSION = Option("--session", "cli.option_session", "ID")
JSON = Option("--json", "cli.option_json")
YES = Option("--yes", "cli.option_yes")
HELP = Option("--help", "cli.option_help")
VERSION = Option("--version", "cli.option_version")

PLACE = (HOST, SSH_CONFIG, CWD)
SESSION_OPTIONS = (*PLACE, MODE, PERMISSION, MODEL)
