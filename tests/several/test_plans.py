"""Plans whose steps name their hosts: the draft, the order, failures, undo and `save`."""

from contextlib import closing
from socket import create_server

import pytest
from ruamel.yaml import YAML

from surefoot import SurefootError
from surefoot.api.fleet import Fleet
from surefoot.core import events as ev
from surefoot.views.panel import panel
from surefoot.views.words import Words
from tests.several.kit import SLOW, WEB, plan, ran
from tests.support import fleet
from tests.support.harness import run, step, touching
from tests.support.script import call


def setting(host, **more):
    edit = {"edit": {"path": "conf", "old_text": "v=1", "new_text": "v=2"}}
    return {"title": "Set it", "host": host, "actions": [edit], "check": "grep -q v=2 conf", **more}


def on(host, *names):
    return [{**touching(name), "host": host} for name in names]


def drained(host, *steps):
    out, back = f"echo out {host} >>log; touch out.{host}", f"echo back {host} >>log; rm out.{host}"
    return [
        step(f"Drain {host}", out, host="lb", check=f"test -e out.{host}", temporary=True),
        *steps,
        step(f"Put {host} back", back, host="lb", check=f"test ! -e out.{host}"),
    ]


def saved(bench):
    text, notes = Fleet(bench.app).draft(bench.session.id)
    return YAML(typ="safe").load(text), " ".join(notes)


async def test_neighbouring_steps_run_on_each_host_in_turn(estate):
    bench = estate.start(
        plan(*on("web1,web2", "a", "b"), *on("lb", "c"), proof="test -e b", proof_host="web1,web2"), "Done."
    )
    trace = await bench.send("Go", "confirm_and_allow")
    draft = panel(trace.of(ev.PlanProposed)[0].plan, None, Words("en"))
    assert [row.hosts for row in draft.rows] == ["web1, web2", "web1, web2", "lb"] and draft.proof.hosts == "web1, web2"
    order = [("web1", "touch a"), ("web1", "touch b"), ("web2", "touch a"), ("web2", "touch b"), ("lb", "touch c")]
    assert (ran(trace), trace.steps, trace.result.verdict) == (order, ["verified"] * 5, "proved")
    assert trace.result.usage.requests == 2 and "1. [done, verified] Make a on web1, web2\n" in bench.told()[-1]


@pytest.mark.parametrize("proposal", [
    plan(*on("web1", "a", "b"), touching("c")),
    plan(*on("web1", "a", "b"), *on("wbe2", "c")),
    plan(*on("web1", "a", "b"), proof="test -e b"),
])  # fmt: skip
async def test_a_proposal_must_name_every_host(estate, proposal):
    trace = await estate.start(proposal, "Sorry.").send()
    assert (trace.statuses, trace.plan) == (["invalid"], None)


async def test_a_step_for_another_machine_is_invalid_in_a_session_with_one(bench):
    trace = await bench.start(plan(*on("db", "a", "b", "c")), "Sorry.").send()
    assert (trace.statuses, trace.plan) == (["invalid"], None)


async def test_the_draft_shows_each_distinct_diff_with_its_hosts(estate):
    estate.put("conf", "old\n", ["web1", "web2", "web4"])
    write = {"title": "Write", "host": "web", "actions": [{"write": {"path": "conf", "content": "new\n"}}]}
    trace = await estate.start(plan(write, *on("web", "a", "b")), "Done.").send("Go", "confirm_and_allow")
    row = panel(trace.of(ev.PlanProposed)[0].plan, None, Words("en")).rows[0]
    assert [(each.hosts, "-old" in each.diff) for each in row.actions] == [("web1, web2, web4", True), ("web3", False)]
    assert (trace.questions, estate.contents("conf")) == (["plan"], ["new\n"] * 4)


async def test_the_user_moves_a_step_and_must_place_a_new_one(estate):
    bench = estate.start(plan(*on("web1", "a", "b", "c")), "Done.")

    def edit(asked):
        with pytest.raises(SurefootError, match="Step 2 needs a host"):
            bench.session.answer(asked, "confirm", steps=["Make a", "Something new"])
        return {"choice": "confirm_and_allow", "steps": ["Make a", {"title": "Make b", "hosts": ["balancers"]}]}

    assert ran(await bench.send("Go", edit)) == [("web1", "touch a"), ("lb", "touch b")]


async def test_a_failed_canary_stops_the_rest_and_the_model_mends_only_there(estate):
    estate.put("conf", "v=1\n", WEB[1:])
    turns = [run("touch conf", host="web2"), call("fail_step", reason="No file")]
    bench = estate.start(plan(setting("web"), *on("web", "a", "b")), *turns, permission="full")
    trace = await bench.send("Go", "confirm_and_allow")
    assert (trace.exit_code, ran(trace), trace.of(ev.Question)[-1].message[:6]) == (3, [], "web1: ")
    assert bench.results()[-1].startswith("Refused: not this step (own: web1)")


