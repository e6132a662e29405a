import asyncio
import socket

import pytest

from surefoot.core.questions import Answer
from surefoot.hosts.ssh.transport import SshTransport
from surefoot.hosts.sudo import PasswordWanted, SharedSudo, Sudo
from tests.support.fleet import NEW, OLD, RESTART, SET_PORT, step
from tests.support.proxy import running_proxy
from tests.support.sshd import PASSWORD, running_sshd


async def test_unreachable_hosts_are_listed_and_retried_by_resume(site, sshd):
    site.hosts(3, sshd).book(SET_PORT, RESTART)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        down = f"Host box2\n  Port {closed.getsockname()[1]}"
        site.ssh_config = sshd.write_config(site.folder / "config", numbered=3, first=down)
        first = await site.apply("confirm")
    assert (first.exit_code, first.statuses) == (1, ["changed", "left_out", "changed"])
    assert (first.reason("box2"), site.contents()) == ("host.unreachable", [NEW, OLD, NEW])
    sshd.write_config(site.ssh_config, numbered=3)
    assert (await site.resume(first.rollout.id)).exit_code == 0
    assert site.runs("restarts") == [1, 1, 1]


async def test_host_keys_are_asked_before_the_confirmation(site, sshd):
    site.hosts(2, sshd).book(SET_PORT)
    strangers = f"Host *\n  HostKeyAlias none\n  UserKnownHostsFile {site.folder}/known"
    aliases = "".join(f"Host {name}\n  HostKeyAlias {name}\n" for name in site.names)
    site.ssh_config = sshd.write_config(site.folder / "config", numbered=2, first=aliases + strangers)
    outcome = await site.apply("allow", "deny", "confirm")
    assert [asked.kind for asked in outcome.questions] == ["host_key", "host_key", "plan"]
    assert sorted(outcome.statuses) == ["changed", "left_out"]


async def test_preflight_connections_are_reused_within_the_bound(site, sshd, monkeypatch):
    transports, peak, dial = set(), 0, SshTransport.log_in

    async def counted(self):
        nonlocal peak
        connection = await dial(self)
        transports.add(connection)
        peak = max(peak, sum(each.master.path.exists() for each in transports))
        return connection

    monkeypatch.setattr(SshTransport, "log_in", counted)
    site.hosts(5, sshd).book(SET_PORT)
    with running_proxy(sshd.port) as proxy:
        site.ssh_config = sshd.write_config(site.folder / "config", port=proxy.port, numbered=5)
        assert (await site.apply(canary=0, batch="100%", connections=2)).exit_code == 0
        assert (peak, proxy.connections) == (2, 10)
        assert (await site.apply()).exit_code == 0
        assert proxy.connections == 16  # The canary ends with a new login.


async def test_logins_that_a_busy_server_sheds_are_tried_again(site, sshd):
    with running_sshd(numbered=10, settings="MaxStartups 6") as strict:
        assert (await site.hosts(10, strict).book(SET_PORT).apply(check=True)).statuses == ["drifted"] * 10


async def test_one_sudo_password_serves_every_host(site, sudo_sshd):
    site.book(step("As root", "sudo mkdir /var/tmp/made-$surefoot_host", check="test -d /var/tmp/made-$surefoot_host"))
    site.list.write_text("".join(f"s{number} ansible_host=sudoer\n" for number in range(3)) + "nopasswd\n")
    answers = (("submit", "wrong"), ("submit", PASSWORD), "confirm")
    outcome = await site.apply(*answers, cwd=None, ssh_config=sudo_sshd.config, connections=2)
    assert outcome.statuses == ["changed"] * 4
    assert PASSWORD.encode() not in b"".join(path.read_bytes() for path in site.home.glob("surefoot.db*"))


async def test_a_variable_that_nothing_sets_stops_a_host_before_its_first_change(site):
    outcome = await site.hosts(1).book(step("First", "touch made"), step("Set", 'echo "$port $pory" > f')).apply()
    assert (outcome.reason(), site.contents("made")) == ("secret.misspelt", [None])


class Gatekeeper(Sudo):
    """A host's sudo, of which only the test of a password is made up."""

    def __init__(self, name, password, shared, ask):
        super().__init__(name, self.check, ask, print)
        self.right, self.shared, self.tried = password, shared, []

    async def check(self, password):
        self.tried += filter(None, [password])
        await asyncio.sleep(0.001)
        if password != self.right:
            raise PasswordWanted("host.sudo_rejected", host="")


@pytest.mark.parametrize("asks_again", [False, True])
@pytest.mark.parametrize(
    ("preset", "typed", "passwords", "unlocked", "rejections"),
    [
        (None, ["wrong", "a"], "a" * 50, 50, 1),
        (None, [], "aa", 0, 0),
        (None, ["wrong"], "a" * 50, 0, 1),
        ("wrong", [], "a" * 50, 0, 2),
        ("a", [], "aab" + "a" * 47, 49, 1),
        (None, ["a", "b"], "a" + "b" * 49, 50, 2),
        ("a", ["b"], "baa", 3, 1),
        ("a", ["b"], "aba", 3, 1),
        ("a", [], "baa", 2, 1),
        (None, ["a", "b"], "abaa", 4, 1),
        ("a", [], "a" + "b" * 49, 1, 2),
    ],
)
async def test_a_wrong_password_is_not_sprayed(monkeypatch, asks_again, preset, typed, passwords, unlocked, rejections):
    typed = list(typed)

    async def ask(asked):
        return Answer(id="", choice="submit", value=typed.pop(0)) if typed else Answer(id="", choice="cancel")

    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", preset or "")
    sudo = SharedSudo(asks_again=asks_again)
    hosts = [Gatekeeper(str(number), password, sudo, ask) for number, password in enumerate(passwords)]
    results = await asyncio.gather(*(host.prepare() for host in hosts), return_exceptions=True)
    assert results.count(None) == unlocked
    said = "host.sudo_no_other_password" if rejections else "host.sudo_cancelled"
    assert {error.phrase.code for error in results if error} <= {said}
    assert sum(tried != host.right for host in hosts for tried in host.tried) == rejections
