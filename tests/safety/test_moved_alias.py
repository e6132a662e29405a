"""A name that comes to mean another machine, as after a failover."""

import pytest

from tests.support.harness import propose, step

EDIT = {"title": "Edit", "actions": [{"edit": {"path": "/tmp/app.conf", "old_text": "port=80", "new_text": "port=81"}}]}


@pytest.mark.parametrize("restart", [True, False])
async def test_nothing_is_run_or_undone_on_the_other_machine_unasked(bench, servers, tmp_path, restart):
    old, new = servers.boot_all("old", "new")
    for server, port in ((old, 80), (new, 81)):
        server.sh(f"echo port={port} > /tmp/app.conf; mkdir /tmp/data; chown ops: /tmp/app.conf /tmp/data")

    def point_at(server):
        (tmp_path / "config").write_text(
            f"Host web\n HostName {server.address}\n User ops\nHost *\n Include {servers.config}\n"
        )

    point_at(old)
    plan = propose(EDIT, step("Delete", "rm -r /tmp/data"), step("Look", "ls"))
    await bench.start(plan, "No.", host="web", cwd="/tmp", ssh_config=tmp_path / "config").send(
        "Go", "confirm", "allow"
    )
    point_at(new)
    await (bench.restart() if restart else bench.session.engine.host.close())
    for trace in (await bench.undo("deny"), await bench.resume("deny")):
        assert next(event for event in trace.events if event.type == "question").phrase.code == "tool.another_machine"
    assert new.sh("cat /tmp/app.conf; ls -d /tmp/data").split() == ["port=81", "/tmp/data"]
