"""What the vitals cost, and hosts on which they cannot see everything."""

import asyncio

import pytest

from surefoot.core import events as ev
from surefoot.hosts.shell import ShellPool
from tests.support.harness import run, step
from tests.support.script import call
from tests.verdict.kit import EVERYTHING, MODES, do, holds, note, open_shop, play, put


def unwatched(ending):
    return sorted(code.removeprefix("verdict.unwatched_") for code in (n.phrase.code for n in ending.of(ev.Notice)))


@pytest.mark.parametrize(("login", "sudo"), [("-plain", ""), ("", "sudo "), ("-pw", "sudo ")])
@pytest.mark.parametrize("mode", ["guided", "rollout"][: 1 + EVERYTHING])
async def test_they_add_no_request_to_steps_that_have_checks(shared_server, monkeypatch, mode, login, sudo):
    requests, send = [], ShellPool.send
    monkeypatch.setattr(ShellPool, "send", lambda *arguments: requests.append(arguments) or send(*arguments))
    counts = []
    for vitals in (False, True):
        paths = [f"/tmp/{mode}{login}{vitals}{number}" for number in range(3)]
        work = [do(f"{sudo}touch {path}", check=f"test -e {path}") for path in paths]
        requests.clear()
        ending = await play(shared_server, mode, work, login=login, vitals=vitals, hold=0)
        assert ending.brief == ("proved", 0)
        assert mode == "rollout" or len(ending.of(ev.Effects)) == 3 * vitals
        counts.append(len(requests))
    # A rollout has the password from its preflight. A session asks for it, and only then can take its baseline.
    first_look = mode == "guided"  # For the model, before any step.
    assert counts[1] - counts[0] == first_look + ((mode, login) == ("guided", "-pw"))


async def test_a_login_without_sudo_sees_harm_and_is_told_once_about_the_firewall(fresh_server):
    server = open_shop(
        fresh_server,
        "sed -i s/User=shop/User=guest/ /etc/systemd/system/shop.service\n"
        "chown guest /etc/shop.conf; systemctl daemon-reload; systemctl restart shop",
    )
    fine = await play(server, "guided", [note("a"), note("b")], login="-plain")
    assert (fine.brief, unwatched(fine)) == (("proved", 0), ["firewall"])
    work = [do("echo workers=99 >> /etc/shop.conf", "pkill -x shop", check="grep -q 99 /etc/shop.conf")]
    broken = await play(server, "guided", work, login="-plain", hold=2)
    assert broken.brief == ("failed", 1) and "verdict.harm_crashing" in broken.why
    assert holds(server, "journalctl -u shop | grep 'out of memory'")


async def test_with_busybox_alone_and_no_systemd_ports_stand_in_for_services(fresh_server):
    server = fresh_server
    server.install("busybox")
    hide = "mount -t tmpfs none /run/systemd; mount -t tmpfs none /usr/sbin"
    enter = f'{hide}; PATH=/opt/box exec /opt/box/sh -c "$SSH_ORIGINAL_COMMAND"'
    server.sh(
        "mkdir /opt/box; busybox --install -s /opt/box; /opt/box/httpd -p 8081\n"
        + put("/etc/ssh/sshd_config.d/box.conf", f"ForceCommand unshare --mount sh -c '{enter}'")
        + "systemctl restart ssh"
    )
    move = do("kill $(pidof httpd)", "httpd -p 8082", "touch /etc/moved", check="test -e /etc/moved")
    moved = await play(server, "guided", [move, note("a")], login="-root")
    assert (moved.brief, unwatched(moved)) == (("proved", 0), ["firewall", "packages", "services"])
    assert {effect.name for event in moved.of(ev.Effects) for effect in event.effects} == {"8081", "8082", "/etc/moved"}
    killed = await play(server, "rollout", [do("kill $(pidof httpd)", "touch b", check="test -e b")], login="-root")
    assert (killed.brief, killed.why) == (("failed", 1), {"verdict.harm_not_listening"})
    assert not holds(server, "fuser 8082/tcp")


CUT = "sudo pkill -KILL -u ops -x sshd"


@pytest.mark.parametrize(
    "last",
    [
        do("touch b", CUT, check="test -e b"),
        do(f"touch b; sudo systemctl stop ssh; {CUT}"),
        do(
            "touch b",
            "sudo systemctl stop ssh",
            f"sudo systemd-run --on-active=1 --timer-property=AccuracySec=1ms {CUT[5:]}",
            "sudo systemctl restart cron",
            check="test -e b",
        ),
    ],
    ids=["for_a_moment", "for_good", "during_the_hold"],
)
@pytest.mark.sample(1)
async def test_a_run_whose_connection_is_cut_is_not_proved(servers, last):
    hosts = servers.boot_all(*MODES if EVERYTHING else ["guided"])
    endings = await asyncio.gather(*(play(each, each.name, [note("a"), last], "test -e b", hold=3) for each in hosts))
    assert [ending.brief for ending in endings] == [("failed", 1)] * len(hosts)
    assert all(holds(server, "test -e /home/ops/b") for server in hosts)


async def test_a_later_message_answers_for_the_harm_of_an_earlier_one(bench, fresh_server):
    turns = run("sudo systemctl kill nginx"), "Done.", run("touch a"), "Done.", run("sudo systemctl start nginx"), "Ok."
    bench.start(*turns, host="web", cwd="/tmp", ssh_config=fresh_server.config, permission="full", vitals=True, hold=0)
    assert [(await bench.send()).result.verdict for _ in range(3)] == ["failed", "failed", "unproved"]


@pytest.mark.parametrize(
    "command", ["sh -c 'sleep 0.7; rm up' >/dev/null 2>&1 &", "setsid -f sh -c 'sleep 0.7; rm up'"]
)
@pytest.mark.sample(1)
async def test_a_program_that_is_no_service_must_stay_up_too(bench, shared_server, command):
    steps = [step("Mark", "touch up"), step("Start", f"touch up; {command}", check="test -e up")]
    place = {"host": "web", "ssh_config": shared_server.config, "cwd": "/tmp", "vitals": True, "hold": 1.5}
    bench.start(call("propose_plan", steps=steps, proof="test -e up"), **place)
    assert (await bench.send("Go", "confirm_and_allow", "abort")).result.verdict == "failed"


async def test_a_service_that_goes_down_a_moment_after_the_last_command_is_harm(fresh_server):
    program = "sh -c 'while test -d /srv/spool; do sleep 0.05; done; sleep 0.5; exit 1'"
    unit = f"[Service]\nExecStart={program}\n[Install]\nWantedBy=multi-user.target\n"
    fresh_server.sh(f"cat >/etc/systemd/system/spooler.service <<END\n{unit}END")
    fresh_server.sh("mkdir /srv/spool; systemctl enable -q --now spooler")
    ending = await play(fresh_server, "rollout", [do("sudo rmdir /srv/spool", check="test ! -e /srv/spool")], hold=1)
    assert ending.exit_code == 1 and "verdict.harm_failed" in ending.why
