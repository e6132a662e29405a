"""The route that every call takes, and commands on it."""

import asyncio

import pytest

from surefoot import tool
from surefoot.actions import process
from surefoot.core import events as ev
from surefoot.core.text import size
from tests.support.harness import is_alive, run
from tests.support.script import ScriptedCall, call


@pytest.mark.parametrize(
    "bad",
    [
        call("nope"),
        call("propose_command"),
        call("propose_command", command="a\0b"),
        call("read_file", path=["x"]),
        call("propose_plan", steps="[" * 100_000),
        ScriptedCall("propose_command", '{"command": "ls'),
        ScriptedCall("propose_command", '{"command": "\\ud800"}'),
        ScriptedCall("propose_command", "[" * 100_000),
        ScriptedCall("read_file", "[]"),
    ],
    ids=lambda each: each.name,
)
async def test_a_bad_call_comes_back_as_a_result(bench, bad):
    trace = await bench.start(bad, "Sorry.", permission="full").send()
    assert (trace.statuses, trace.exit_code, bench.results()[0][:8]) == (["invalid"], 0, "Invalid:")


async def test_reads_in_one_round_run_side_by_side(bench):
    def release(event):
        if isinstance(event, ev.Output):  # Only the second read prints, while the first is still blocked.
            open(bench.work / "pipe", "w").close()

    await (await asyncio.create_subprocess_exec("mkfifo", bench.work / "pipe")).wait()
    trace = await bench.start([run("cat pipe", timeout=20), run("echo second")], "Done.").send(on_event=release)
    assert trace.statuses == ["ok", "ok"]


@pytest.mark.parametrize(("second", "answers"), [("mkdir a/b/c", ["allow", "allow"]), ("touch b", ["allow", "deny"])])
async def test_after_a_change_fails_or_is_denied_the_rest_of_the_round_does_not_run(bench, second, answers):
    trace = await bench.start([run("touch a"), run(second), run("touch c"), run("ls")], "Oh.").send("Go", *answers)
    assert (trace.statuses[2:], bench.files, len(bench.results())) == (["cancelled"] * 2, ["a"], 4)


@pytest.mark.parametrize(
    ("permission", "statuses", "asked"),
    [
        ("readonly", ["ok", "refused", "refused"], 0),
        ("manual", ["ok"] * 3, 2),
        ("risky", ["ok"] * 3, 1),
        ("full", ["ok"] * 3, 0),
    ],
)
async def test_the_tiers(bench, permission, statuses, asked):
    bench.start(run("ls"), call("write_file", path="f", content="x"), run("touch x"), "Done.", permission=permission)
    assert (await bench.send("Go", *["allow"] * asked)).statuses == statuses


async def test_a_session_grant_is_for_that_exact_command_and_lasts(bench):
    bench.start(run("touch a"), "Ok.", run("touch a"), run("touch a b"), "Ok.")
    await bench.send("Go", "allow_session")
    await bench.restart()
    assert [asked.command for asked in (await bench.send("Go", "deny")).of(ev.Question)] == ["touch a b"]


async def test_long_output_reaches_the_model_as_head_and_tail(bench):
    trace = await bench.start(run("seq 400000"), "Long.").send()
    (result,) = bench.results()
    assert size(result) <= 8192 and result.startswith("Exit code 0\n1\n2\n") and result.endswith("400000\n")
    assert "[... 2681059 bytes omitted ...]" in result
    assert size(live := "".join(event.text for event in trace.of(ev.Output))) < 1_500_000 and live.endswith("400000\n")


async def test_invalid_utf8_is_survived(bench):
    await bench.start(run(r"printf 'a\377b'"), "Ok.").send()
    heading, output = bench.results()[0].split("\n")
    assert ("not UTF-8" in heading, output) == (True, "a\ufffdb")


async def test_a_read_that_overruns_is_killed(bench):
    trace = await bench.start(run("echo start; sleep 60", timeout=0.5), "Slow.").send()
    assert (trace.questions, "timed out" in bench.results()[0]) == ([], True)


WAITS = "echo $$ > pid; until test -e go; do sleep 0.02; done; echo finished"


async def test_a_change_that_overruns_asks_and_can_be_killed(bench):
    trace = await bench.start(run(WAITS, timeout=0.5), "Killed.", permission="full").send("Go", "kill")
    assert (trace.questions, trace.statuses) == (["timeout"], ["failed"])
    assert not is_alive(int((bench.work / "pid").read_text()))


@pytest.mark.parametrize("response", ["wait", "nothing", "leave"])
async def test_a_change_that_overruns_is_waited_for(bench, response):
    def answer(question):
        if response == "leave":
            bench.session.detach()
        (bench.work / "go").touch()
        return "wait" if response == "wait" else None

    trace = await bench.start(run(WAITS, timeout=0.1), "Done.", permission="full").send("Go", answer)
    assert (bench.results(), trace.exit_code, bench.session.state.question) == (["Exit code 0\nfinished\n"], 0, None)


async def test_unattended_waiting_has_an_end(bench, monkeypatch):
    monkeypatch.setattr(process, "UNATTENDED_WAIT", 0.1)
    assert (await bench.start(run(WAITS, timeout=0.1), "Killed.", permission="full").send()).statuses == ["failed"]


async def test_the_listing_tools(bench):
    (bench.work / "-it's $(here)").mkdir()
    (bench.work / "-it's $(here)/inside").touch()
    await bench.start([call("list_directory", path="-it's $(here)"), call("get_system_info")], "Ok.").send()
    listing, system = bench.results()
    assert " inside\n" in listing and "load average" in system


async def test_a_pause_at_one_read_costs_its_neighbours_nothing(bench):
    for name in (".env", ".pgpass"):
        (bench.work / name).write_text(f"in {name}")
    slow = run("for i in 1 2 3; do sleep 0.1; done; echo slow")
    await bench.start([slow, run("cat .env"), run("cat .pgpass")], "Done.").send()
    for _ in range(2):  # One answer for each process.
        await bench.restart()
        trace = await bench.resume("allow")
    assert trace.exit_code == 0
    assert [result.split("\n")[1] for result in bench.results()] == ["slow", "in .env", "in .pgpass"]


async def test_a_cycle_ends_within_a_round_too(bench):
    await bench.start([run("echo x >> log")] * 60, permission="full").send()
    assert (bench.work / "log").read_text() == "x\n" * 7


@pytest.mark.parametrize(
    "misspelt",
    [
        call("propose_command", command="touch made", cwd="elsewhere"),
        call("write_file", path="made", content="x", append=True),
        call("read_file", path=".", host="other"),
        call("propose_plan", steps=[{"title": "A", "cwd": "elsewhere", "actions": [{"run": "touch made"}]}] * 3),
        call("propose_plan", steps=[{"title": "A", "actions": [{"run": "touch made", "cwd": "elsewhere"}]}] * 3),
        call("touch", name="made", folder="elsewhere"),
    ],
)
async def test_an_unknown_argument_makes_a_call_invalid(bench, misspelt):
    def touch(name: str) -> None:
        (bench.work / name).touch()

    trace = await bench.start(misspelt, "Oh.", permission="full", tools=[tool(touch)]).send()
    assert (trace.statuses, bench.files) == (["invalid"], [])
