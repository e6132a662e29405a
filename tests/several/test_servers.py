"""A balancer and two backends, all real, with a customer who keeps asking. SUREFOOT_ALL_HOSTS=1 adds slower cases."""

import json
import threading
from collections import Counter
from contextlib import closing, contextmanager
from http.client import HTTPConnection, HTTPException

import pytest

from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.engine import watch
from tests.several.kit import EVERYTHING, SLOW, plan, ran
from tests.support import fleet
from tests.support.harness import run, step
from tests.support.script import call
from tests.support.servers import PASSWORD, Servers
from tests.verdict.kit import open_shop

SETTINGS = {"vitals": True, "before_images": True, "hold": 0.2}
# With no health checks and no second try, a request to a backend that is restarting fails.
HAPROXY = """
global
  stats socket /run/haproxy/admin.sock level admin
defaults
  mode http
  retries 0
  timeout connect 2s
  timeout client 5s
  timeout server 5s
listen shop
  bind :8080
  server web1 10.9.1.2:8000
  server web2 10.9.2.2:8000
listen stats
  bind 127.0.0.1:8404
  stats enable
  stats uri /
"""
HACTL = """#!/usr/bin/python3
import socket, sys, time
with socket.socket(socket.AF_UNIX) as admin:
    admin.connect("/run/haproxy/admin.sock")
    admin.sendall(" ".join(sys.argv[1:]).encode() + b"\\n")
    said = admin.recv(999).decode().strip()
time.sleep(0.1)  # for the requests that are under way
sys.exit(said or 0)
"""
SLOW_START = r"""sed -i '/^ExecStart=/i ExecStartPre=sleep 0.2' /etc/systemd/system/shop.service
systemctl daemon-reload"""


@pytest.fixture(scope="module")
def trio(tmp_path_factory):
    with closing(Servers(tmp_path_factory.mktemp("servers"))) as group:
        lb, *backends = group.boot_all("lb", "web1", "web2")
        for number, backend in enumerate(backends, 1):
            lb.link_to(backend, f"10.9.{number}")
            open_shop(backend, f"echo New >/srv/shop/new; {SLOW_START}")
        lb.install("haproxy")
        lb.write("/etc/haproxy/haproxy.cfg", HAPROXY)
        lb.write("/usr/local/bin/hactl", HACTL)
        lb.sh("chmod +x /usr/local/bin/hactl; systemctl restart haproxy")
        yield lb, *backends


@pytest.fixture
def start(bench, trio, monkeypatch):
    monkeypatch.setattr(watch, "CANARY_HOLD", 1)
    monkeypatch.setattr("surefoot.fleet.host_job.CANARY_HOLD", 0.2)
    monkeypatch.setattr("surefoot.engine.steps.CHECK_PATIENCE", 3)

    def begin(*turns, hosts=("lb", "web1", "web2"), **settings):
        return bench.start(*turns, host=hosts, ssh_config=trio[0].config, cwd="/tmp", **{**SETTINGS, **settings})

    return begin


@contextmanager
def customer(balancer):
    """Counts the answers by their text, and anything else as `failed`."""
    answers, done = Counter(), threading.Event()

    def keep_asking():
        while not done.wait(0.02):
            try:
                with closing(HTTPConnection(balancer.address, 8080, timeout=10)) as connection:
                    connection.request("GET", "/")
                    response = connection.getresponse()
                    answers[response.read().decode().strip() if response.status == 200 else "failed"] += 1
            except (OSError, HTTPException):
                answers["failed"] += 1

    (thread := threading.Thread(target=keep_asking)).start()
    try:
        yield answers
    finally:
        done.set()
        thread.join()


def switching(old, new):
    return {"edit": {"path": "/etc/shop.conf", "old_text": old, "new_text": new, "sudo": True}}


