"""Every subcommand. Parsing, help and shell completion all follow from this table."""

from surefoot.cli import options as o
from surefoot.cli.options import Command, Option

_STEP = Option("--step", "cli.option_step", "N", number=True)
_DELETE = Option("--delete", "cli.option_delete", "N", number=True)
_ONLY_HOST = Option("--host", "cli.option_only_host", "HOST")

CHAT = Command("", "chat:chat", "cli.about", (), (*o.SESSION_OPTIONS, o.ATTACH, o.SESSION, o.VERSION))

COMMANDS = (
    Command("run", "running:run", "cli.help_run", ("MESSAGE...",), (*o.SESSION_OPTIONS, o.ATTACH, o.SESSION, o.JSON)),
    Command("resume", "running:resume", "cli.help_resume", ("ID",), (*o.SESSION_OPTIONS, o.JSON)),
    Command("sessions", "records:sessions", "cli.help_sessions", (), (_ONLY_HOST, o.JSON)),
    Command("show", "records:show", "cli.help_show", ("ID",), (o.JSON,)),
    Command("report", "records:report", "cli.help_report", ("ID",), (o.JSON,)),
    Command("undo", "undoing:undo", "cli.help_undo", ("ID",), (_STEP, o.YES, *o.PLACE, o.JSON)),
    Command("forget", "undoing:forget", "cli.help_forget", ("ID",), (o.YES, o.JSON)),
    Command("memory", "records:memory", "cli.help_memory", (), (_ONLY_HOST, _DELETE, o.JSON)),
    Command("explain", "explain:explain", "cli.help_explain", ("[COMMAND...]",), (o.PERMISSION, o.CWD, o.JSON)),
    Command("doctor", "doctor:doctor", "cli.help_doctor", (), (*o.PLACE, o.MODE, o.MODEL, o.JSON)),
    Command("completion", "completion:script", "cli.help_completion", ("SHELL",)),
)