async def test_a_proof_that_fails_on_the_canary_stops_the_rest(estate):
    proposal = plan(*on("web", "a", "b"), proof="test -e missing", proof_host="web")
    trace = await estate.start(proposal, call("fail_step", reason="No")).send("Go", "confirm_and_allow")
    assert (trace.exit_code, estate.having("a")) == (3, ["web1"])


async def test_a_proof_on_one_host_says_nothing_for_a_step_skipped_on_another(estate):
    proposal = plan(*on("web1", "a"), step("Fail", "false", host="web2"), proof="test -e a", proof_host="web1")
    bench = estate.start(proposal, call("fail_step", reason="No."), "Partly.")
    trace = await bench.send("Go", "confirm_and_allow", "skip")
    assert trace.result.verdict == "unproved" and "web2" in trace.of(ev.Judged)[-1].message


async def test_the_verdict_fails_for_one_host_of_the_proof(estate):
    proposal = plan(*on("web1,web2", "a", "b"), proof="cat b", proof_host="web")
    estate.put("b", "", ["web4"])
    trace = await estate.start(proposal).send("Go", "confirm_and_allow")
    assert (trace.result.verdict, trace.plan.proof_output[:9]) == ("failed", "[on web3]")


async def test_a_checklists_item_is_done_only_once_its_check_holds_on_all_its_hosts(estate):
    done = call("plan", action="update", task_id=0, status="done")
    create = call("plan", action="create", steps=[{"title": "Make a", "host": "web", "check": "test -e a"}])
    turns = (create, run("touch a", host="web,!web3"), done, run("touch a", host="web3"), done, "Done.")
    bench = estate.start(*turns, mode="checklist", permission="full")
    trace = await bench.send()
    assert "[on web3]" in bench.results()[2] and (trace.steps, trace.result.verdict) == (["verified"], "proved")
    assert saved(bench)[0]["steps"] == [
        {"title": "Make a", "when": "needed", "check": "test -e a", "actions": [{"run": "touch a"}]}
    ]


async def test_undo_asks_once_and_drains_each_host_again(estate):
    estate.put("conf", "v=1\n")
    bench = estate.start(plan(*drained("web1", setting("web1")), *drained("web2", setting("web2"))), "Done.")
    await bench.send("Go", "confirm_and_allow")
    await bench.restart()
    undone = await bench.undo("undo", ask=True)
    assert [item.message.partition(": ")[0] for item in undone.of(ev.Question)[0].items] == [
        "lb",
        "web2",
        "lb",
        "lb",
        "web1",
        "lb",
    ]
    assert [(each.host, each.status) for each in undone.of(ev.UndoEnded)] == [
        (host, "undone") for host in ("web2", "web1", "")
    ]
    assert estate.contents("conf") == ["v=1\n"] * 4
    assert estate.contents("log")[0].splitlines()[4:] == ["out web2", "back web2", "out web1", "back web1"]
    assert "run.nothing_to_undo" in (await bench.undo()).codes


async def test_a_conflict_on_one_host_changes_none_unasked(estate):
    estate.put("conf", "v=1\n")
    bench = estate.start(
        call("edit_file", host="web", path="conf", old_text="v=1", new_text="v=2"), "Done.", permission="full"
    )
    await bench.send()
    estate.put("conf", "v=3\n", ["web2"])
    assert ((await bench.undo()).codes, estate.contents("conf")) == (
        ["undo.needs_a_look"],
        ["v=2\n", "v=3\n", "v=2\n", "v=2\n"],
    )
    undone = await bench.undo("undo", ask=True)
    assert (undone.exit_code, undone.of(ev.UndoEnded)[-1].status) == (1, "partly_undone")
    assert estate.contents("conf") == ["v=1\n", "v=3\n", "v=1\n", "v=1\n"]


async def test_rolling_back_ends_a_drain_that_the_plan_left_open(estate):
    estate.put("conf", "v=1\n", ["web1"])
    proposal = plan(*drained("web1", setting("web1")), *drained("web2", setting("web2")))
    await estate.start(proposal, call("fail_step", reason="No file")).send("Go", "confirm_and_allow", "roll_back")
    # web2 must be back before web1 goes out again.
    assert estate.contents("log")[0].splitlines()[2:] == ["out web2", "back web2", "out web1", "back web1"]
    assert estate.contents("conf") == ["v=1\n"]


async def test_the_same_work_for_each_host_is_saved_once_and_rolled_out(estate, tmp_path):
    estate.put("conf", "v=1\n")
    proposal = plan(
        *drained("web1", setting("web1")), *drained("web2", setting("web2")), proof="test -e log", proof_host="lb"
    )
    bench = estate.start(proposal, "Done.")
    await bench.send("Go", "confirm_and_allow")
    book, notes = saved(bench)
    assert [(each.get("host"), each["title"]) for each in book["steps"]] == [
        ("lb", "Drain $surefoot_host"), (None, "Set it"), ("lb", "Put $surefoot_host back"),
    ]  # fmt: skip
    assert "proof" not in book and "The proof is left out" in notes
    (runbooks := Fleet(bench.app)).save(bench.session.id, file := tmp_path / "book.yaml")
    place = {"hosts_file": estate.list, "cwd": estate.cwd}
    with pytest.raises(SurefootError, match="--limit '!lb'"):
        runbooks.create(file, **place)
    rollout = runbooks.create(file, limit=["web3,web4"], **place)
    assert (await fleet.follow(rollout, rollout.run(yes=True))).statuses == ["changed"] * 2
    assert estate.contents("conf") == ["v=2\n"] * 4
    assert (await fleet.follow(rollout, rollout.undo())).statuses == ["undone"] * 2
    assert estate.contents("log")[0].splitlines()[4:] == ["out web3", "back web3", "out web4", "back web4"] * 2
    assert estate.contents("conf") == ["v=2\n", "v=2\n", "v=1\n", "v=1\n"]


