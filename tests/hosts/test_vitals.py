"""Vitals, on real servers and on this machine."""

import asyncio
from contextlib import closing

import pytest

from surefoot.core.effects import EffectKind, effects
from surefoot.core.harm import HarmKind, harm, needs_hold, unsettled
from surefoot.core.vitals import Part, ServiceState, Vitals
from surefoot.hosts import script
from surefoot.hosts.base import ShellCommand, VitalsRequest
from surefoot.hosts.shell import Message, Shell, ShellPool
from surefoot.hosts.vitals import MOST_CRASHES, read_vitals
from tests.hosts.kit import Person, job_id, run, unique_sleep
from tests.support.servers import PASSWORD, Servers

ENABLED = "\n[Install]\nWantedBy=multi-user.target"
# Each runs until a file of its name appears in /run, and from then on does as its unit says.
APP = "#!/bin/sh\n[ -e /run/$1.broken ] || exec sleep 1000\nsleep $2; exit $3\n"


def add_units(server, **units):
    """Each value is the rest of a unit's [Service] section."""
    server.write("/usr/local/bin/app", APP)
    files = "".join(
        f"cat >{name}.service <<'END'\n[Unit]\nStartLimitIntervalSec=0\n[Service]\n{text}\nEND\n"
        for name, text in units.items()
    )
    server.sh(f"chmod +x /usr/local/bin/app; cd /etc/systemd/system\n{files}systemctl daemon-reload")


def named(found):
    return {each.name: each.kind for each in found}


async def look_until(host, condition, **options):
    async with asyncio.timeout(60):
        while not condition(look := await host.vitals(**options)):
            await asyncio.sleep(0.1)
    return look


def stored(look):
    return Vitals.model_validate_json(look.brief().model_dump_json())


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """Each test brings units of its own, and judges only what happens after its own baseline."""
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        yield group.boot()


async def test_a_look_leaves_out_only_what_is_as_before(server, connect, monkeypatch):
    host, said, announce = connect("web", server.config), [], Shell._announce
    monkeypatch.setattr(Shell, "_announce", lambda shell, words: said.append(words[0]) or announce(shell, words))
    server.sh("echo a >/etc/looked-at")
    first, second = await host.vitals(), await host.vitals()
    assert {"same_etc", "same_ports", "same_packages"} <= {*said} and second.unknown == first.unknown
    assert effects(first, second) == () and second.etc and second.ports and second.packages
    server.sh("echo b >/etc/looked-at")
    assert named(effects(second, third := await host.vitals())) == {"/etc/looked-at": EffectKind.FILE_CHANGED}
    server.sh("cd /etc; echo c >twin; touch -r looked-at twin; mv twin looked-at")
    assert named(effects(third, await host.vitals())) == {"/etc/looked-at": EffectKind.FILE_CHANGED}


async def test_services_are_shown_again_after_anything_that_happened_to_one(server, connect, monkeypatch):
    host, said, announce = connect("web-plain", server.config), [], Shell._announce
    monkeypatch.setattr(Shell, "_announce", lambda shell, words: said.append(words[0]) or announce(shell, words))
    add_units(server, steady="ExecStart=/bin/sleep 1000", broken="Type=oneshot\nExecStart=/bin/false")
    for change in (
        "systemctl start steady",
        "systemctl restart steady",
        "! systemctl start broken",
        "! systemctl start broken",
        "echo RemainAfterExit=yes >>/etc/systemd/system/broken.service; systemctl daemon-reload",
        "systemctl reset-failed broken",
        "ln -s ../steady.service /etc/systemd/system/multi-user.target.wants",
        "systemctl disable --now steady",
    ):
        before = await host.vitals()
        server.sh(change)
        assert (await host.vitals()).services != before.services, change
    assert "same_services" in said


async def test_every_listener_is_found_among_many_connections(server, connect):
    listen = """
        use IO::Socket::IP;
        for $host ("127.0.0.1", "::1") { for $port (7100 .. 7139) {
            push @open, IO::Socket::IP->new(LocalHost => $host, LocalPort => $port, Listen => 5);
            push @open, IO::Socket::IP->new(PeerHost => $host, PeerPort => $port);
        } }
        fork or do { close STDOUT; close STDERR; sleep 60 }"""
    server.sh("perl", input=listen)
    ports = (await connect("web", server.config).vitals()).ports
    assert {f"{host}:{port}" for host in ("127.0.0.1", "[::1]") for port in range(7100, 7140)} <= ports.keys()
    server.sh("kill $(pidof perl)")


