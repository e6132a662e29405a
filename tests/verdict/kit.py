"""A small shop on a real server, and one piece of work played on it in any mode."""

import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from surefoot import Surefoot
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from tests.support import fleet
from tests.support.harness import run
from tests.support.script import ScriptedModel, call
from tests.support.servers import PASSWORD

EVERYTHING = bool(os.environ.get("SUREFOOT_ALL_TRAPS"))
HOLD = 3 if EVERYTHING else 1
PLANNED = ("guided", "checklist", "rollout")
MODES = (*PLANNED, "plain")
PAGE = "curl -fsS -m 2 http://localhost/"
ENABLED = "[Install]\nWantedBy=multi-user.target"

APP = r"""#!/usr/bin/perl
use IO::Socket::INET;
$SIG{PIPE} = "IGNORE";
open my $file, "<", "/etc/shop.conf" or die "shop.conf: $!";
my %set = map /^(\w+)=(.*)/, <$file>;
my $door = IO::Socket::INET->new(LocalPort => $set{port}, Listen => 9, ReuseAddr => 1) or die "port: $!";
$SIG{ALRM} = sub { die "no database at $set{db}" };
alarm($set{db_timeout} || 1) if $set{db} ne "local";
if ($set{workers} > 64) { select undef, undef, undef, 0.4; die "out of memory" }
while (my $guest = $door->accept) {
    while (<$guest>) { last if /^\r?$/ }
    open my $page, "<", "/srv/shop/$set{page}" or die "page: $!";
    print $guest "HTTP/1.0 200 OK\r\n\r\n", <$page>;
}
"""
SITE = "server { listen 80 default_server; location / { proxy_pass http://127.0.0.1:8000; } }"


def put(path, text):
    """A command for the judge's shell."""
    return f"cat >{path} <<'END'\n{text}\nEND\n"


def unit(name, service, about=""):
    return put(f"/etc/systemd/system/{name}.service", f"[Unit]\n{about}\n[Service]\n{service}\n{ENABLED}")


def daemon(name, service="", about=""):
    """Adds a service that does nothing, and starts it."""
    return unit(name, f"ExecStart=sleep 9999\n{service}", about) + f"systemctl enable -q --now {name}\n"


def open_shop(server, more=""):
    """nginx on port 80 passes requests to the service `shop`. It also puts right what an earlier test broke."""
    server.sh(
        "id shop >/dev/null 2>&1 || useradd -r shop; mkdir -p /srv/shop; rm -rf /etc/nginx/conf.d/* /home/ops/*\n"
        + put("/usr/local/bin/shop", APP)
        + put("/etc/shop.conf", "port=8000\nworkers=4\ndb=local\npage=index")
        + put("/srv/shop/index", "Welcome")
        + put("/etc/nginx/sites-available/default", SITE)
        # Enabling makes systemd read every unit again.
        + "if ! { cmp -s /etc/systemd/system/shop.service /run/shop.service && systemctl is-enabled -q shop; }; then\n"
        + unit("shop", "ExecStart=/usr/local/bin/shop\nUser=shop\nRestart=always", "StartLimitIntervalSec=0")
        + "cp /etc/systemd/system/shop.service /run/; systemctl enable -q shop; fi\n"
        + "chmod +x /usr/local/bin/shop; systemctl reset-failed\n"
        + f"systemctl restart shop nginx cron; until {PAGE} >/dev/null 2>&1; do sleep 0.05; done\n{more}"
    )
    return server


def holds(server, script):
    """The judge, who does not go through Surefoot."""
    return server.run(script).returncode == 0


def do(*actions, check=None, **more):
    """A step."""
    title = (actions[0] if actions and isinstance(actions[0], str) else check or "Change")[:40]
    return fleet.step(" ".join(title.split()), *actions, **({"check": check} if check else {}), **more)


def setting(name, value):
    line = f"{name}={value}"
    return do(f"sudo sed -i 's/^{name}=.*/{line}/' /etc/shop.conf", check=f"grep -qx {line} /etc/shop.conf")


def note(name):
    """A harmless step that is verified."""
    return do(f"touch {name}", check=f"test -e {name}")


@dataclass
class Ending:
    verdict: str
    exit_code: int
    why: set[str]
    """The codes of all the reasons given."""
    events: list = field(repr=False)

    @property
    def brief(self):
        return self.verdict, self.exit_code

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]


def script(mode, steps, proof):
    """A model that does what it set out to do, reads no result, and says that all is well."""
    proved, steps = {"proof": proof} if proof else {}, [_without(step, "when") for step in steps]
    if mode == "guided":
        padding = [do("uptime")] * (3 - len(steps) - len(proved))
        return [call("propose_plan", steps=[*steps, *padding], **proved)]
    work = [[run(action["run"], **_without(action, "run")) for action in step["actions"]] for step in steps]
    if mode == "plain":
        return [each for calls in work for each in calls]
    turns = [call("plan", action="create", steps=[_without(step, "actions") for step in steps], **proved)]
    for number, calls in enumerate(work):
        turns += [*calls, call("plan", action="update", task_id=number, status="done")]
    return [*turns, call("plan", action="complete")]


def _without(step, key):
    return {name: value for name, value in step.items() if name != key}


def runbook(folder, steps, proof=None, hold=HOLD, **more):
    book = {"surefoot": 1, "goal": "Do the job", "hold": hold, "steps": steps, **({"proof": proof} if proof else {})}
    book |= more
    (path := folder / "runbook.yaml").write_text(json.dumps(book))
    return path


async def play(server, mode, steps, proof=None, *, login="", turns=None, deny=None, ssh_config=None, **settings):
    """The user allows every command but `deny`, and gives up at a failure."""
    turns = turns or (() if mode == "rollout" else script(mode, steps, proof))
    model = ScriptedModel(*turns, default="All is well.")
    host, config = server.name + login, ssh_config or server.config
    settings = {"vitals": True, "hold": HOLD, "language": "en", **settings}
    with tempfile.TemporaryDirectory() as folder:
        kind = "checklist" if mode == "checklist" else "guided"
        async with Surefoot(home=Path(folder, "home"), model=model, mode=kind, **settings) as app:
            if mode != "rollout":
                return await _converse(app.create(host, ssh_config=config), deny)
            book = runbook(Path(folder), steps, proof, settings["hold"])
            rollout = Fleet(app).create(book, [host], ssh_config=config)
            outcome = await fleet.follow(rollout, rollout.run(yes=True), [("submit", PASSWORD)] * (login == "-pw"))
            row = outcome.hosts[host]
            return Ending(str(row.verdict), outcome.exit_code, {row.reason.code} if row.reason else set(), [row])


async def _converse(session, deny):
    events = []
    async for event in session.send("Do the job"):
        events.append(event)
        if isinstance(event, ev.Question):
            choices = {
                "plan": "confirm" if deny else "confirm_and_allow",
                "approval": "deny" if event.command == deny else "allow",
                "step_failed": "abort",
                "password": "submit",
            }
            session.answer(event, choices[event.kind], value=PASSWORD if event.kind == "password" else None)
    why = {reason.code for event in events if isinstance(event, ev.Judged) for reason in event.reasons}
    why |= {event.reason.code for event in events if isinstance(event, ev.StepMoved) and event.reason}
    return Ending(str(events[-1].verdict), events[-1].exit_code, why, events)
