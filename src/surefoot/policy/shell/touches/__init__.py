"""What each program that we know does to a host. Any other may do anything."""

import re

from surefoot.policy.shell.calls import is_system_program
from surefoot.policy.shell.findings import ProgramCall
from surefoot.policy.shell.options import Options
from surefoot.policy.shell.touches import files, system  # noqa: F401  They fill the table.
from surefoot.policy.shell.touches.model import RULES, Facet, Filling, Touch, Touches, anything

__all__ = ["Facet", "Filling", "Touch", "Touches", "touches"]

# A process id that is written out may be another's by the time of an undo.
_RELOADS = re.compile(
    r"(p?kill|killall) (-s |-)(SIG)?HUP( -[xf])? [^\d\s-]\S*"
    r"|systemctl kill( --kill-whom?=main)? (-s ?|--signal[= ])(SIG)?HUP( --kill-whom?=main)?( [\w@.-]+)+"
    r"|psql( -[A-Zabd-z]+| [\w.]+)* -[a-zA-Z]*c (?i:select pg_reload_conf\(\);?)"
    r"|pg_ctlcluster \S+ \S+ (reload|restart)|(postfix|rndc|fail2ban-client|unbound-control) reload"
    r"|(docker|podman|docker compose|docker-compose|supervisorctl|pm2) (restart|reload)( [\w.:-]+)*"
)


def touches(call: ProgramCall) -> Touches:
    program = call.words[0]
    if re.fullmatch(r"/etc/(rc\.d/)?init\.d/[^/]+", program.text):
        return Touches()
    text = " ".join((program.name, *(word.text for word in call.words[1:])))
    if is_system_program(program) and _RELOADS.fullmatch(text):
        return Touches(lasts="program", reloads=True)
    if not is_system_program(program) or program.name not in RULES:
        return anything()
    rule, valued = RULES[program.name]
    return rule(Options(call, valued))
