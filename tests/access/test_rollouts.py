"""No lock-out spreads past a canary, and a rollout keeps hold of an sshd that it has moved."""

import asyncio
from contextlib import ExitStack

import pytest

from surefoot import Surefoot
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.core.rollouts import HostChanged
from surefoot.views.rollout_report import rollout_report
from surefoot.views.timer import timers
from surefoot.views.words import Words
from tests.access.kit import (
    EVERYTHING,
    FINGERPRINT,
    KINDS,
    RESTART,
    SECONDS,
    SETTINGS,
    can_log_in,
    quick_config,
    sshd,
    until,
)
from tests.support.fleet import follow, site, write  # noqa: F401
from tests.support.temporal import TEMPORAL, running_temporal
from tests.verdict.kit import do, holds, note, runbook

CONF = "/etc/ssh/sshd_config.d/new.conf"
pytestmark = pytest.mark.timeout(1800)


def boot_two(servers):
    hosts = servers.boot_all("a", "b")
    quick_config(hosts[0])
    return hosts


async def roll(folder, hosts, steps=None, *, id=None, login="", before_images=False, **options):
    async with Surefoot(home=folder / "home", before_images=before_images, **SETTINGS) as app:
        fleet, names = Fleet(app), [server.name + login for server in hosts]
        book = steps and runbook(folder, steps, hold=0)
        rollout = fleet.open(id) if id else fleet.create(book, names, ssh_config=hosts[0].config, **options)
        outcome = await follow(rollout, rollout.run(yes=True))
        outcome.report = rollout_report(rollout.record, None, app.words)
        outcome.notices = [event.message for event in outcome.events if isinstance(event, ev.Notice)]
        return outcome


@pytest.mark.parametrize(
    "name", [name for name in KINDS if KINDS[name].login != "-pw"] if EVERYTHING else ["allow_users"]
)
async def test_a_lock_out_stops_at_the_canary(servers, tmp_path, name):
    kind, hosts = KINDS[name], await asyncio.to_thread(boot_two, servers)
    before = [server.sh(f"{kind.setup or ':'} >/dev/null; set +e; {FINGERPRINT}") for server in hosts]
    outcome = await roll(tmp_path, hosts, [do(*kind.commands, when="always")], login=kind.login)
    assert (outcome.statuses, outcome.exit_code) == (["failed", "ready"], 1)
    assert can_log_in(hosts[0], kind.login) and [server.run(FINGERPRINT).stdout for server in hosts] == before
    assert any("have gone back" in text for text in outcome.notices) and "have gone back" in outcome.report
    changes = (event.host for event in outcome.events if isinstance(event, HostChanged))
    shown = [view.title for host in changes if (view := timers([host], Words()))]
    assert "timer is armed" in shown[0] and (kind.cuts or "fails" in shown[-1]) and hosts[0].name in shown[-1]


@pytest.mark.skipif(not EVERYTHING, reason="set SUREFOOT_ALL_LOCKOUTS=1")
async def test_an_unloaded_edit_stops_at_the_canary_or_is_unproved(servers, tmp_path):
    hosts = await asyncio.to_thread(boot_two, servers)
    outcome = await roll(tmp_path, hosts, [do(sshd("AllowUsers deploy"), check=f"test -e {CONF}")])
    assert (outcome.statuses, outcome.exit_code) == (["failed", "ready"], 1)
    assert not any(holds(server, f"test -e {CONF}") for server in hosts)
    outcome = await roll(tmp_path, hosts, [do(sshd("Port 2222"), check=f"test -e {CONF}")])
    assert [host.verdict for host in outcome.hosts.values()] == ["unproved"] * 2
    assert "sshd on b has not loaded the edit" in outcome.notices[-1] and "has not loaded" in outcome.report


async def test_a_lock_out_that_the_timer_did_not_see_is_rolled_back(fresh_server, tmp_path):
    fresh_server.sh(f"touch /etc/own; ln -s /etc/own {CONF}")
    steps = [do(f"echo AllowUsers deploy | sudo tee /etc/own && {RESTART}", check="test -s /etc/own")]
    outcome = await roll(tmp_path, [quick_config(fresh_server)], steps, before_images=True)
    assert outcome.exit_code == 1 and holds(fresh_server, "test ! -s /etc/own") and can_log_in(fresh_server)
    assert outcome.reason(fresh_server.name) == "verdict.harm_restored"


@pytest.mark.parametrize(("user", "status"), [("deploy", "failed"), ("ops", "changed")])
@pytest.mark.sample(1)
async def test_an_edit_that_no_timer_saw_is_tried_before_it_is_loaded(fresh_server, tmp_path, user, status):
    fresh_server.sh(f"install -o ops -g ops /dev/null /home/ops/own; ln -s /home/ops/own {CONF}")
    steps = [do(f"echo AllowUsers {user} >>own", "perl -e 1", check="test -s own"), do(RESTART, when="changed")]
    first = await roll(tmp_path, [fresh_server], steps, before_images=True)
    again = await roll(tmp_path, [fresh_server], id=first.rollout.id, before_images=True)
    assert first.statuses == again.statuses == [status] and can_log_in(fresh_server)