async def test_a_step_that_installs_and_configures_shows_in_its_effects(server, connect):
    host = connect("web", server.config)
    before = await host.vitals(sudo=True)
    assert before.unknown == ()
    server.install("redis-server")
    server.sh(
        "echo '# x' >>/etc/nginx/nginx.conf; systemctl restart nginx; rm /etc/issue.net; chmod 600 /etc/issue\n"
        "nft add table inet mine; nft add chain inet mine in; nft add rule inet mine in tcp dport 23 counter drop\n"
        "mkdir /etc/many; cd /etc/many; touch $(seq 300)"
    )
    after = await host.vitals(sudo=True)
    found = {(each.kind.value, each.name): each for each in effects(before, after)}
    assert found.keys() >= {
        ("installed", "redis-server"),
        ("service_started", "redis-server"),
        ("service_restarted", "nginx"),
        ("file_changed", "/etc/nginx/nginx.conf"),
        ("file_changed", "/etc/issue"),
        ("file_created", "/etc/redis/redis.conf"),
        ("file_removed", "/etc/issue.net"),
        ("firewall_changed", "inet mine"),
    }
    assert found["file_created", "/etc/many"].count == 300
    assert found["port_listens", "127.0.0.1:6379"].detail == "redis-server"
    assert harm(stored(before), after, after) == ()
    assert len(after.brief().model_dump_json()) < 3000

    server.sh("apt-get remove -qq redis-server; iptables -S; iptables -N empty")
    gone = await host.vitals(sudo=True)
    kinds = {each.kind for each in effects(after, gone)}
    assert kinds >= {EffectKind.REMOVED, EffectKind.SERVICE_STOPPED, EffectKind.PORT_CLOSED}
    assert EffectKind.FIREWALL_CHANGED not in kinds
    assert named(harm(after, gone, gone)) == {"redis-server": HarmKind.STOPPED}
    assert harm(after, gone, gone, ["redis"]) == ()


@pytest.mark.parametrize("login", ["web", "web-plain"])
async def test_each_kind_of_harm_is_found_with_and_without_the_journal(server, connect, login):
    prefix = login.replace("-", "")
    loops = {f"{prefix}loop{delay}": delay for delay in ("0", "100ms", "1s", "1h")}
    killed, ended, idle, gone, dies, again, planned = (
        prefix + name for name in ("killed", "ended", "idle", "gone", "dies", "again", "planned")
    )
    sleeps = f"ExecStart=sleep 1000{ENABLED}"
    add_units(
        server,
        **{n: f"ExecStart=app {n} 0.4 1\nRestart=always\nRestartSec={delay}{ENABLED}" for n, delay in loops.items()},
        **dict.fromkeys((killed, ended, idle), sleeps),
        **{planned: f"{sleeps}\nAlias={planned}-alias.service", gone: "ExecStart=true", dies: "ExecStart=false"},
        **{again: f"ExecStart=false{ENABLED}"},
    )
    running = " ".join([*loops, killed, ended, planned, again])
    server.sh(f"systemctl enable {running} {idle}; systemctl start {running}")
    host, starts = connect(login, server.config), [*loops, gone, dies, again]
    baseline = await look_until(host, lambda look: look.services[again].state is ServiceState.FAILED, sudo=True)
    assert not needs_hold(stored(baseline), baseline)
    server.sh(
        f"for name in {' '.join(loops)}; do touch /run/$name.broken; done; systemctl restart {' '.join(starts)}\n"
        f"systemctl kill -s KILL {killed}; systemctl kill {ended}; systemctl stop {planned}"
    )
    earlier = await host.vitals(sudo=True, services=starts)
    assert needs_hold(stored(baseline), earlier)
    await asyncio.sleep(2)
    now = await host.vitals(sudo=True, services=[*starts, "no-such", "not a name", "tmpl@"])
    server.sh(f"systemctl disable --now {running}")
    found = harm(stored(baseline), stored(earlier), now, [f"{planned}-alias.service"], [*starts, "no-such"])
    assert named(found) == {
        **dict.fromkeys(loops, HarmKind.CRASHING),
        **dict.fromkeys((killed, dies, again), HarmKind.FAILED),
        ended: HarmKind.STOPPED,
        gone: HarmKind.DID_NOT_STAY_UP,
    }
    assert {each.name for each in found if each.definite} == {killed, dies, again}


