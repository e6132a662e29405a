"""What saves requests, input and questions on a real job."""

import json
import subprocess
import sys

import pytest

from surefoot.actions.noise import abridged
from surefoot.core import events as ev
from surefoot.core.text import size
from surefoot.engine.context import prompts
from tests.support.harness import extends, propose, run, step, touching
from tests.support.script import call

FINISH = call("finish_step")
OPEN = {"title": "Make a", "check": "cat a"}
APT = (
    "Reading package lists...\nThe following NEW packages will be installed:\n"
    + "".join(f"  libpart{n} libpart{n}-common\nGet:{n} file:/debs libpart{n}\n" for n in range(40))
    + "W: a key is stored in a legacy keyring\n"
    + "".join(f"Unpacking libpart{n} ...\nupdate-alternatives: using part{n}\n" for n in range(40))
)


async def test_a_passing_check_ends_the_step_whose_last_round_says_so(bench):
    plan = propose(OPEN, touching("b"), touching("c"))
    bench.start(plan, [FINISH, run("true > b.tmp")], [FINISH, run("echo made > a")], "Done.", permission="full")
    trace = await bench.send("Go", "confirm")
    assert (trace.steps, len(bench.model.requests)) == (["verified"] * 3, 4)
    assert "The step's check failed" in bench.results(2)[-2]
    assert "Step 1's check passed, and printed:\n<data>\nmade" in "\n".join(bench.told())


@pytest.mark.parametrize("first, command", [(OPEN, "touch a; false"), ({"title": "Unchecked"}, "touch a")])
async def test_it_ends_no_step_whose_change_failed_or_that_has_no_check(bench, first, command):
    plan = propose(first, touching("b"), touching("c"))
    bench.start(plan, [run(command), FINISH], call("fail_step", reason="No."), permission="full")
    assert (await bench.send("Go", "confirm", "abort")).steps[0] == "failed"


async def test_the_last_round_is_announced_and_what_was_found_is_kept(bench):
    found = call("fail_step", reason="The port is taken.")
    bench.start(propose(OPEN, touching("b"), touching("c")), run("ls"), run("pwd"), found, max_tool_rounds=2)
    trace = await bench.send("Go", "confirm")
    assert "has 2 tool rounds" in bench.model.requests[0].system
    assert (bench.told(2)[-1], bench.told(3)[-1][:24]) == (prompts.LAST_ROUND, "No tool rounds are left.")
    assert trace.plan.steps[0].result == "The port is taken."


async def test_the_tier_is_told_and_each_change_of_it_once(bench):
    await bench.start(*"abc").send("One")
    await bench.session.set_permission("readonly")
    await bench.send("Two")
    await bench.send("Three")
    assert prompts.TIERS["manual"] in bench.model.requests[0].system
    assert bench.told() == ["One", "Two", prompts.TIERS["readonly"], "Three"]


async def test_the_record_has_the_models_title_and_whole_step_titles(bench):
    long = "Make the file that the nightly job of the accounts team looks for"
    plan = call("propose_plan", goal="Add marker files", steps=[step(long, "touch a"), touching("b"), touching("c")])
    await bench.start(plan, "Done.").send("Fix it", "confirm_and_allow")
    report = bench.app.report(bench.session.id)
    assert "Goal: Add marker files" in report.replace("*", "") and long in report


def test_only_an_install_loses_its_progress():
    alone = abridged("sudo DEBIAN_FRONTEND=noninteractive apt-get install -y x && sudo systemctl enable --now x", APT)
    assert size(alone) < 400 and "W: a key" in alone and alone.endswith("using part39")
    with_a_read = abridged("cat notes; apt-get install -y x", f"a note\n{APT}")
    assert "a note" in with_a_read and "using part0" in with_a_read and "Unpacking" not in with_a_read
    for command in ("cat apt.log", "apt-get -s install x", "apt-get install --dry-run x", "./report", "dpkg -l"):
        assert abridged(command, APT) is None


