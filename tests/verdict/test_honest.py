"""Honest work on a busy host raises no alarm. SUREFOOT_ALL_TRAPS=1 makes it 100 runs."""

import asyncio

import pytest

from surefoot.core import events as ev
from surefoot.core.rollouts import HostProgress
from tests.verdict.kit import EVERYTHING, MODES, PAGE, daemon, do, holds, open_shop, play, put, setting, unit

UNITS = {
    "echo@": "ExecStart=sh -c 'sleep 0.2; exit 1'\nStandardInput=socket",
    "tick": "Type=oneshot\nExecStart=sleep 0.2",
    "badtick": "Type=oneshot\nExecStart=false",
    "slowtick": "ExecStart=sh -c 'sleep 0.3; exit 1'",
    "lazy": "ExecStart=perl -e 'open S, \"<&=3\"; accept C, S; select undef, undef, undef, 0.3'",
    "watcher": "ExecStart=sleep 0.3",
    "job": "Type=oneshot\nExecStart=sleep 0.3",
    "worker": "ExecStart=sleep 1.7\nRestart=always\nRestartSec=0.5",
    "quickworker": "ExecStart=sleep 0.9\nRestart=always\nRestartSec=0",
    "oldloop": "ExecStart=sh -c 'sleep 1; exit 1'\nRestart=always\nRestartSec=0.7",
    "broken": "ExecStart=false",
}
BUSY = (
    "".join(unit(name, service, "StartLimitIntervalSec=0") for name, service in UNITS.items())
    + put("/etc/cron.d/job", "* * * * * root systemctl start job")
    + daemon("queue")
    + """cd /etc/systemd/system
printf '[Timer]\\nOnActiveSec=0\\nOnUnitInactiveSec=2\\nAccuracySec=1ms\\n' | tee {,bad,slow}tick.timer
printf '[Socket]\\nListenStream=127.0.0.1:7001\\nAccept=yes\\n' >echo.socket
printf '[Socket]\\nListenStream=127.0.0.1:7002\\n' >lazy.socket
printf '[Path]\\nPathChanged=/run/poke\\n' >watcher.path
nft add table inet busy; nft add chain inet busy in '{ type filter hook input priority 0; }'
nft add set inet busy seen '{ type inet_service; flags dynamic,timeout; timeout 2s; }'
nft add rule inet busy in counter add @seen '{ tcp sport }'
systemctl enable lazy worker quickworker oldloop
systemctl start {,bad,slow}tick.timer {echo,lazy}.socket watcher.path worker quickworker oldloop broken
systemd-run --unit=visitors sh -c 'while sleep 3; do
    for port in 7001 7002 80; do curl -sm 0.2 127.0.0.1:$port; done; date >/run/poke; runuser -l guest -c true
    systemctl start --no-block job; systemd-run -q false
done'
until [ $(systemctl show -P NRestarts oldloop) != 0 ]; do sleep 0.2; done
"""
)
TIDY = "systemctl reset-failed 'echo@*' 'run-*'"  # Hundreds of these would only slow the test down.


def restart(name):
    return do(f"sudo systemctl restart {name}", check=f"systemctl is-enabled {name}", when="changed")


def jobs(n):
    """Each is steps, a proof, and a login. They differ with `n`, so that there is always something to do."""
    port, mark = 8100 + n, do(f"touch mark{n}", check=f"test -e mark{n}")
    site = f"echo 'server {{ listen {port}; return 200; }}' | sudo tee /etc/nginx/conf.d/new.conf"
    page = do(f"echo Sale{n} | sudo tee /srv/shop/p{n}", check=f"test -s /srv/shop/p{n}")
    added = f"printf '[Service]\\nExecStart=sleep 999\\n' | sudo tee /etc/systemd/system/new{n}.service"
    stop = do("sudo systemctl stop queue", check="! systemctl is-active queue", temporary=True)
    start = do("sudo systemctl start queue", check="systemctl is-active queue")
    ended = do(f"sudo systemctl stop new{n}", f"touch over{n}", check=f"test -e over{n}")
    rule = f"sudo iptables -A INPUT -p tcp --dport {port + 1000} -j DROP"
    return [
        ([page, setting("page", f"p{n}"), restart("shop")], f"{PAGE} | grep -qx Sale{n}", ""),
        ([mark], None, "-plain"),
        ([mark, restart("worker"), restart("quickworker")], f"test -e mark{n}", "-pw"),
        ([do(site, "sudo nginx -t", "sudo systemctl reload nginx")], f"curl -fsS http://localhost:{port}/", ""),
        ([stop, mark, start], f"test -e mark{n}", ""),
        (
            [do(added, f"sudo systemctl start new{n}", check=f"test -e /etc/systemd/system/new{n}.service"), ended],
            None,
            "",
        ),
        ([do(rule, check=f"sudo iptables -S | grep -q {port + 1000}")], None, "-root"),
        ([do(f"sudo useradd -m user{n}", check=f"grep -q ^user{n}: /etc/passwd"), mark], None, "-pw"),
        ([do("sleep 3", f"touch slow{n}", check=f"test -e slow{n}")], None, "-plain"),
        ([mark, *map(restart, ("ssh", "cron", "nginx", "systemd-journald"))], PAGE, ""),
        (
            [
                do("sudo apt-get install -y redis-server", check="test -x /usr/bin/redis-server", temporary=True),
                do("sudo apt-get purge -y redis-server"),
                mark,
            ],
            f"test -e mark{n}",
            "",
        ),
    ]


@pytest.mark.timeout(1800)
async def test_no_false_alarm(servers):
    numbers, alarms = iter(range(100 if EVERYTHING else 4)), {}

    async def work_on(server):
        await asyncio.to_thread(open_shop, server, BUSY)
        for number in numbers:
            work, proof, login = (every := jobs(number))[number % len(every)]
            ending = await play(server, mode := MODES[number % len(MODES)], work, proof, login=login)
            assert await asyncio.to_thread(holds, server, f"{TIDY}; {PAGE} && systemctl is-active queue")
            # An enabled daemon with a socket, such as Docker, is worth a mention when it starts or stops.
            noise = set(UNITS) - {"lazy", *(name for name in UNITS if f"restart {name}" in str(work))}
            told = noise & {effect.name for event in ending.of(ev.Effects) for effect in event.effects}
            print(number, mode, *ending.brief, *sorted(ending.why), *told, flush=True)
            if told or ending.brief != ("unproved" if mode == "plain" else "proved", 0):
                alarms[number] = told, ending.of(ev.Judged | HostProgress)
        assert holds(server, "systemctl is-active visitors")

    await asyncio.gather(*map(work_on, servers.boot_all(*"abc"[: 3 if EVERYTHING else 1])))
    assert alarms == {}