async def test_the_latest_crash_is_known_after_very_many(server, connect):
    add_units(server, noisy="ExecStart=false\nRestart=always\nRestartSec=0")
    until = "until [ $(systemctl show -P NRestarts noisy) -gt {} ]; do sleep 0.2; done"
    time = float(server.sh(f"systemctl start noisy; {until.format(MOST_CRASHES + 5)}; date +%s.%N"))
    await look_until(connect("web-root", server.config), lambda look: look.services["noisy"].crashed_at > time)
    server.sh("systemctl stop noisy")


async def test_sudo_is_used_only_where_it_works_and_is_never_asked_for(server, connect):
    server.sh("echo 'guest ALL=(ALL) NOPASSWD: /usr/bin/true' >/etc/sudoers.d/guest; chmod 440 /etc/sudoers.d/guest")
    narrow = connect("web-plain", server.config)
    refusals = "journalctl --sync; journalctl -t sudo | grep -c 'guest.*COMMAND=.*/sh' || :"
    before = int(server.sh(refusals))
    looks = [await narrow.vitals(sudo=True) for _ in range(3)]
    assert int(server.sh(refusals)) - before <= 1
    assert all(not look.root and look.unknown == (Part.FIREWALL,) for look in looks)

    server.sh("mkdir -m 700 /etc/closed; touch /etc/closed/key")
    person = Person(PASSWORD)
    host = connect("web-pw", server.config, person)
    plain = await host.vitals(sudo=True)
    assert not plain.root and person.asked == []
    await host.prepare_sudo()
    delivered = []
    assert await run(host, "echo ok", vitals=VitalsRequest(delivered.append, sudo=True)) == (0, "ok\n")
    (privileged,) = delivered
    assert privileged.root and privileged.ports["80"] == "nginx" and privileged.etc.keys() > plain.etc.keys()
    assert PASSWORD not in privileged.model_dump_json()
    assert effects(plain, privileged) == effects(privileged, plain) == ()

    # A password that has stopped working must not use up the tries after which an account is locked.
    server.sh("echo dev:another | chpasswd")
    assert not any([(await host.vitals(sudo=True)).root for _ in range(2)])
    assert server.sh("journalctl --sync; journalctl -t sudo -o cat | grep -o '[0-9]* incorrect'") == "1 incorrect\n"
    assert server.sh("find /var/tmp -name 'script.*'") == ""


async def test_a_reboot_is_awaited_and_what_did_not_come_back_is_harm(fresh_server, connect):
    add_units(
        fresh_server,
        forgotten=f"ExecStart=sleep 1000{ENABLED}",
        slow=f"ExecStartPre=sleep 1.5\nExecStart=sleep 1000\n[Unit]\nAfter=late.service{ENABLED}",
        # Until this ends, sshd hangs up on every login.
        late="Type=oneshot\nExecStart=sleep 3\n[Unit]\nBefore=systemd-user-sessions.service\nAfter=ssh.service"
        + ENABLED,
        brief=f"ExecStart=true{ENABLED}",
        needy=f"ExecStartPre=test -e /run/needed\nExecStart=sleep 1000{ENABLED}",
    )
    fresh_server.sh("touch /run/needed; systemctl enable --now slow brief needy; systemctl start forgotten")
    fresh_server.sh("systemctl enable late; rm /home/dev/.ssh/authorized_keys")
    person = Person(PASSWORD, PASSWORD)
    host = connect("web-pw", fresh_server.config, person)
    await host.prepare_sudo()
    baseline = await host.vitals(sudo=True)
    assert not await host.await_boot(baseline.boot_id, 0.5)
    assert not await host.await_boot(baseline.boot_id, 600, patience=0.1)

    await run(host, "sudo systemd-run --on-active=1 --timer-property=AccuracySec=1ms reboot", sudo=True)
    assert await host.await_boot(baseline.boot_id, 90)
    now = await host.vitals(sudo=True)
    assert now.root and len(person.asked) == 2 and now.boot_id == fresh_server.boot_id() != baseline.boot_id
    assert now.services["slow"].state is ServiceState.RUNNING and not unsettled(now, now)
    assert named(harm(stored(baseline), now, now)) == {"forgotten": HarmKind.NOT_BACK, "needy": HarmKind.FAILED}
    assert named(effects(baseline, now))[""] is EffectKind.REBOOTED

    fresh_server.run("systemctl poweroff")
    assert not await host.await_boot(now.boot_id, 2)


