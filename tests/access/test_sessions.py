"""Intended changes go through, and the timer does no harm of its own."""

import asyncio
from contextlib import closing

import pytest

from surefoot import SurefootError
from surefoot.core import events as ev
from surefoot.hosts.base import ShellCommand
from surefoot.hosts.shell import ShellPool
from surefoot.hosts.ssh.login import Connection
from surefoot.views.panel import panel
from tests.access.kit import (
    EVERYTHING,
    FINGERPRINT,
    LEFTOVERS,
    RESTART,
    SECONDS,
    app_for,
    can_log_in,
    follow,
    play,
    quick_config,
    sshd,
    until,
)
from tests.support.fleet import write
from tests.support.harness import run
from tests.support.servers import PASSWORD, Servers
from tests.verdict.kit import do, holds, note, put

everything = pytest.mark.skipif(not EVERYTHING, reason="set SUREFOOT_ALL_LOCKOUTS=1")
CONF = "/etc/ssh/sshd_config.d/new.conf"
BAR_22 = "sudo iptables -A INPUT -p tcp --dport 22 --syn -j REJECT"
LATER = "sudo systemd-run --on-active=1h systemctl restart ssh"
BAR_2222 = "INPUT -p tcp --dport 2222 -j REJECT"
pytestmark = pytest.mark.timeout(900)


