"""Every subcommand. Parsing, help and shell completion all follow from this table."""

from surefoot.cli.args import options as o
from surefoot.cli.args.options import Command, Option

_STEP = Option("--step", "cli.option_step", "N", number=True)
_DELETE = Option("--delete", "cli.option_delete", "N", number=True)
_ONLY_HOST = Option("--host", "cli.option_only_host", "HOST")
_TEMPORAL = Option("--temporal", "fleet.option_temporal", "ADDRESS")
_CONNECTIONS = Option("--connections", "fleet.option_connections", "N", number=True)
_FORCE = Option("--force", "fleet.option_force")
_PLAN = Option("--plan", "fleet.option_plan", "N", number=True)
_APPLY = (
    Option("--host", "fleet.option_host", "HOST", repeats=True),
    Option("--hosts", "fleet.option_hosts", "FILE"),
    Option("--limit", "fleet.option_limit", "PATTERN", repeats=True),
    Option("--var", "fleet.option_var", "NAME=VALUE", repeats=True),
    Option("--check", "fleet.option_check"),
    Option("--canary", "fleet.option_canary", "N", number=True),
    Option("--batch", "fleet.option_batch", "N|N%"),
    Option("--max-fail", "fleet.option_max_fail", "N", number=True),
    Option("--resume", "fleet.option_resume", "ID"),
    *(_CONNECTIONS, _TEMPORAL, o.SSH_CONFIG, o.CWD, o.PERMISSION, o.YES, o.JSON),
)
_WORKER = (_TEMPORAL, Option("--zone", "fleet.option_zone", "ZONE", repeats=True), _CONNECTIONS, o.SSH_CONFIG, o.JSON)
_PORT = Option("--port", "web.option_port", "N", number=True)
_NO_OPEN = Option("--no-open", "web.option_no_open")

CHAT = Command("", "chat:chat", "cli.about", (), (*o.SESSION_OPTIONS, o.ATTACH, o.SESSION, o.VERSION))

COMMANDS = (
    Command("run", "run:run", "cli.help_run", ("MESSAGE...",), (*o.SESSION_OPTIONS, o.ATTACH, o.SESSION, o.JSON)),
    Command("resume", "run:resume", "cli.help_resume", ("ID",), (*o.SESSION_OPTIONS, o.JSON)),
    Command("web", "web:web", "web.help", (), (_PORT, _NO_OPEN, *o.SESSION_OPTIONS)),
    Command("sessions", "records:sessions", "cli.help_sessions", (), (_ONLY_HOST, o.JSON)),
    Command("show", "records:show", "cli.help_show", ("ID",), (o.JSON,)),
    Command("report", "records:report", "cli.help_report", ("ID",), (o.JSON,)),
    Command("undo", "undo:undo", "cli.help_undo", ("ID",), (_STEP, o.YES, *o.PLACE, _TEMPORAL, o.JSON)),
    Command("forget", "undo:forget", "cli.help_forget", ("ID",), (o.YES, o.JSON)),
    Command("save", "rollouts:save", "fleet.help_save", ("ID", "FILE"), (_PLAN, _FORCE, o.JSON)),
    Command("apply", "rollouts:apply", "fleet.help_apply", ("[FILE]",), _APPLY),
    Command("rollouts", "rollouts:rollouts", "fleet.help_rollouts", (), (o.JSON,)),
    Command("worker", "rollouts:worker", "fleet.help_worker", (), _WORKER),
    Command("memory", "records:memory", "cli.help_memory", (), (_ONLY_HOST, _DELETE, o.JSON)),
    Command("explain", "explain:explain", "cli.help_explain", ("[COMMAND...]",), (o.PERMISSION, o.CWD, o.JSON)),
    Command("doctor", "doctor:doctor", "cli.help_doctor", (), (*o.PLACE, o.MODE, o.MODEL, o.JSON)),
    Command("completion", "completion:script", "cli.help_completion", ("SHELL",)),
)