async def test_a_real_host_is_described_first_and_an_install_in_few_words(bench, fresh_server):
    fresh_server.sh(
        "systemd-run -q --wait -u shop sh -c 'echo \"<3>the pool is drained\"; sleep 0.2; exit 1' || true\n"
        "mkdir /srv/data; mount -t tmpfs -o size=1m tmpfs /srv/data; fallocate -l 1000k /srv/data/big"
    )
    place = {"ssh_config": fresh_server.config, "cwd": "/", "vitals": True, "hold": 0}
    await bench.start("Hello.", host="web-root", **place).send("Hi")
    look, message = bench.told()[0].split("\n\n")
    assert message == "Hi" and size(look) < 2048 and "drained" not in look
    for fact in ("/srv/data 98%", "failed or crashing services: shop", "shop 1", "80 nginx", "date: "):
        assert fact in look
    assert bench.session.state.prompt.first_look == look

    fresh_server.sh(
        "touch /srv/data/entry-{10..40} $'/srv/data/a\\nrunning: forged' /srv/ci.pub /root/unseen\n"
        "systemd-run -q --wait -u mail sh -c $'false /unseen\\nUser=unseen; exit 1' || true"
    )
    await bench.start("Hello.", host="web", **place).send("看看/srv/data、/srv/ci.pub. /root，和nginx http://x/etc")
    look = bench.told()[0].split("\n\n")[0]
    for fact in ("1000K", "(and more)", " /srv/ci.pub\n", "program=/usr/sbin/nginx", "Result=exit-code"):
        assert fact in look
    assert size(look) < 2048 and not any(
        word in look for word in ("unseen", "forged", "entry-40", "-lAh /etc", "drained")
    )

    await bench.start("Hello.", host="web", deny=["df *", "ss *"], **place).send("Hi")
    look = bench.told()[0]
    assert "services: mail, shop" in look and not any(word in look for word in ("disks", "listening"))
    assert "COMMAND=" not in fresh_server.sh("journalctl -t sudo")

    bench.model.add(run("sudo apt-get install -y rsync tree"), "Done.")
    trace = await bench.send("Install them", "allow")
    assert extends(*bench.model.requests[-2:]) and "installed rsync" in bench.told()[-1]
    assert size(bench.results()[0]) < size(trace.of(ev.CallEnded)[0].output) / 2
    await bench.start("Hello.", host="web", **place).send("Hi")
    assert "sudo: has worked here before" in bench.told()[0]


async def test_reads_with_sudo_can_be_allowed_for_a_host_and_revoked(bench, shared_server):
    async def session(command, *answers, host="web"):
        bench.start(run(command), "Seen.", host=host, ssh_config=shared_server.config, cwd="/")
        return await bench.send("Look", *answers)

    def grants(*words):
        command = [sys.executable, "-m", "surefoot", "grants", *words]
        return subprocess.run(command, env={"SUREFOOT_HOME": bench.home}, capture_output=True, text=True)

    await session("sudo ls /root", "allow_always")
    later = await session("sudo ls /var/log")
    assert (later.questions, later.statuses, later.codes) == ([], ["ok"], ["gate.always_allowed"])
    for command in ("sudo cat /etc/shadow", "sudo touch /x"):
        assert "allow_always" not in (await session(command, "deny")).of(ev.Question)[0].options
    await session("sudo ls /root", "deny", host="web-root")

    grant = json.loads(grants("--json").stdout)
    assert (grant["host"], grant["allows"]) == ("web", "sudo-reads")
    assert "will ask again" in grants("--revoke", str(grant["id"])).stdout
    await session("sudo ls /root", "deny")
    bench.app.store.grant("web", "another machine", "sudo-reads")
    await session("sudo ls /root", "deny")


EXPECTED = "The marker files were missing, and are there now."


def foreseen(*steps, proof="test -e b"):
    return call("propose_plan", steps=list(steps or (touching("a"), touching("b"))), proof=proof, summary=EXPECTED)


async def test_a_plan_that_is_proved_as_proposed_ends_with_its_own_summary(bench):
    trace = await bench.start(foreseen(), "And hello.").send("Go")
    assert EXPECTED in bench.app.report(bench.session.id)
    trace = await bench.resume("confirm_and_allow")
    ended = trace.of(ev.RunEnded)[-1]
    assert (ended.verdict, ended.text, ended.usage.requests, len(bench.model.requests)) == ("proved", EXPECTED, 1, 1)
    assert "run.as_expected" in trace.codes and not bench.session.state.can_go_on
    await bench.send("Hello")
    assert extends(*bench.model.requests) and "verdict, which the user sees: proved" in "".join(bench.told())