@SLOW
async def test_different_work_is_saved_for_just_those_hosts(estate, tmp_path):
    bench = estate.start(plan(*on("lb", "a"), *on("web1,web2", "b", "c")), "Done.")
    await bench.send("Go", "confirm_and_allow")
    assert [each["host"] for each in saved(bench)[0]["steps"]] == ["lb", "web1", "web1", "web2", "web2"]
    (runbooks := Fleet(bench.app)).save(bench.session.id, file := tmp_path / "book.yaml")
    with pytest.raises(SurefootError, match="Leave out --host"):
        runbooks.create(file, ["web3"])
    estate.path("web2", "c").unlink()
    rollout = runbooks.create(file, hosts_file=estate.list, cwd=estate.cwd)
    assert (await fleet.follow(rollout, rollout.run(yes=True))).cells("lb") == [*["holds"] * 4, "verified"]
    assert estate.having("c") == ["web1", "web2"]


async def test_a_draft_for_a_group_is_saved_for_any_host(estate):
    bench = estate.start(plan(*on("web", "a", "b"), proof="test -e b", proof_host="web"))
    await bench.send()
    book, _ = saved(bench)
    assert ([each.get("host") for each in book["steps"]], book["proof"], book.get("proof_host")) == (
        [None] * 2,
        "test -e b",
        None,
    )


async def test_the_report_says_where_each_thing_happened(estate):
    estate.put("conf", "v=1\n")
    bench = estate.start(plan(*drained("web1", setting("web1"))), "Done.")
    await bench.send("Go", "confirm_and_allow")
    report = bench.app.report(bench.session.id)
    assert all(text in report for text in ("| lb: Drain web1 |", "** lb: Command", "web1:/", "** web1: "))


async def test_a_write_that_is_moved_asks_before_it_replaces_what_the_draft_did_not_show(estate):
    estate.put("conf", "precious\n", ["lb"])
    write = {"title": "Write", "host": "web1", "actions": [{"write": {"path": "conf", "content": "new\n"}}]}
    moved = {"choice": "confirm_and_allow", "steps": [{"title": "Write", "hosts": ["lb"]}]}
    trace = await estate.start(plan(write, *on("web1", "a", "b")), "Denied.").send("Go", moved, "deny")
    assert "-precious" in trace.of(ev.Question)[1].diff and estate.contents("conf") == ["precious\n"]


@SLOW
async def test_a_replan_for_the_hosts_that_are_left(estate):
    estate.put("conf", "v=1\n", ["web1", "web3"])
    first = plan(setting("web[1:3]"), *on("web[1:3]", "a", "b"))
    bench = estate.start(first, call("fail_step", reason="No file"), plan(setting("web3"), *on("web3", "a")), "Done.")
    trace = await bench.send("Go", "confirm_and_allow", "replan", "confirm_and_allow")
    assert "[failed] Set it on web2" in bench.told(2)[-1] and "[pending] Make a on web2, web3" in bench.told(2)[-1]
    assert (trace.exit_code, estate.having("a"), estate.contents("conf")) == (0, ["web1", "web3"], ["v=2\n"] * 2)


@SLOW
async def test_a_host_that_cannot_be_reached_spoils_a_proposal_and_is_named_by_undo(estate, sshd, tmp_path):
    config = tmp_path / "config"
    sshd.write_config(config, numbered=2)
    for name in ("box1", "box2"):
        estate.path(name).mkdir()
    turns = (call("write_file", host="all", path="a", content="a"), "Done.", plan(*on("all", "a", "b", "c")), "Sorry.")
    bench = estate.bench.start(*turns, host=["box1", "box2"], ssh_config=config, cwd=estate.cwd, permission="full")
    await bench.send()
    with closing(create_server(("127.0.0.1", 0))) as spare:
        sshd.write_config(config, numbered=2, first=f"Host box2\n  Port {spare.getsockname()[1]}")
    await bench.restart()
    assert (await bench.send()).plan is None and "box2 cannot be reached" in bench.results()[-1]
    assert "undo.needs_a_look" in (await bench.undo()).codes and estate.path("box1", "a").exists()
    undone = await bench.undo("undo", ask=True)
    assert (undone.exit_code, [estate.path(name, "a").exists() for name in ("box1", "box2")]) == (1, [False, True])
    assert "box2" in undone.of(ev.UndoEnded)[-1].message