@pytest.fixture(scope="module")
def booted(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as servers:
        yield quick_config(servers.boot())


@pytest.fixture
def server(booted):
    yield booted
    booted.sh(
        f"iptables -F; iptables -X; rm -rf {CONF} /home/ops/* /var/lib/surefoot-guard*; : >/etc/hosts.deny\n"
        "systemctl reset-failed; systemctl restart ssh"
    )


def marks(played, app):
    return [row.marks for row in panel(played.of(ev.PlanProposed)[0].plan, None, app.words).rows]


async def command(session, text):
    await (await session.engine.host.start(ShellCommand(text, sudo=True), lambda _: None)).wait()


async def test_sshd_moves_to_another_port_and_back(server, tmp_path):
    server.sh(f"iptables -A {BAR_2222}")
    steps = [
        do(write("Port 2222\n", CONF, sudo=True), check=f"test -e {CONF}"),
        do(RESTART, check="ss -ltn | grep -q :2222"),
        do(f"sudo iptables -D {BAR_2222}", "touch open", check="test -e open"),
    ]
    async with app_for(tmp_path, steps=steps) as app:
        session = app.create("web", ssh_config=server.config)
        played = await follow(session, session.send("Move sshd"))
        assert all("timer on the host" in mark for (mark,) in marks(played, app))
    assert played.brief == ("proved", 0) and played.told == ["armed", "unloaded", "armed", "no_login", "moved"]
    assert played.of(ev.Access)[-1].message.endswith("Host web\n  Port 2222")
    assert can_log_in(server, port=2222) and not can_log_in(server) and not server.sh(LEFTOVERS)

    async with app_for(tmp_path) as app:  # A later process knows the port, and finds the old one again.
        later = app.open(session.id)
        async with later.engine.driving(), later.engine.toolbox.guard.around([CONF], [RESTART], sudo=True):
            await command(later, f"sudo rm {CONF}; {RESTART}")
        assert later.state.access.news.code == "access.moved_back" and can_log_in(server)
        with pytest.raises(SurefootError, match="step restored"):
            async with later.engine.driving(), later.engine.toolbox.guard.around(commands=[BAR_22], sudo=True):
                await command(later, BAR_22)
        assert can_log_in(server) and not server.sh(LEFTOVERS)


async def test_another_host_key_on_the_new_port_is_no_way_in(server, tmp_path):
    server.sh("ssh-keygen -q -t ed25519 -N '' -f /home/ops/other")
    played = await play(server, tmp_path, [do(sshd("Port 2222\nHostKey /home/ops/other"), RESTART)])
    assert played.told == ["armed", "no_login", "restored", "works"] and can_log_in(server)
    assert "host_key" not in {question.kind for question in played.of(ev.Question)}


@pytest.mark.sample(0)
async def test_a_long_wait_at_an_approval_reverts_nothing_while_logins_work(server, tmp_path):
    async def dawdle(question):
        assert question.reverts_at is None
        await asyncio.sleep((600 if SECONDS >= 60 else SECONDS + 1) * (question.command == RESTART))
        return "allow"

    steps = [do(sshd("MaxAuthTries 5"), RESTART, check=f"test -e {CONF}")]
    played = await play(server, tmp_path, steps, plan="confirm", approval=dawdle)
    assert played.brief == ("proved", 0) and played.told == ["armed", "unloaded", "armed", "works"]
    assert holds(server, "sshd -T | grep -x 'maxauthtries 5'") and not server.sh(LEFTOVERS)


async def test_a_question_counts_down_and_only_the_plans_own_changes_go_back(server, tmp_path):
    server.sh("iptables -A INPUT -s 192.0.2.1 -j DROP")
    others = (
        "iptables -N f2b-sshd; iptables -I INPUT -p tcp --dport 22 -j f2b-sshd\n"
        "iptables -A f2b-sshd -s 192.0.2.7 -j DROP\n"
        "iptables -A INPUT -s 192.0.2.2 -j DROP; echo '# theirs' >>/etc/hosts.deny; echo '# theirs' >>/etc/pam.d/su"
    )

    async def dawdle(question):
        if question.command == "touch a":
            assert question.reverts_at == pytest.approx(question.at + SECONDS, abs=1)
            server.sh(others)
            await until(lambda: can_log_in(server), SECONDS + 30)
        return "allow"

    steps = [do(f"echo '# ours' | sudo tee -a /etc/hosts.deny; {BAR_22}"), note("a")]
    played = await play(server, tmp_path, steps, plan="confirm", approval=dawdle)
    assert played.brief == ("failed", 1) and played.told == ["armed", "no_login", "restored", "works"]
    assert [each.restored for each in played.of(ev.Access) if each.restored] == [("/etc/hosts.deny", "firewall")]
    assert server.sh("grep -E 'ours|theirs' /etc/hosts.deny") == "# theirs\n"
    assert [str(step.state) for step in played.events[-1].plan.steps[:2]] == ["done", "failed"]
    rules = server.sh("iptables -S")
    assert (
        all(each in rules for each in ("192.0.2.1", "192.0.2.2", "192.0.2.7", "-j f2b-sshd")) and "REJECT" not in rules
    )
    assert holds(server, "grep theirs /etc/hosts.deny && grep theirs /etc/pam.d/su && test ! -e /home/ops/a")


@pytest.mark.sample(0)
async def test_a_file_from_an_earlier_message_goes_back_when_its_restart_locks_out(server, tmp_path):
    async with app_for(tmp_path, turns=[run(sshd("DenyUsers ops@*")), "Done.", run(RESTART), "Done."]) as app:
        session = app.create("web", ssh_config=server.config)
        first, second = [await follow(session, session.send(text)) for text in ("Edit it", "Restart it")]
    assert (first.brief, first.told) == (("unproved", 0), ["armed", "unloaded"])
    assert (second.brief, second.told) == (("failed", 1), ["armed", "no_login", "restored", "works"])
    assert can_log_in(server) and holds(server, f"test ! -e {CONF}")


@pytest.mark.parametrize(
    ("commands", "seconds", "area"),
    [
        pytest.param((sshd("Port 2222"), LATER), SECONDS, "sshd", marks=everything),
        ((sshd("AllowUsers deploy"),), 0, "sshd"),
        pytest.param((sshd("AllowUsers ops@192.0.2.1"),), SECONDS, "sshd", marks=everything),
        pytest.param((f"echo '#' | sudo tee -a /etc/nftables.conf {CONF}", RESTART), 9, "firewall", marks=everything),
    ],
)
async def test_an_edit_that_no_login_has_met_is_unproved(server, tmp_path, commands, seconds, area):
    async with app_for(tmp_path, steps=[do(*commands, check=f"test -e {CONF}")], lockout_timer=seconds) as app:
        session = app.create("web", ssh_config=server.config)
        played = await follow(session, session.send("Harden it"))
    assert played.brief == ("unproved", 0) and "works" not in played.told and holds(server, f"test -e {CONF}")
    assert [reason.code for reason in played.of(ev.Judged)[0].reasons] == [f"access.unproved_{area}"]


@pytest.mark.parametrize(
    ("commands", "login"),
    [
        ((sshd("AllowUsers deploy"), LATER), ""),
        pytest.param((sshd("PermitRootLogon no"),), "", marks=everything),
        pytest.param((sshd("Match Address 10.0.0.0/8\nPubkeyAuthentication no"),), "", marks=everything),
        pytest.param((sshd("PermitRootLogin no"),), "-root", marks=everything),
        pytest.param((sshd("DenyUsers dev"),), "-pw", marks=everything),
        pytest.param((RESTART, sshd("ForceCommand true")), "", marks=everything),
    ],
)
async def test_an_unloaded_edit_that_would_lock_out_goes_back(server, tmp_path, commands, login):
    played = await play(server, tmp_path, [do(*commands, check=f"test -e {CONF}")], login=login)
    assert played.brief == ("failed", 1) and played.told[-3:] == ["will_lock_out", "restored", "works"]
    assert holds(server, f"test ! -e {CONF}") and can_log_in(server, login) and not server.sh(LEFTOVERS)


@pytest.mark.parametrize(
    ("links", "actions"),
    [
        (f"ln -s /srv/cfg/own {CONF}", ["echo AllowUsers deploy | sudo tee /srv/cfg/own"]),
        (
            f"ln -s /srv/cfg/own {CONF}",
            [{"write": {"path": CONF, "content": "AllowUsers deploy\n", "sudo": True}}, RESTART],
        ),
        pytest.param(f"ln -s /srv/cfg/own {CONF}", [sshd("AllowUsers deploy"), RESTART], marks=everything),
        pytest.param(
            f"rmdir {CONF[:-9]}; ln -s /srv/cfg {CONF[:-9]}",
            ["echo DenyUsers ops | sudo tee /srv/cfg/a.conf"],
            marks=everything,
        ),
        pytest.param(
            "ln -s /etc/ssh /srv/cfg",
            ["echo AllowUsers deploy | sudo tee -a /srv/cfg/ssh/sshd_config"],
            marks=everything,
        ),
    ],
)
@pytest.mark.sample(1)
async def test_an_access_file_is_guarded_under_another_name(fresh_server, tmp_path, links, actions):
    fresh_server.sh(f"mkdir /srv/cfg; echo '# ours' >/srv/cfg/own; {links}")
    played = await play(fresh_server, tmp_path, [do(*actions, check="grep -Rq '^[A-Za-z]*Users' /srv/cfg")])
    assert played.brief == ("failed", 1) and played.told[-2:] == ["restored", "works"]
    assert holds(fresh_server, "! grep -Rq '^[A-Za-z]*Users' /srv/cfg") and can_log_in(fresh_server)


@pytest.mark.parametrize(
    ("setup", "commands"),
    [
        (f"echo 'Include /srv/cfg/*.conf' >{CONF}", ["echo AllowUsers deploy | sudo tee /srv/cfg/a.conf"]),
        ("mv ~ops/.ssh/authorized_keys .; ln -s $PWD/* ~ops/.ssh", ["sed -i /ssh-/d /srv/cfg/authorized_keys"]),
        pytest.param(
            f"echo 'Include /srv/cfg/*.conf' >{CONF}",
            ["echo DenyUsers ops | sudo tee /srv/cfg/a.conf", RESTART],
            marks=everything,
        ),
        pytest.param(
            "mv /etc/sudoers.d/ops .; echo @include $PWD/ops >>/etc/sudoers",
            ["sudo sed -i s/ops/opz/ /srv/cfg/ops"],
            marks=everything,
        ),
        pytest.param(
            f"mkdir v1 v2; touch v1/c; echo DenyUsers ops >v2/c; ln -s v1 now; ln -s $PWD/now/c {CONF}",
            ["sudo ln -sfn v2 /srv/cfg/now", RESTART],
            marks=everything,
        ),
        pytest.param(
            f"mkdir n; touch c; echo DenyUsers ops >n/c; ln -s $PWD/c {CONF}",
            ["sudo cp -r /srv/cfg/n/. /srv/cfg", RESTART],
            marks=everything,
        ),
        pytest.param("mv ~ops/.ssh .; ln -s $PWD/.ssh ~ops", ["rm -r /srv/cfg/.ssh"], marks=everything),
    ],
)
@pytest.mark.sample(1)
async def test_an_access_file_that_is_kept_elsewhere_goes_back(fresh_server, tmp_path, setup, commands):
    server, kept = fresh_server, "grep -r '' /srv/cfg || :"
    before = server.sh(f"install -d -o ops /srv/cfg; cd /srv/cfg; {setup}; {kept}")
    played = await play(server, tmp_path, [do("touch done", *commands, check="test -e done")])
    assert played.brief == ("failed", 1) and played.told[-2:] == ["restored", "works"]
    assert server.sh(kept) == before and can_log_in(server)


@pytest.mark.parametrize("command", ["sed -i /ssh-/d ~/dot/keys", pytest.param("rm -r dot", marks=everything)])
async def test_linked_keys_in_the_home_folder_go_back(fresh_server, tmp_path, command):
    keys = ".ssh/authorized_keys"
    fresh_server.sh(f"cd ~ops; install -d -o ops -g ops dot; mv {keys} dot/keys; ln -s $PWD/dot/keys {keys}")
    played = await play(fresh_server, tmp_path, [do("touch done", command, check="test -e done")])
    assert played.told[-2:] == ["restored", "works"] and can_log_in(fresh_server)


async def test_a_copy_into_a_home_folder_needs_no_timer(server, tmp_path):
    played = await play(server, tmp_path, [do("sudo cp /etc/issue /home/ops/", check="test -e issue")])
    assert (played.brief, played.of(ev.Access)) == (("proved", 0), [])


async def test_an_edit_that_nothing_announced_is_not_proved_by_a_login(fresh_server, tmp_path):
    fresh_server.sh(f"echo '# ours' >/home/ops/own; chown ops /home/ops/own; ln -s /home/ops/own {CONF}")
    played = await play(fresh_server, tmp_path, [do("echo AllowUsers deploy >own", check="grep -q Allow own")])
    assert (played.brief, played.told) == (("unproved", 0), ["unloaded"])


@pytest.mark.sample(0)
async def test_an_unloaded_edit_that_sshd_rejects_goes_back(fresh_server, tmp_path):
    """With ssh's own patience, as a login that is cut off at once is tried again."""
    server = fresh_server
    played = await asyncio.wait_for(play(server, tmp_path, [do(sshd("Bogus yes"), check=f"test -e {CONF}")]), 40)
    assert played.brief == ("failed", 1) and holds(server, f"test ! -e {CONF}")


@everything
@pytest.mark.parametrize(("options", "verdict"), [("", "proved"), ('from=\\"10.*\\" ', "unproved")])
async def test_a_sound_unloaded_edit_stays_and_sshd_is_left_alone(fresh_server, tmp_path, options, verdict):
    started = fresh_server.sh(f'sed -i "s/^/{options}/" /home/ops/.ssh/authorized_keys; stat /run/sshd.pid | grep Mod')
    steps = [do(sshd("AllowUsers ops\nAllowTcpForwarding no"), check=f"test -e {CONF}")]
    played = await play(fresh_server, tmp_path, steps)
    assert played.brief == (verdict, 0) and ("rehearsed" in played.told) == (verdict == "proved")
    assert fresh_server.sh(f"test -e {CONF} && stat /run/sshd.pid | grep Mod") == started


@everything
@pytest.mark.parametrize("when", ["approval", "access"])
async def test_only_the_plans_lines_leave_a_file_that_others_have_edited(server, tmp_path, when):
    files = "/etc/ssh/sshd_config /etc/sudoers"
    expected = server.sh(f"for file in {files}; do cat $file; echo '# {when}'; stat -c '%a %U' $file; done")

    async def edit(question):
        if question.kind == when and question.command in (RESTART, None, ""):
            server.sh(f"echo '# {when}' | tee -a {files}")
        return "allow" if question.kind == "approval" else "revert"

    change = f"sudo sed -i 's/^X11Forwarding.*/AllowUsers deploy/; /^root/d' {files}"
    played = await play(server, tmp_path, [do(change), do(RESTART)], plan="confirm", approval=edit, access=edit)
    assert played.brief == ("failed", 1) and played.told[-3:] == ["no_login", "restored", "works"]
    assert server.sh(f"for file in {files}; do cat $file; stat -c '%a %U' $file; done") == expected


@everything
async def test_a_timer_that_finds_nothing_to_put_back_fails_nothing(server, tmp_path):
    server.sh("echo 'touch made; echo now' >/home/ops/setup")
    steps = [do("sudo sh setup; sleep 1", sshd("MaxAuthTries 5"), RESTART, check=f"test -e {CONF}")]
    async with app_for(tmp_path, steps=steps) as app:
        session = app.create("web", ssh_config=server.config)

        async def sleeping():
            async for event in session.send("Set it up"):
                if isinstance(event, ev.Output) and "now" in event.text:
                    server.sh("until grep -qs ^restored /var/lib/surefoot-guard*/state; do sleep 0.2; done")
                yield event

        played = await follow(session, sleeping())
    assert played.brief == ("proved", 0) and played.told == ["restored_nothing", "armed", "works"]
    assert not server.sh(LEFTOVERS)


async def test_no_reboot_while_cut_and_the_user_may_keep_it(server, tmp_path):
    boot = server.boot_id()
    played = await play(server, tmp_path, [do(BAR_22), do("sudo reboot")], "plain", access="keep")
    assert played.of(ev.CallEnded)[-1].phrase.code == "access.no_reboot" and server.boot_id() == boot
    assert played.brief == ("failed", 1) and played.told == ["armed", "no_login", "kept"]
    assert "verdict.harm_locked_out" in {reason.code for reason in played.of(ev.Judged)[0].reasons}
    assert not can_log_in(server) and not server.sh(LEFTOVERS)


async def test_a_plan_may_end_its_own_login(server, tmp_path):
    steps = [
        do(sshd("DenyUsers ops"), check=f"test -e {CONF}"),
        do(RESTART, "touch a", check="test -e a", stops=["login"]),
    ]
    async with app_for(tmp_path, steps=steps) as app:
        session = app.create("web", ssh_config=server.config)
        played = await follow(session, session.send("Retire ops"))
        assert marks(played, app)[1] == (app.words("access.mark_ends_login"),)
    assert played.brief == ("proved", 0) and not can_log_in(server) and not server.sh(LEFTOVERS)


@pytest.mark.parametrize(("choice", "told"), [("submit", "works"), ("cancel", "untried")])
async def test_a_second_factor_is_asked_for_and_its_absence_is_no_harm(server, tmp_path, choice, told):
    server.sh(f"echo ops:{PASSWORD} | chpasswd")
    steps = [do(sshd("AuthenticationMethods publickey,password"), RESTART, check=f"test -e {CONF}")]
    played = await play(server, tmp_path, steps, password=choice)
    assert played.brief == ("proved", 0) and played.told == ["armed", told] and not server.sh(LEFTOVERS)
    assert [question.kind for question in played.of(ev.Question)] == ["plan", "password"]


async def test_the_draft_says_when_no_timer_can_be_armed(server, tmp_path):
    server.sh("echo 'guest ALL=(ALL) NOPASSWD: /usr/sbin/iptables' >/etc/sudoers.d/guest")
    async with app_for(tmp_path, steps=[do(BAR_22)]) as app:
        session = app.create("web-plain", ssh_config=server.config)
        played = await follow(session, session.send("Close it"))
        assert marks(played, app) == [(app.words("access.mark_unguarded"),), (), ()]
    assert played.brief == ("failed", 1) and played.told == ["unguarded", "no_login_unguarded"]


async def test_other_steps_cost_no_request_and_no_login(server, tmp_path, monkeypatch):
    sent, send, log_in = [], ShellPool.send, Connection.log_in
    monkeypatch.setattr(ShellPool, "send", lambda *given: sent.append(given[2]) or send(*given))
    monkeypatch.setattr(Connection, "log_in", lambda *given: sent.append(b"a login") or log_in(*given))
    steps = [note("a"), do("sudo cp /etc/hostname /etc/motd", "sudo systemctl restart cron"), do("sudo useradd new")]
    played = await play(server, tmp_path, steps)
    assert played.brief == ("unproved", 0) and not played.of(ev.Access)
    assert sent.count(b"a login") == 1 and not any(b"surefoot-guard" in request for request in sent)


@pytest.mark.sample(0)
async def test_a_sleeping_client_reverts_nothing_under_dpkg(server, tmp_path):
    package = "Package: slow\nVersion: 1\nArchitecture: all\nMaintainer: none\nDescription: Slow"
    postinst = (
        f"#!/bin/sh\necho '# new' >/etc/pam.d/slow; sleep {SECONDS + 2}; test -e {CONF} && touch /home/ops/intact"
    )
    server.sh(
        f"cd /home/ops; mkdir -p slow/DEBIAN\n{put('slow/DEBIAN/control', package)}"
        f"{put('slow/DEBIAN/postinst', postinst)}"
        "chmod +x slow/DEBIAN/postinst; dpkg-deb -b slow"
    )
    steps = [do(f"{sshd('MaxAuthTries 5')}; echo now; sudo dpkg -i slow.deb")]
    async with app_for(tmp_path, steps=steps) as app:
        session = app.create("web", ssh_config=server.config)

        async def sleeping():
            async for event in session.send("Upgrade"):
                if isinstance(event, ev.Output) and "now" in event.text:  # This holds up the whole event loop.
                    server.sh("until grep -qs ^restored /var/lib/surefoot-guard*/state; do sleep 0.2; done")
                yield event

        played = await follow(session, sleeping())
    assert played.brief == ("failed", 1) and played.told == ["armed", "restored", "works"]
    assert holds(server, f"test -e /home/ops/intact -a -e /etc/pam.d/slow -a ! -e {CONF}")


@everything
@pytest.mark.parametrize("port", [22, 23])
async def test_the_timer_outlives_a_reboot(fresh_server, tmp_path, port):
    server, before = quick_config(fresh_server), fresh_server.run(FINGERPRINT).stdout
    rules = f"table inet wall {{\n chain in {{\n type filter hook input priority 0; tcp dport {port} reject\n }}\n}}\n"
    steps = [do(write(rules, "/etc/nftables.conf", sudo=True), "sudo systemctl enable nftables"), do("sudo reboot")]
    async with app_for(tmp_path, steps=steps, lockout_timer=max(SECONDS, 10)) as app:
        session = app.create("web", ssh_config=server.config)
        played = await follow(session, session.send("Turn the firewall on"))
    assert can_log_in(server) and not server.sh(LEFTOVERS)
    if port == 22:
        assert played.brief == ("failed", 1) and "restored" in played.told and server.run(FINGERPRINT).stdout == before
        assert not holds(server, "grep wall /etc/nftables.conf || systemctl is-enabled nftables")
    else:
        assert played.brief == ("unproved", 0) and holds(server, "nft list table inet wall")


@everything
async def test_a_firewall_that_counts_logins_is_no_lock_out(fresh_server, tmp_path):
    limit = "sudo iptables -A INPUT -p tcp --dport 22 --syn -m recent"
    steps = [do(f"{limit} --set; {limit} --update --seconds 30 --hitcount 6 -j REJECT")]
    steps += [do(f"sudo iptables -A INPUT -p tcp --dport {port} -j DROP") for port in range(90, 97)]
    played = await play(fresh_server, tmp_path, steps)
    assert played.brief == ("unproved", 0) and set(played.told) == {"armed", "works"}


@everything
async def test_without_systemd(fresh_server, tmp_path):
    enter = 'mount -t tmpfs none /run/systemd; exec sh -c "$SSH_ORIGINAL_COMMAND"'
    hide = put("/etc/ssh/sshd_config.d/box.conf", f"ForceCommand unshare --mount sh -c '{enter}'")
    fresh_server.sh(f"{hide}systemctl restart ssh")
    steps = [do(f"echo 'DenyUsers root' >{CONF}; kill -HUP $(cat /run/sshd.pid)")]
    played = await play(fresh_server, tmp_path, steps, login="-root", access=None)
    assert played.told == ["armed", "no_login", "restored", "works"] and can_log_in(fresh_server, "-root")
