"""A database password from its making to its rotation and its rollout, and sudo's log, on real servers."""

import json
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from tests.secrets.doomed import ENV, IN_ENV, LOGIN, sql
from tests.secrets.kit import revealed, said, secret
from tests.support import fleet
from tests.support.harness import run
from tests.support.script import call
from tests.support.servers import PASSWORD, Servers

NAMES = ["db1", "db2"] if os.environ.get("SUREFOOT_TWO_DATABASES") else ["db1"]
APP_LOGS_IN = f". /etc/app.env; pw=$DB_PASSWORD; {LOGIN} >&2; echo $pw"
TRACES = "journalctl -b -o cat; find /var/tmp /tmp /dev/shm -type f ! -path '*/images/*' | xargs -r cat"


@pytest.fixture(scope="module")
def databases(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        servers = group.boot_all(*NAMES)
        with ThreadPoolExecutor() as threads:
            list(threads.map(lambda server: server.install("postgresql"), servers))
        yield servers


def password_on(server):
    """The one in the app's file, if the database takes it."""
    return server.sh(APP_LOGS_IN).strip()


async def test_a_database_password_is_made_rotated_and_rolled_out(bench, databases):
    first, *others = databases
    doomed = subprocess.run([sys.executable, "-m", "tests.secrets.doomed", bench.home, first.name, first.config])
    assert doomed.returncode == -signal.SIGKILL and first.run("test -e /etc/app.env").returncode
    again = [secret(source="rotate"), call("write_file", **ENV["write"])]  # As a model may, that finds its step cut.
    bench.start(again, "Written.", "Done.", before_images=True)
    bench.session = bench.app.open(bench.app.sessions()[0].id)
    traces = [await bench.resume("retry")]
    old = password_on(first)
    assert (traces[0].result.verdict, revealed(bench)) == ("proved", old)
    assert first.sh("stat -c %a /etc/app.env") == "600\n"

    alter = {"run": sql("ALTER ROLE app PASSWORD '$pw'"), "undo": sql("ALTER ROLE app PASSWORD '$pw_old'")}
    swap = {"edit": {"path": "/etc/app.env", "old_text": "${{ pw_old }}", "new_text": "${{ pw }}", "sudo": True}}
    steps = [
        {"title": "Alter", "actions": [alter], "check": LOGIN},
        {"title": "Swap", "actions": [swap], "check": IN_ENV},
    ]
    bench.model.add([secret(source="rotate"), call("propose_plan", steps=steps, proof=LOGIN)], "Done.")
    traces.append(await bench.send("Rotate it", "confirm_and_allow"))
    new = password_on(first)
    assert (traces[1].result.verdict, revealed(bench)) == ("proved", new) and new != old

    rollouts, seen, reports = Fleet(bench.app), [old, new], ""
    for plan in (0, 1):
        rollouts.save(bench.session.id, runbook := bench.work / f"{plan}.yaml", plan=plan)
        for statuses in (["unchanged", "changed"], ["unchanged"] * 2):
            rollout = rollouts.create(runbook, NAMES, ssh_config=first.config)
            outcome = await fleet.follow(rollout, rollout.run(yes=True))
            assert outcome.statuses == statuses[: len(NAMES)], outcome.hosts
            reports += f"{rollouts.report(rollout.id)} {outcome.events} {runbook.read_text()}"
        seen += map(password_on, others)
    assert len(set(seen)) == 2 * len(NAMES) and password_on(first) == new
    assert revealed(bench, host=NAMES[-1]) == seen[-1]

    traces.append(await bench.undo())
    assert password_on(first) == old == revealed(bench, host="db1")
    fleet.wait_for(lambda: first.run("ls /dev/shm/surefoot.*").returncode)  # The crash may have cut a sudo in two.
    logs = "".join(server.run(TRACES).stdout for server in databases)
    assert "ALTER ROLE app PASSWORD '$pw'" in logs.replace("\\'", "'")
    assert not re.findall(f"(?s)(?:{'|'.join(seen)}).{{0,300}}", said(bench, *traces) + reports + logs)


VALUE = 'it\'s "a" $b \\c *7'
FORMS = [
    'sudo printf "%s\\n" "$pw"',
    'sudo sh -c \'printf "%s\\n" "$pw"\'',
    'sudo -u guest WORD="$pw" printenv WORD',
    'WORD="$pw" sudo --preserve-env=WORD printenv WORD',
    'sudo -iu guest printf "%s\\n" "$pw"',
    '/usr/bin/sudo -n -- printf "%s\\n" "$pw"',
    "sudo bash <<'END'\nsudo -u guest printf '%s\\n' \"$pw\"\nEND",
    'echo "$pw" | sudo grep -Fx -e "$pw"',
    'echo x | while read -r line; do sudo -u guest printf "%s\\n" "$pw"; done',
    'echo "$pw" | xargs -d "\\n" sudo printf "%s\\n"',
    'find /etc/hostname -exec sudo printf "%s\\n" "$pw" ";"',
    'sudo WORD="$pw" nested',
    'WORD="$pw" sudo -E nested',
    "sudo env A=1 bash -eu -s <<'END'\nprintf '%s\\n' \"$pw\"\nEND",
    'sudo su -w pw - guest -c \'printf "%s\\n" "$pw"\'',
    'sudo WORD="$pw" sh -e /usr/local/bin/nested --flag',
]


@pytest.mark.parametrize("login", ["-pw", "-root"])
async def test_sudo_passes_a_secret_on_and_logs_only_its_name(bench, databases, login):
    server, out = databases[0], f"/root/out{login}" if login == "-root" else "/home/dev/out"
    server.write("/usr/local/bin/nested", '#!/bin/sh\nsudo -u guest printf "%s\\n" "$WORD"\n')
    server.sh("chmod 755 /usr/local/bin/nested")
    script = "".join(f"{{ {form}\n}} >> {out}\n" for form in FORMS)
    bench.start(
        secret(source="ask"),
        run(script),
        "Done.",
        host="db1" + login,
        ssh_config=server.config,
        cwd="/",
        permission="full",
    )
    answers = [{"choice": "submit", "value": value} for value in (VALUE, PASSWORD)[: 1 + (login == "-pw")]]
    trace = await bench.send("Go", *answers)
    assert server.sh(f"cat {out}").splitlines() == [VALUE] * len(FORMS), trace.of(ev.CallEnded)
    logs = server.run(TRACES).stdout
    assert "/dev/shm/surefoot." in logs and "*7" not in logs


async def test_a_runbooks_variable_reaches_a_script_behind_sudo(bench, databases):
    forms = [
        "sudo bash -c 'echo \"port=$port\" >> /root/ports'",
        "/usr/bin/sudo -i sh -c 'echo \"port=${port:-80}\" >> /root/ports'",
        "timeout 9 sudo su root <<'END'\nsu -c 'echo \"port=$port\"' guest >> /root/ports\nEND",
        "sudo sh -c 'sudo -u guest sh -c \"echo port=\\$port\" >> /root/ports'",
    ]
    check = "sudo sh -c 'grep -qx \"port=$port\" /root/ports'"
    steps = [{"title": "Write", "actions": [{"run": "\n".join(forms)}], "check": check}]
    book = {"surefoot": 1, "goal": "Ports", "hold": 0, "vars": {"port": 8080}, "steps": steps, "proof": check}
    (runbook := bench.work / "ports.yaml").write_text(json.dumps(book))
    databases[0].write("/root/ports", "port=\n")
    rollout = Fleet(bench.start().app).create(runbook, ["db1"], ssh_config=databases[0].config)
    outcome = await fleet.follow(rollout, rollout.run(yes=True))
    assert outcome.statuses == ["changed"], outcome.hosts
    assert databases[0].sh("cat /root/ports").split() == ["port=", *["port=8080"] * len(forms)]


async def test_ps_shows_no_secret_among_the_arguments_of_the_sudo_wrapper(bench, databases):
    watched = 'sudo PW="$pw" sleep 0.1 & while kill -0 $! 2>/dev/null; do ps -eww -o args; done > /tmp/ps; wait $!'
    place = {"host": "db1", "ssh_config": databases[0].config, "cwd": "/", "permission": "full"}
    await bench.start(secret(source="ask"), run(watched), "Done.", **place).send(
        "Go", {"choice": "submit", "value": VALUE}
    )
    seen = databases[0].sh("cat /tmp/ps; rm /tmp/ps")
    assert re.search(r"surefoot-bin\S+/sudo", seen) and "*7" not in seen


async def test_the_wrapper_drops_a_secret_from_its_arguments_while_it_waits_for_a_password(bench, databases):
    def look(asked):
        seen.append(databases[0].sh("ps -eww -o args"))
        return {"choice": "submit", "value": PASSWORD}

    seen, place = [], {"host": "db1-pw", "ssh_config": databases[0].config, "cwd": "/", "permission": "full"}
    databases[0].write("/usr/local/bin/inner", 'sudo WORD="$pw" true\n')
    bench.start(secret(source="ask"), run('pw="$pw" sh /usr/local/bin/inner'), "Done.", **place)
    trace = await bench.send("Go", {"choice": "submit", "value": VALUE}, look)
    assert trace.statuses == ["ok", "ok"] and re.search(r"surefoot-bin\S+/sudo", seen[0]) and "*7" not in seen[0]


async def test_a_sudo_rule_that_allows_no_shell_runs_nothing_and_logs_nothing(bench, databases):
    server = databases[0]
    server.write("/etc/sudoers.d/guest", "guest ALL=(ALL) NOPASSWD: /usr/bin/tee\n")
    turns = [secret(source="ask"), run('sudo tee "/tmp/$pw"'), run('echo "$pw" | sudo tee /root/piped')]
    bench.start(*turns, "Done.", host="db1-plain", ssh_config=server.config, cwd="/", permission="full")
    trace = await bench.send("Go", {"choice": "submit", "value": "Tulip77sun"})
    assert trace.statuses == ["ok", "failed", "ok"] and "pipe the secret" in bench.results()[1]
    assert server.sh("cat /root/piped") == "Tulip77sun\n" and "Tulip77" not in server.run(TRACES).stdout