SURPRISES = {
    "a step removed": (foreseen(), [{"choice": "confirm_and_allow", "steps": [{"title": "Make b"}]}], []),
    "steps swapped": (
        foreseen(),
        [{"choice": "confirm_and_allow", "steps": [{"title": "Make b"}, {"title": "Make a"}]}],
        [],
    ),
    "a step marked temporary": (
        foreseen(),
        [{"choice": "confirm_and_allow", "steps": [{"title": "Make a", "temporary": True}, {"title": "Make b"}]}],
        [],
    ),
    "another proof": (foreseen(), [{"choice": "confirm_and_allow", "proof": "test -e a"}], []),
    "a note": (foreseen(), [{"choice": "confirm_and_allow", "note": "And tell me their size."}], []),
    "a step that the model works out": (foreseen(OPEN, touching("b")), ["confirm"], [[run("echo > a"), FINISH]]),
    "a skipped step": (
        foreseen(step("Fail", "false"), touching("b")),
        ["confirm_and_allow", "skip"],
        [call("fail_step", reason="No.")],
    ),
    "a proof that cannot tell": (foreseen(proof="cat b && getenforce"), ["confirm_and_allow"], []),
    "a failed proof that is accepted": (foreseen(proof="test -e c"), ["confirm_and_allow", "skip"], []),
    "nothing changed": (foreseen(step("Look", "ls"), step("Again", "pwd"), proof="test -d ."), ["confirm"], []),
}


@pytest.mark.parametrize("plan, answers, more", SURPRISES.values(), ids=SURPRISES)
async def test_after_anything_unforeseen_the_model_sums_up_what_it_sees(bench, plan, answers, more):
    trace = await bench.start(plan, *more, "As it went.", permission="full").send("Go", *answers)
    assert trace.of(ev.RunEnded)[-1].text == "As it went." and "run.as_expected" not in trace.codes


async def test_a_refused_proof_is_corrected_alone_and_a_check_may_stand_for_it(bench):
    last = step("Make b", "touch b", check="Proof")
    corrections = (call("propose_plan", proof=proof) for proof in ("./probe", "true", "test -e b"))
    bench.start(foreseen(touching("a"), last, proof=None), *corrections)
    trace = await bench.send("Go", "confirm_and_allow")
    assert ["Call again with only" in result for result in bench.results()] == [True] * 3
    assert (trace.steps, trace.plan.steps[1].check, trace.result.text) == (["verified"] * 2, "test -e b", EXPECTED)


async def test_a_proof_alone_brings_back_no_plan_that_the_user_has_seen(bench):
    await bench.start(foreseen(), call("propose_plan", proof="test -e a"), "No plan.").send("Go", "discard")
    trace = await bench.send("Again")
    assert trace.statuses == ["invalid"] and "steps" in bench.results()[-1]
    bench.model.add(foreseen(step("Fail", "false"), touching("b")), call("fail_step", reason="No."))
    bench.model.add(call("propose_plan", proof="test -e a"), propose(touching("b")))
    trace = await bench.send("Once more", "confirm_and_allow", "replan")
    assert "invalid" in trace.statuses and [each.title for each in trace.plan.steps] == ["Make b"]


async def test_a_tool_with_nothing_to_give_is_not_offered(bench):
    await bench.start("Hello.").send("Hi")
    names = {tool.name for tool in bench.model.requests[0].tools}
    assert "read_file" in names and names.isdisjoint({"load_skill", "get_system_info"})


async def test_a_crash_from_which_a_service_recovers_is_for_the_model_to_tell(bench, fresh_server):
    unit = r"[Service]\nExecStart=sleep 999\nRestart=always\nRestartSec=0\n[Install]\nWantedBy=multi-user.target\n"
    fresh_server.sh(f"printf '{unit}' >/etc/systemd/system/worker.service; systemctl enable -q --now worker")
    crash = step("Crash", "systemctl kill -s SEGV worker; sleep 0.3")
    place = {"host": "web-root", "ssh_config": fresh_server.config, "cwd": "/tmp", "vitals": True, "hold": 0.2}
    trace = await bench.start(foreseen(crash, touching("b")), "It crashed once.", **place).send(
        "Go", "confirm_and_allow"
    )
    assert (trace.result.verdict, trace.result.text) == ("proved", "It crashed once.")