async def test_vitals_come_in_the_exchange_of_a_command_and_leave_its_outcome_alone(host, monkeypatch):
    await host.connect()
    requests, send = [], ShellPool.send
    monkeypatch.setattr(ShellPool, "send", lambda *arguments: requests.append(arguments) or send(*arguments))
    delivered = []
    always, on_failure = VitalsRequest(delivered.append), VitalsRequest(delivered.append, only_after_failure=True)
    lines = "".join(f"{number}\n" for number in range(1, 30001))
    assert await run(host, "seq 30000; printf end; exit 3", vitals=always) == (3, f"{lines}end")
    chain = script.chain(["echo a", "false", "echo b"], "|")
    assert await run(host, chain, chained=True, vitals=on_failure) == (1, "a\n|")
    assert await run(host, "echo fine", vitals=on_failure) == (0, "fine\n")
    job = job_id()
    assert await run(host, "echo changed", job=job, vitals=always) == (0, "changed\n")
    assert await run(host, "! no-such-program", check=True, vitals=on_failure) == await run(
        host, "! no-such-program", check=True
    )
    assert len(requests) == 6
    assert len(delivered) == 4 and all("/etc/passwd" in look.etc and look.boot_id for look in delivered)
    assert (await host.recover(job)).tail == b"changed\n"


async def test_a_killed_command_or_a_daemon_does_not_wait_for_vitals(host):
    delivered = []
    request = VitalsRequest(delivered.append)
    process = await host.start(ShellCommand(unique_sleep(), vitals=request), print)
    assert await process.kill() == ()
    code, pid = await run(host, f"{unique_sleep()} & echo $!", vitals=request)
    assert await run(host, f"kill {pid}") == (0, "")
    assert code == 0 and delivered == []


def read(**parts):
    return read_vitals([Message(word, ["0"], text.encode()) for word, text in parts.items()])


def test_the_listings_of_other_systems_are_read():
    look = read(
        ports="tcp *:8080 node\ntcp *.8080\ntcp ::1.631\ntcp [::1]:631 cupsd\ntcp 127.0.0.1.50000\n",
        packages="kernel 5.14.0-1.el9\nkernel 5.14.0-2.el9\nmusl 1.2.4-r2\nold 1 deinstall ok config-files\n",
        etc="drwxr-xr-x 0 0 96 17.5|/etc/\n-rw-r--r-- 0 0 9 17.25|/etc//a b\nbroken name\n",
    )
    assert look.ports == {"8080": "node", "[::1]:631": "cupsd"}
    assert look.packages == {"kernel": "5.14.0-1.el9, 5.14.0-2.el9", "musl": "1.2.4-r2"}
    assert look.etc.keys() == {"/etc", "/etc/a b"}
    assert look.unknown == (Part.BOOT, Part.SERVICES, Part.FIREWALL)


@pytest.mark.parametrize(
    ("name", "is_daemon"),
    [("echo@3-127.0.0.1:7001-127.0.0.1:35054", False), ("dump@0-812-0", False), ("postgresql@15-main", True)],
)
def test_an_instance_for_one_connection_is_known_by_its_name(name, is_daemon):
    assert bool(read(services=f"Id={name}.service\nActiveState=failed").daemons) == is_daemon


def test_counters_and_bans_are_no_change_to_the_firewall():
    def saved(policy, packets, *rules):
        lines = [f"# Generated {packets}", "*filter", f":INPUT {policy} [{packets}:9]", *rules, "COMMIT"]
        return read(firewall="\n".join(lines)).firewall

    rule = "-A INPUT -p tcp --dport 23 -j DROP"
    assert saved("DROP", 1, rule) == saved("DROP", 2, rule, "-A f2b-sshd -s 192.0.2.1/32 -j REJECT")
    assert saved("DROP", 1) != saved("DROP", 1, rule) != saved("ACCEPT", 1, rule)
    assert saved("ACCEPT", 1) == {}