def turn_of(name):
    def is_in(state):
        return f"curl -fsS 'http://127.0.0.1:8404/;csv' | grep -q '^shop,{name},.*,{state},'"

    actions = [switching("page=index", "page=new"), {"run": "sudo systemctl restart shop"}]
    back = f"sudo hactl enable server shop/{name}"
    return [
        step(
            f"Drain {name}", f"sudo hactl disable server shop/{name}", host="lb", check=is_in("MAINT"), temporary=True
        ),
        {
            "title": "Serve the new page",
            "host": name,
            "actions": actions,
            "check": "curl -fsS localhost:8000 | grep -q New",
        },
        step(f"Put {name} back", back, host="lb", check=is_in("no check")),
    ]


def pages(trio):
    return [backend.run("curl -s localhost:8000").stdout.strip() for backend in trio[1:]]


async def test_two_backends_change_behind_haproxy_and_no_request_fails(start, trio, tmp_path):
    lb = trio[0]
    proof = "curl -fsS localhost:8080 localhost:8080 | grep -c New | grep -qx 2"
    banner = {"title": "Note it", "host": "lb", "actions": [{"run": "echo v2 | sudo tee /etc/shop-release"}]}
    bench = start(plan(*turn_of("web1"), *turn_of("web2"), banner, proof=proof, proof_host="lb"), "Done.")
    with customer(lb) as answers:
        trace = await bench.send("Go", "confirm_and_allow")
        assert (trace.result.verdict, pages(trio)) == ("proved", ["New"] * 2), [
            s.check_output for s in trace.plan.steps
        ]
        assert "web1: changed /etc/shop.conf; shop restarted" in [each.message for each in trace.of(ev.Effects)]
        Fleet(bench.app).save(bench.session.id, file := tmp_path / "whole.yaml")

        await bench.restart()
        undone = await bench.undo("undo", ask=True)
        assert [(each.host, each.status) for each in undone.of(ev.UndoEnded)] == [
            (host, "undone") for host in ("lb", "web2", "web1", "")
        ]
        assert pages(trio) == ["Welcome"] * 2 and lb.run("test -e /etc/shop-release").returncode

        rollout = Fleet(bench.app).create(file, ssh_config=lb.config)
        assert [each.name for each in rollout.record.members[0].elsewhere] == ["web1", "web2"]
        if EVERYTHING:
            assert (await fleet.follow(rollout, rollout.run(yes=True))).statuses == ["changed"]
            assert pages(trio) == ["New"] * 2
            assert (await fleet.follow(rollout, rollout.undo())).statuses == ["undone"]
            assert pages(trio) == ["Welcome"] * 2
    assert set(answers) == {"Welcome", "New"}, answers
    with customer(lb) as answers:  # The customer would have noticed.
        trio[1].sh("systemctl restart shop; until curl -s localhost:8000; do sleep 0.05; done")
    assert answers["failed"]


@SLOW
async def test_the_plan_for_two_backends_is_a_runbook_for_any(start, trio, tmp_path):
    bench = start(plan(*turn_of("web1"), *turn_of("web2")), "Done.")
    with customer(trio[0]) as answers:
        assert (await bench.send("Go", "confirm_and_allow")).result.verdict == "proved"
        (runbooks := Fleet(bench.app)).save(bench.session.id, file := tmp_path / "each.yaml")
        assert (await bench.undo()).exit_code == 0 and "web1" not in file.read_text().partition("steps:")[2]
        rollout = runbooks.create(file, ["web1", "web2"], ssh_config=trio[0].config)
        assert (await fleet.follow(rollout, rollout.run(yes=True))).statuses == ["changed"] * 2
        assert pages(trio) == ["New"] * 2
        assert (await fleet.follow(rollout, rollout.undo())).statuses == ["undone"] * 2
    assert (pages(trio), set(answers)) == (["Welcome"] * 2, {"Welcome", "New"})


