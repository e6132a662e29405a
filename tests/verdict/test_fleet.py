"""A fleet is patched and rebooted batch by batch."""

import pytest

from surefoot import Surefoot
from surefoot.api.fleet import Fleet
from tests.support.fleet import follow
from tests.verdict.kit import daemon, do, holds, runbook

PATCH = [
    do("sudo dpkg -i /var/local/debs/tree_*.deb", check="test -x /usr/bin/tree"),
    do("sudo reboot", when="changed", check="systemctl is-active --quiet nginx"),
]


@pytest.mark.timeout(600)
async def test_it_stops_at_a_host_whose_service_does_not_return(servers, tmp_path):
    hosts = servers.boot_all("a", "b", "c", "d")
    for server in hosts:
        server.sh(daemon("queue"))
    bad = hosts[2]
    bad.sh("systemctl disable -q queue")
    boots = [server.boot_id() for server in hosts]

    def rebooted():
        """Since the last call."""
        before, boots[:] = boots[:], [server.boot_id() for server in hosts]
        return "".join(server.name for server, old, new in zip(hosts, before, boots, strict=True) if old != new)

    async def roll(id=None):
        async with Surefoot(home=tmp_path / "home", vitals=True) as app:
            book, names = runbook(tmp_path, PATCH), [server.name for server in hosts]
            fleet = Fleet(app)
            rollout = fleet.open(id) if id else fleet.create(book, names, ssh_config=servers.config, batch=2)
            return await follow(rollout, rollout.run(yes=True))

    first = await roll()
    assert (first.statuses, first.exit_code, rebooted()) == (["changed", "changed", "failed", "ready"], 1, "abc")
    assert first.reason("c") == "verdict.harm_not_back"
    assert [holds(server, "systemctl is-active queue") for server in hosts] == [True, True, False, True]

    for id in (first.rollout.id, None):
        again = await roll(id)
        assert (again.statuses[2:], again.exit_code, rebooted()) == (["failed", "ready"], 1, "")
        assert again.reason("c") == "verdict.harm_not_back"

    bad.sh("systemctl enable --now queue")
    last = await roll(first.rollout.id)
    assert (last.statuses, last.exit_code, rebooted()) == (["changed"] * 4, 0, "d")
    assert all(holds(server, "test -x /usr/bin/tree && systemctl is-active queue") for server in hosts)
