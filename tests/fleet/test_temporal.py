import asyncio
import json
import socket
from importlib.util import find_spec

import pytest

from surefoot import SurefootError, UsageError
from tests.support.fleet import NEW, OLD, RESTART, SET_PORT, gated, set_port_naming, step, wait_for, write
from tests.support.harness import until
from tests.support.temporal import TEMPORAL, running_temporal

pytestmark = pytest.mark.skipif(not (TEMPORAL and find_spec("temporalio")), reason="needs Temporal's server and SDK")
KEY = "only-on-the-workers-81"


@pytest.fixture
def address(monkeypatch):
    monkeypatch.setenv("SUREFOOT_TEMPORAL_HEARTBEAT", "2")
    with running_temporal() as server:
        yield server


def start_worker(site, address, zone, sshd, home=None):
    options = ("--temporal", address, "--zone", zone, "--ssh-config", sshd.config)
    return site.start("worker", *options, home=site.folder / (home or zone), env={"key": KEY})


def serving(*workers):
    for worker in workers:
        assert "Serving" in worker.stdout.readline()
    return workers


async def everything_in_temporal(address):
    from surefoot.fleet.temporal.connection import connect

    client, texts = await connect(address), []
    async for workflow in client.list_workflows():
        async for event in client.get_workflow_handle(workflow.id).fetch_history_events():
            attributes = getattr(event, event.WhichOneof("attributes"))
            for field in ("input", "result"):
                if hasattr(attributes, field):
                    texts += map(str, await client.data_converter.decode(getattr(attributes, field).payloads))
    return "".join(texts)


async def test_a_rollout_survives_its_client_and_a_worker_and_repeats_nothing(site, sshd, address):
    pause = step("Pause", gated("pauses"), when="changed")
    site.hosts(6, sshd).book(SET_PORT, step("Key", write("${{ key }}", "key")), pause, RESTART, key=None)
    book = json.loads(site.runbook.read_text()) | {"generate": [{"name": "pw"}]}
    book["steps"][1]["actions"] += [write("${{ pw }}", "pw"), {"upload": {"from": __file__, "to": "sent"}}]
    site.runbook.write_text(json.dumps(book))
    site.ssh_config = None  # Only the workers can reach the hosts.
    site.list.write_text(
        "".join(f"{name} surefoot_zone={zone}\n" for name, zone in zip(site.names, "ababab", strict=True))
    )
    first, _ = serving(*(start_worker(site, address, zone, sshd) for zone in "ab"))
    client = site.start(*site.apply_arguments, "--temporal", address, "--canary", 2, "--batch", 4, "--yes", "--json")
    id = json.loads(client.stdout.readline())["id"]
    wait_for(lambda: site.runs("pauses")[:2] == [1, 1])
    client.kill()
    first.kill()
    stranger, again = serving(
        start_worker(site, address, "a", sshd, home="another-store"), start_worker(site, address, "a", sshd)
    )
    site.open_gate()
    wait_for(lambda: site.runs("restarts")[0])
    stranger.terminate()
    wait_for(lambda: site.runs("restarts") == [1] * 6)
    assert stranger.wait(30) == 130 and again.poll() is None
    assert (await site.resume(id)).statuses == ["changed"] * 6
    assert site.runs("pauses") == site.runs("restarts") == [1] * 6
    generated, seen = set(site.contents("pw")), await everything_in_temporal(address)
    assert len(generated) == 6 and all(site.contents("sent")) and not any(value in seen for value in generated)
    assert (site.contents(), site.contents("key")) == ([NEW] * 6, [KEY] * 6)
    assert (await site.apply(temporal=address, check=True)).exit_code == 0
    assert ((await site.undo(id)).statuses, site.contents()) == (["undone"] * 6, [OLD] * 6)
    history = await everything_in_temporal(address)
    assert "box6" in history and KEY not in history


