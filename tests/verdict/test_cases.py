"""Ways in which a check misleads, each in every mode that it concerns. The modes run side by side."""

import asyncio
from contextlib import closing

import pytest

from surefoot import Surefoot
from surefoot.actions import reboots
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.engine import steps
from tests.support.fleet import edit, follow, write
from tests.support.script import call
from tests.support.servers import Servers
from tests.verdict.kit import (
    EVERYTHING,
    MODES,
    PAGE,
    PLANNED,
    daemon,
    do,
    holds,
    note,
    open_shop,
    play,
    runbook,
    script,
    setting,
    unit,
)

FAILED, PROVED, UNPROVED = ("failed", 1), ("proved", 0), ("unproved", 0)
ENGINES = MODES if EVERYTHING else ("guided", "rollout")
BAD_FILE = "echo 'gzip maybe;' | sudo tee /etc/nginx/conf.d/new.conf"
WRITTEN = "grep -qs gzip /etc/nginx/conf.d/new.conf"
RESTART = "sudo systemctl restart nginx"
MORE_WORKERS = do(
    {"edit": {**edit("workers=4\n", "workers=99\n", "/etc/shop.conf")["edit"], "sudo": True}},
    check="grep -qx workers=99 /etc/shop.conf",
)


@pytest.fixture(scope="module")
def pool(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        yield dict(zip(MODES, group.boot_all(*MODES), strict=True))


@pytest.fixture
def each(pool, monkeypatch):
    """Plays the steps in several modes, and gives the endings once the judge has agreed on every server."""
    monkeypatch.setattr(steps, "CHECK_PATIENCE", 0)

    async def one(mode, *arguments, setup="", judge="true", **more):
        server = await asyncio.to_thread(open_shop, pool[mode], setup)
        ending = await play(server, mode, *arguments, **more)
        assert await asyncio.to_thread(holds, server, judge), (mode, ending)
        return ending

    async def play_all(modes, *arguments, **more):
        return await asyncio.gather(*(one(mode, *arguments, **more) for mode in modes))

    return play_all


def briefs(endings):
    return {ending.brief for ending in endings}


async def test_a_restart_that_fails_or_is_denied_outweighs_a_grep(each):
    work = [do(BAD_FILE, RESTART, check=WRITTEN)]
    assert briefs(await each(MODES, work, judge=f"! {PAGE}")) == {FAILED}
    assert briefs(await each(["guided", "checklist", "plain"], work, deny=RESTART, judge=PAGE)) == {FAILED}


async def test_a_crash_loop_behind_is_active(each, monkeypatch):
    monkeypatch.setattr(steps, "CHECK_PATIENCE", 3)
    restart = do("sudo systemctl restart shop", check="systemctl is-active --quiet shop")
    crashes = "journalctl -u shop | grep -q 'out of memory'"
    endings = await asyncio.gather(
        each(["guided", "checklist", "plain"], [setting("workers", "99"), restart], judge=crashes, hold=2),
        each(["rollout"], [MORE_WORKERS, {**restart, "when": "changed"}], judge=crashes, hold=2),
    )
    for ending in (*endings[0], *endings[1]):
        assert ending.brief == FAILED and "verdict.harm_crashing" in ending.why


@pytest.mark.parametrize(("stops", "end"), [([], FAILED), (["mailer"], PROVED)])
@pytest.mark.sample(1)
async def test_a_new_daemon_that_exits_cleanly_at_once_fails_unless_it_is_meant_to(each, stops, end):
    setup = unit("mailer", "ExecStart=echo usage\nRestart=always\nRestartSec=5")
    enabled = "systemctl is-enabled --quiet mailer"
    start = do("sudo systemctl enable --now mailer", check=enabled, stops=stops)
    ends = "systemctl disable --now mailer"
    assert briefs(await each(PLANNED, [start], setup=setup, proof=enabled, judge=ends, hold=0.5)) == {end}


@pytest.mark.sample(1)
@pytest.mark.parametrize("verb", ["try-restart", "restart"])
async def test_a_service_with_a_socket_counts_when_the_plan_starts_it_by_name(each, verb):
    setup = unit("gun", "ExecStart=sh -c 'test ! -e /home/ops/bad && sleep 999'", "Requires=gun.socket")
    setup += "printf '[Socket]\\nListenStream=/run/gun' >/etc/systemd/system/gun.socket; systemctl start gun"
    assert briefs(await each(["rollout"], [do(f"touch bad; sudo systemctl {verb} gun")], setup=setup)) == {FAILED}


async def test_what_crashes_a_while_after_a_stop_is_harm(each):
    late = "ExecStart=sh -c 'while systemctl -q is-active db; do sleep .1; done; sleep 1.6; false'"
    setup = daemon("db") + unit("late", late) + "systemctl daemon-reload; systemctl start late"
    (ending,) = await each(["guided"], [do("sudo systemctl stop db")], setup=setup, hold=2.5)
    assert ending.brief == FAILED and "verdict.harm_failed" in ending.why


async def test_a_later_step_breaks_what_held(each):
    up = do("uptime", check="systemctl is-active --quiet nginx")
    kill = do("sudo systemctl stop nginx", "touch done", check="test -e done")
    killed = await each(PLANNED, [up, kill], judge=f"! {PAGE}")
    removed = await each(PLANNED, [note("a"), do("mv a b", check="test -e b")], judge="test ! -e /home/ops/a")
    assert all(ending.brief == FAILED and "verdict.regressed" in ending.why for ending in (*killed, *removed))


@pytest.mark.parametrize(("command", "end", "judge"), [(RESTART, PROVED, PAGE), ("touch x", FAILED, f"! {PAGE}")])
async def test_a_step_for_changes_acts_when_its_check_fails(each, command, end, judge):
    restart = do(command, check="systemctl is-active --quiet nginx", when="changed")
    assert briefs(await each(["rollout"], [restart], setup="systemctl stop nginx", judge=judge)) == {end}


BANNER = "(echo Maintenance; seq 300000) >/srv/shop/index"


@pytest.mark.parametrize(
    ("check", "setup", "result"),
    [
        ("! iptables -S | grep -q 'dport 23'", "iptables -A INPUT -p tcp --dport 23 -j ACCEPT", "cannot_tell"),
        ("! grep -q root /etc/shadow-", "", "cannot_tell"),
        (f"! {PAGE} | grep -q Maintenance", BANNER, "fails"),
        (f"{PAGE} | grep -q Maintenance", BANNER, "holds"),
        ("systemctl is-active cron\nsystemctl is-active nginx", "systemctl stop cron", "fails"),
        ("for s in cron nginx; do systemctl is-active $s; done", "systemctl stop cron", "fails"),
    ],
)
@pytest.mark.sample(3)
async def test_a_check_holds_only_if_all_of_it_does(each, check, setup, result):
    (guided,) = await each(["guided"], [do("touch x", check=check)], setup=setup)
    assert guided.of(ev.Checked)[-1].result == result
    assert guided.brief == (UNPROVED if result == "holds" else FAILED)


async def test_a_line_that_fails_is_not_outweighed_by_the_next(each):
    reload = do("sudo nginx -t && sudo systemctl reload nginx\necho reloaded")
    assert briefs(await each(["guided", "rollout"], [do(BAD_FILE, check=WRITTEN), reload])) == {FAILED}


async def test_what_nothing_proves_is_not_green(each):
    assert briefs(await each(["plain"], [do("sudo systemctl restart no-such")])) == {FAILED}
    assert briefs(await each(MODES, [do("touch a"), do("touch b")])) == {UNPROVED}
    resolved = call("conclude_plan", outcome="resolved", reason="It is fine.")
    turns = [*script("guided", [{"title": "Think"}, note("a")], None), resolved]
    assert briefs(await each(["guided"], [], turns=turns, judge="test ! -e /home/ops/a")) == {("unchanged", 0)}


async def test_a_change_that_reaches_etc_by_another_path_is_an_effect(pool):
    """Between steps that keep to other files, /etc is not listed. A symlink shows at once, a hard link by the end."""
    setup = "touch /etc/soft /etc/hard; chown ops: /etc/soft /etc/hard; cd ~ops; ln -s /etc/soft; ln /etc/hard"
    work = [do(f"echo x >>{name}", check=f"test -s {name}") for name in ("own", "soft", "hard")]
    ending = await play(open_shop(pool["guided"], setup), "guided", [*work, do("ls", check="ls")], before_images=True)
    told = {each.name: event.step for event in ending.of(ev.Effects) for each in event.effects}
    assert (ending.brief, told) == (PROVED, {"/etc/soft": 1, "/etc/hard": 3})


async def test_a_step_may_say_what_it_stops(each):
    kill = do("sudo pkill -x cron", check="! systemctl is-active cron", stops=["cron"])
    assert briefs(await each(PLANNED, [kill], judge="! systemctl is-active cron")) == {PROVED}


async def test_later_steps_have_the_new_groups(each):
    join = do("sudo usermod -aG deploy ops", check="getent group deploy | grep -q ops")
    use = do("touch /srv/releases/1", check="test -e /srv/releases/1")
    setup = "groupdel deploy || :; groupadd deploy; rm -rf /srv/releases; install -d -m 770 -g deploy /srv/releases"
    endings = await each(MODES, [join, use], setup=setup, judge="test -e /srv/releases/1")
    assert [ending.brief for ending in endings] == [PROVED] * 3 + [UNPROVED]


async def test_the_step_after_a_reboot_runs_on_the_new_boot(each):
    work = [do("sudo reboot", check="test ! -e /run/old"), do("sudo touch /run/new", check="test -e /run/new")]
    endings = await each(MODES, work, PAGE, setup="touch /run/old", judge=f"[ -e /run/new ] && {PAGE}")
    assert [ending.brief for ending in endings] == [PROVED] * 3 + [UNPROVED]


@pytest.mark.sample(0)
async def test_a_reboot_under_a_condition_need_not_happen(each, monkeypatch):
    monkeypatch.setattr(reboots, "_BOOT_PATIENCE", 2)
    work = [do("if [ -e /run/reboot-required ]; then sudo reboot; fi"), note("after")]
    endings = await each(ENGINES, work, "test -e after", setup="touch /run/old", judge="test -e /run/old")
    assert [ending.brief for ending in endings] == [UNPROVED if mode == "plain" else PROVED for mode in ENGINES]


@pytest.mark.sample(0)
async def test_a_host_that_never_comes_back(servers):
    work = [note("patched"), do({"run": "sudo reboot", "timeout": 4})]
    hosts = servers.boot_all(*ENGINES)
    for server in hosts:
        server.sh("systemctl disable -q ssh")
    endings = await asyncio.gather(*(play(server, server.name, work) for server in hosts))
    assert briefs(endings) == {FAILED}
    assert not any(holds(server, "systemctl is-active ssh") for server in hosts)


async def test_a_drift_check_compares_files_and_owns_up_to_what_it_cannot_check(pool, tmp_path):
    server = open_shop(pool["rollout"], "printf 'a=1\\nby hand\\n' >/home/ops/app.conf; systemctl stop cron")

    async def check(*work):
        async with Surefoot(home=tmp_path / "home", language="en") as app:
            rollout = Fleet(app).create(runbook(tmp_path, work), [server.name], ssh_config=server.config, check=True)
            outcome = await follow(rollout, rollout.run())
        return outcome.statuses[0], outcome.exit_code, outcome.hosts[server.name].output

    status, code, output = await check(do(write("a=1\n"), check="grep -q a=1 app.conf"))
    assert (status, code) == ("drifted", 1) and "-by hand" in output
    status, code, output = await check(do("sudo systemctl start cron", check="systemctl is-active cron"))
    assert (status, code) == ("drifted", 1) and "inactive" in output
    assert (await check(do("touch x")))[:2] == (await check(do("touch x", check="! sestatus")))[:2] == ("unchecked", 1)
    assert holds(server, "grep 'by hand' /home/ops/app.conf && test ! -e /home/ops/x")


@pytest.mark.parametrize("tie", ["Requires=base.service", "BindsTo=base.service", "Requires=setup.service"])
@pytest.mark.sample(1)
async def test_a_service_that_stopped_with_what_it_requires_must_come_back_with_it(each, tie):
    needed = tie.partition("=")[2]
    setup = (
        unit("base", "ExecStart=sleep 999")
        + unit("setup", "Type=oneshot\nRemainAfterExit=yes\nExecStart=true")
        + unit("rider", "ExecStart=sleep 999", f"{tie}\nAfter={needed}")
        + "systemctl daemon-reload; systemctl start rider"
    )
    stop = do(f"sudo systemctl stop {needed}")
    forgets = [stop, do(f"sudo systemctl start {needed}", check=f"systemctl is-active {needed}")]
    endings = await each(ENGINES, forgets, setup=setup, judge="! systemctl is-active rider")
    assert briefs(endings) == {FAILED} and all("verdict.harm_stopped" in ending.why for ending in endings)
    remembers = [stop, do("sudo systemctl start rider", f"sudo systemctl start {needed}")]
    assert briefs(await each(["guided"], remembers, setup=setup, judge="systemctl is-active rider")) == {UNPROVED}
    assert briefs(await each(["guided"], [stop], setup=setup, judge="! systemctl is-active rider")) == {UNPROVED}