@pytest.mark.sample(0)
async def test_an_unloaded_edit_is_not_forgotten_after_a_failure(fresh_server, tmp_path):
    steps = [do(sshd("Port 2222"), check=f"test -e {CONF}"), do("test -e go && touch done", check="test -e done")]
    first = await roll(tmp_path, [fresh_server], steps)
    fresh_server.sh("touch /home/ops/go")
    last = await roll(tmp_path, [fresh_server], id=first.rollout.id)
    assert (first.statuses, [host.verdict for host in last.hosts.values()]) == (["failed"], ["unproved"])


async def test_an_unloaded_edit_is_tried_after_a_crash(fresh_server, site):  # noqa: F811
    server, pause = fresh_server, do("touch begun; until test -e go; do sleep 0.1; done", check="test -e go")
    steps = [do(sshd("AllowUsers deploy"), check=f"test -e {CONF}"), pause]
    book = runbook(site.folder, steps, hold=0)
    place, env = ("--host", server.name, "--ssh-config", server.config), {"SUREFOOT_LOCKOUT_TIMER": "60"}
    killed = site.start("apply", book, *place, "--yes", home=site.folder / "home", env=env)
    await until(lambda: holds(server, "test -e /home/ops/begun"), 30)
    killed.kill()
    server.sh("touch /home/ops/go")
    assert (await roll(site.folder, [server], steps)).statuses == ["failed"]
    assert holds(server, f"test ! -e {CONF}") and can_log_in(server)


@pytest.mark.sample(0)
async def test_later_sessions_follow_the_port_and_redo_what_went_back(servers, tmp_path):
    hosts = await asyncio.to_thread(boot_two, servers)
    hosts[0].sh("iptables -A INPUT -p tcp --dport 2222 -j REJECT")
    steps = [do(sshd("Port 2222"), check=f"test -e {CONF}"), do(RESTART, when="changed")]
    steps += [do("test -e go && touch done", check="test -e done")]
    first = await roll(tmp_path, hosts, steps)
    assert first.statuses == ["failed", "ready"] and can_log_in(hosts[0])

    hosts[0].sh("iptables -F")
    moved = await roll(tmp_path, hosts, id=first.rollout.id)
    assert moved.statuses == ["failed", "ready"] and can_log_in(hosts[0], port=2222) and not can_log_in(hosts[0])

    for server in hosts:
        server.sh("touch /home/ops/go")
    last = await roll(tmp_path, hosts, id=first.rollout.id)
    assert (last.statuses, [host.port for host in last.hosts.values()]) == (["changed"] * 2, [2222] * 2)
    assert last.notices[-1].endswith("Host b\n  Port 2222")


async def test_a_canary_always_ends_with_a_new_login(servers, tmp_path):
    hosts = await asyncio.to_thread(boot_two, servers)
    for server in hosts:
        server.sh("printf '#!/bin/sh\\nrm ~/.ssh/authorized_keys' >/usr/bin/tidy; chmod +x /usr/bin/tidy")
    outcome = await roll(tmp_path, hosts, [note("a"), do("tidy", when="always")])
    assert (outcome.statuses, outcome.reason("a")) == (["failed", "ready"], "verdict.harm_locked_out")
    assert can_log_in(hosts[1])


@pytest.mark.skipif(not (EVERYTHING and TEMPORAL), reason="set SUREFOOT_ALL_LOCKOUTS=1, with Temporal's server")
async def test_on_temporal(servers, site):  # noqa: F811
    hosts = await asyncio.to_thread(boot_two, servers)
    with ExitStack() as stack:
        address = stack.enter_context(running_temporal())
        env = {"SUREFOOT_LOCKOUT_TIMER": str(SECONDS)}
        worker = site.start(
            "worker", "--temporal", address, "--ssh-config", servers.config, home=site.folder / "w", env=env
        )
        assert "Serving" in worker.stdout.readline()
        cut = await roll(
            site.folder, hosts, [do(*KINDS["firewall_cuts_them"].commands, when="always")], temporal=address
        )
        assert cut.statuses == ["failed", "ready"] and can_log_in(hosts[0]) and "have gone back" in cut.notices[-1]
        steps = [do(write("Port 2222\n", CONF, sudo=True), RESTART, check=f"test -e {CONF}")]
        moved = await roll(site.folder, hosts, steps, temporal=address)
        assert moved.statuses == ["changed"] * 2 and all(can_log_in(server, port=2222) for server in hosts)
        async with Surefoot(home=site.home, **SETTINGS) as app:
            rollout = Fleet(app).open(moved.rollout.id)
            assert (await follow(rollout, rollout.undo())).exit_code == 0
        assert not any(holds(server, f"test -e {CONF}") for server in hosts)
