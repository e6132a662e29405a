"""A server is known and locked by what it says itself, under whatever name, login or store it is reached."""

import pytest

from tests.support.fleet import step, wait_for, write
from tests.support.servers import PASSWORD

MIGRATE = 'echo "$port" >> /tmp/work/runs; while [ ! -e /tmp/work/open ]; do sleep 0.05; done'


@pytest.fixture
def server(site, fresh_server):
    fresh_server.sh("install -d -m 777 /tmp/work; install -m 666 /dev/null /tmp/work/runs")
    site.cwd, site.ssh_config = None, site.folder / "config"
    site.ssh_config.write_text(
        f"Host twin\n HostName {fresh_server.address}\n User ops\nHost *\n Include {fresh_server.config}\n"
    )
    return fresh_server


@pytest.mark.parametrize(
    "differences", [["--host", "web", "--var", "port=1"], ["--host", "web-root"], ["--host", "twin"]]
)
async def test_a_change_that_outlived_its_rollout_is_not_started_again(site, server, differences):
    apply = ("apply", site.book(step("Migrate", MIGRATE)).runbook, "--ssh-config", site.ssh_config, "--yes")
    first = site.start(*apply, "--host", "web")
    wait_for(lambda: server.sh("cat /tmp/work/runs"))
    first.kill()
    home = site.folder / "other store" if "twin" in differences or "web-root" in differences else None
    code, said = site.command(*apply, *differences, home=home)
    assert (code, server.sh("cat /tmp/work/runs").split()) == (1, ["8080"]), said


@pytest.mark.parametrize("pace", [{}, {"canary": 0, "batch": "100%"}])
async def test_one_server_under_two_names_is_changed_once(site, server, pace):
    site.book(step("Note", write("x", "/tmp/work/note")), step("Migrate", "echo ran >> /tmp/work/runs"))
    site.list.write_text("web\ntwin\n")
    outcome = await site.apply(**pace)
    assert (outcome.statuses, server.sh("cat /tmp/work/runs").split()) == (["changed"] * 2, ["ran"])
    assert (await site.undo(outcome.rollout.id)).statuses == ["undone"] * 2
    site.list.write_text("web\nweb-root\n")
    outcome = await site.apply()
    assert (outcome.statuses, outcome.reason("web-root")) == (["changed", "left_out"], "fleet.same_server")


async def test_the_fleets_password_serves_a_host_that_asks_only_in_mid_command(site, server, monkeypatch):
    server.write("/etc/sudoers.d/mixed", "dev ALL=(ALL) NOPASSWD: /usr/bin/true\n")
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", PASSWORD)
    site.book(step("As root", "sudo mkdir /made", check="test -d /made")).list.write_text("web-pw\n")
    outcome = await site.apply()
    assert (outcome.statuses, outcome.questions) == (["changed"], [])