@pytest.mark.parametrize("planned", [pytest.param(True, marks=SLOW), False])
async def test_a_service_that_crashes_on_the_canary_keeps_the_change_from_the_next(start, trio, planned):
    breaking = "sudo sed -i s/workers=4/workers=99/ /etc/shop.conf; sudo systemctl restart shop"
    steps = [step("Tune", breaking, host="web1,web2"), step("Look", "uptime", host="web1,web2")]
    turns = (plan(*steps, proof="test -e /etc/shop.conf", proof_host="lb"), call("fail_step", reason="It crashes"))
    bench = start(
        *turns if planned else (run(breaking, host="web1,web2"), "Oh."), permission="full", before_images=False
    )
    trace = await bench.send("Go", *["confirm_and_allow", "abort"] * planned)
    assert (ran(trace), trace.result.verdict) == ([("web1", breaking)], "failed")
    assert {(harm.host, harm.name) for each in trace.of(ev.Effects) for harm in each.failed} == {("web1", "shop")}
    trio[1].sh("sed -i s/workers=99/workers=4/ /etc/shop.conf; systemctl restart shop; sleep 0.3")


@SLOW
async def test_a_lock_out_on_the_canary_is_put_back_and_goes_no_further(start, trio):
    cutting = "sudo sed -i '1i account required pam_deny.so' /etc/pam.d/sshd"
    bench = start(run(cutting, host="web1,web2"), "Oh.", permission="full", lockout_timer=20)
    trace = await bench.send("Go", "revert")
    assert (ran(trace), trace.result.verdict, trace.of(ev.Question)[0].hosts) == (
        [("web1", cutting)],
        "failed",
        ("web1",),
    )
    assert {each.host for each in trace.of(ev.Access)} == {"web1"}
    assert all(each.run("grep -q '^account required pam_deny' /etc/pam.d/sshd").returncode for each in trio)


async def test_one_sudo_password_serves_all_hosts_and_a_no_is_not_for_good(start, monkeypatch):
    read, hosts = run("sudo cat /etc/hostname", host="all"), ("web1-pw", "web2-pw", "lb")
    bench = start(run("sudo true", host="web1-pw"), "No.", read, "Done.", hosts=hosts, permission="full")
    assert (await bench.send("Go", "cancel")).statuses == ["failed"]
    trace = await bench.send("Again", {"choice": "submit", "value": PASSWORD})
    assert trace.statuses == ["ok"] * 3 and "[on web2-pw]\nExit code 0\nweb2" in bench.results()[-1]
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", PASSWORD)
    trace = await start(read, "Done.", hosts=hosts, permission="full").send()
    assert (trace.questions, trace.statuses) == ([], ["ok"] * 3)


@SLOW
async def test_a_backend_that_a_rollout_harms_goes_back_while_it_is_drained(start, trio, tmp_path):
    drain, _, back = json.loads(json.dumps(turn_of("NAME")).replace("shop/NAME", "shop/$surefoot_host"))
    tune = {"title": "Tune", "actions": [switching("workers=4", "workers=99"), {"run": "sudo systemctl restart shop"}]}
    steps = [
        {**drain, "check": None},
        {**tune, "when": "always", "check": "sleep 1; curl -fsS localhost:8000"},
        {**back, "check": None},
    ]
    (file := tmp_path / "book.yaml").write_text(
        json.dumps({"surefoot": 1, "goal": "Tune", "hold": 1.5, "steps": steps})
    )
    rollout = Fleet(start().app).create(file, ["web1", "web2"], ssh_config=trio[0].config)
    with customer(trio[0]) as answers:
        outcome = await fleet.follow(rollout, rollout.run(yes=True))
    assert (outcome.hosts["web1"].rolled_back, outcome.hosts["web2"].session) == (True, None), outcome.hosts
    assert (pages(trio), set(answers)) == (["Welcome"] * 2, {"Welcome"})
    assert "MAINT" not in trio[0].sh("curl -fsS 'http://127.0.0.1:8404/;csv'")