def drop_each_first_request_for_history(monkeypatch):
    from temporalio.client import WorkflowHandle
    from temporalio.service import RPCError, RPCStatusCode

    fetch, dropped = WorkflowHandle.fetch_history_events, set()

    async def unreliable(handle, **options):
        async for event in fetch(handle, **options):
            yield event
            if event.HasField("activity_task_completed_event_attributes") and handle.run_id not in dropped:
                dropped.add(handle.run_id)
                raise RPCError("busy", RPCStatusCode.DEADLINE_EXCEEDED, b"")

    monkeypatch.setattr(WorkflowHandle, "fetch_history_events", unreliable)


async def test_the_same_rules_stop_it(site, sshd, address, monkeypatch):
    site.hosts(4, sshd).book(set_port_naming("key"), step("Pause", gated("pauses")), key=None).path("box1").write_text(
        "other\n"
    )
    site.list.write_text("box1\nbox2\nbox3\nbox4 surefoot_zone=nowhere\n")
    serving(start_worker(site, address, "default", sshd))
    monkeypatch.setattr("surefoot.fleet.temporal.client.WORKER_PATIENCE", 0.5)
    with pytest.raises(UsageError, match="never pass through Temporal"):
        site.create(temporal=address, variables={"key": KEY})
    drop_each_first_request_for_history(monkeypatch)
    failed = await site.apply(temporal=address)
    assert (failed.statuses, failed.reason("box4")) == (["drifted", "ready", "ready", "left_out"], "fleet.no_worker")
    site.path("box1").write_text(OLD)
    rollout = site.fleet().open(failed.rollout.id)
    async for event in rollout.run(yes=True):
        if event.type == "host" and event.host.cells == ("verified", "running"):
            rollout.stop()
    assert (event.exit_code, rollout.record.hosts["box1"].status) == (130, "interrupted")
    worker = site.fleet(home=site.folder / "default")._app
    await until(lambda: all(entry.status != "running" for entry in worker.sessions(rollout=rollout.id)))
    site.open_gate()
    await asyncio.sleep(0.1)
    assert (await site.resume(rollout.id)).reason("box1") == "fleet.in_doubt"
    assert site.runs("pauses") == [1, 0, 0, 0]


async def test_a_server_that_is_down_is_named(site):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(SurefootError, match="Cannot use the Temporal server"):
            await site.hosts(1).book(SET_PORT).apply(temporal=f"127.0.0.1:{closed.getsockname()[1]}")


async def test_a_shared_secret_and_a_step_on_another_host(site, sshd, address):
    def book(**more):
        work, alone = step("Write", write("${{ pw }}", "pw")), "mkdir busy; sleep 0.5; rmdir busy"
        tell = step("Tell", f'{alone}; echo "$surefoot_host $pw" >>log', host="box4", when="always")
        generate = [{"name": "pw", "shared": True, **more}]
        site.runbook.write_text(json.dumps({"surefoot": 1, "goal": "Go", "generate": generate, "steps": [work, tell]}))

    site.hosts(4, sshd).ssh_config = None
    site.list.write_text("box1\nbox2 surefoot_zone=near\nbox3\nbox4\nbox5 surefoot_zone=far\n")
    site.path("box5", "").mkdir()
    both = ("--temporal", address, "--zone", "default", "--zone", "near", "--ssh-config", sshd.config)
    serving(site.start("worker", *both, home=site.folder / "one"), start_worker(site, address, "far", sshd))
    book()
    first = await site.apply(temporal=address, limit=["box1,box2"], canary=0, batch="100%")
    later = await site.apply(temporal=address, limit=["box3"])
    (value,) = set(site.contents("pw")[:3])
    assert first.statuses + later.statuses == ["changed"] * 3
    assert sorted(site.contents("log")[3].splitlines()) == [f"box{number} {value}" for number in (1, 2, 3)]
    assert value not in await everything_in_temporal(address)
    book(rotation="2")
    with pytest.raises(UsageError, match="different stores"):
        await site.apply(temporal=address, limit=["box1,box5"])
    assert site.contents("pw")[:3] == [value] * 3
