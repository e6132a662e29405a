import json
import os
import signal
import subprocess

import pytest

from tests.cli.executable import answer, lines, of
from tests.support.harness import propose, run, step, touching
from tests.support.script import call, fail, hang

THREE = propose(touching("a"), touching("b"), touching("c"))


def test_a_plan_runs_through_bad_lines_and_an_edit(surefoot, server):
    server.add(THREE, "All 完成.")
    (surefoot.work / "notes.txt").write_text("attached words")
    talk = surefoot.json("--attach", "notes.txt", "run", "Make files")
    question = talk.until("question")
    bad = ["{oops\n", "[1]\n", '{"type":"dance"}\n', '{"type":"answer"}\n', answer({"id": "stale"}, "confirm")]
    bad += [answer(question, "maybe"), answer(question, "confirm", steps=[]), answer(question, "confirm", steps=5)]
    for line in bad:
        talk.send(line)
        assert talk.until("error")["message"]
    talk.send("\r\n\ufeff" + answer(question, "confirm_and_allow", steps=["Make c", "Make a"]).replace("\n", "\r\n"))
    result = talk.finish()

    assert talk.events[0]["type"] == "session"
    assert (result["exit_code"], result["text"], result["resume"]) == (0, "All 完成.", None)
    assert [(s["title"], s["evidence"]) for s in result["plan"]["steps"]] == [
        ("Make c", "verified"),
        ("Make a", "verified"),
    ]
    assert result["usage"]["requests"] == 2
    assert {"title", "state", "evidence", "result"} <= of(talk.events, "plan")[0]["plan"]["steps"][0].keys()
    assert "".join(event["text"] for event in of(talk.events, "text")) == "All 完成."
    assert not of(talk.events, "prompt") + of(talk.events, "told")
    assert "attached words" not in json.dumps(talk.events) and '"replay"' not in json.dumps(talk.events)
    assert "attached words" in json.dumps(server.requests[0])


async def test_an_early_answer_waits_for_its_question(surefoot, bench):
    await bench.start(THREE).send()
    shown = surefoot.shown(bench.session.id)
    assert (shown["status"], shown["host"], shown["plan"]["state"]) == ("waiting", "local", "draft")
    early = answer({"id": "stale"}, "confirm") + answer(shown["question"], "confirm").strip()
    done = surefoot("resume", shown["id"][:6], "--json", input=early)
    events = lines(done)

    assert [question["kind"] for question in of(events, "question")] == ["plan", "approval"]
    assert len(of(events, "error")) == 1
    assert (done.returncode, events[-1]["exit_code"], events[-1]["resume"]) == (3, 3, shown["id"])
    assert bench.files == []


@pytest.mark.parametrize("stdin", ["null", "closed", "file"])
async def test_the_end_of_any_input_leaves_the_question_open(surefoot, bench, stdin, tmp_path):
    await bench.start(THREE).send()
    (tmp_path / "input").write_text(answer({"id": "stale"}, "confirm"))
    with open(tmp_path / "input") as file:
        ways = {"null": {"stdin": subprocess.DEVNULL}, "closed": {"preexec_fn": lambda: os.close(0)}}
        done = surefoot("resume", bench.session.id, "--json", **ways.get(stdin, {"stdin": file}))
    assert (done.returncode, len(of(lines(done), "question"))) == (3, 1)


@pytest.mark.parametrize("how", ["stop", signal.SIGINT, signal.SIGTERM, signal.SIGHUP])
async def test_a_stop_or_a_signal_kills_the_command(surefoot, bench, how):
    await bench.start(propose(step("Wait", "echo $$; sleep 60"), touching("b"), touching("c"))).send()
    talk = surefoot.json("resume", bench.session.id)
    talk.send(answer(talk.until("question"), "confirm_and_allow"))
    talk.until("output")
    if how == "stop":
        talk.send('{"type":"stop"}\n')
        talk.send(answer(talk.until("question"), "abort"))
    else:
        talk.process.send_signal(how)
    result = talk.finish()
    assert result["exit_code"] == (1 if how == "stop" else 130)
    assert [each["state"] for each in result["plan"]["steps"]] == ["failed", "pending", "pending"]
    assert of(talk.events, "call_ended")[0]["status"] == "cancelled"


async def test_a_stop_reaches_an_undo_that_is_still_connecting(surefoot, bench, sshd, tmp_path):
    config = sshd.write_config(tmp_path / "config")
    write = call("write_file", path=str(bench.work / "a"), content="new")
    await bench.start(write, "Done.", host="box", ssh_config=config).send("Go", "allow")
    sshd.write_config(config, first="Host box\n  ProxyCommand sleep 20")
    events = lines(surefoot("undo", bench.session.id, "--yes", "--json", input='oops\n{"type":"stop"}\n'))
    assert [event["type"] for event in events] == ["session", "error", "error", "result"]
    assert (events[-1]["exit_code"], bench.files) == (130, ["a"])


def test_a_wrong_key_keeps_the_message_for_resume(surefoot, server):
    server.add(fail(401, "Incorrect API key"), "Hello.")
    done = surefoot("run", "My careful words", "--json")
    events = lines(done)
    assert (done.returncode, done.stderr, len(of(events, "error"))) == (2, "", 1)

    done = surefoot("resume", events[-1]["resume"])
    assert (done.returncode, done.stdout.splitlines()[0]) == (0, "Hello.")
    assert json.dumps(server.requests[1]).count("My careful words") == 1


def test_a_broken_pipe_is_quiet_and_stops_the_run(surefoot, server):
    server.add(run("echo one; sleep 0.2; echo two"), hang())
    talk = surefoot.json("run", "Look")
    talk.until("session")
    talk.process.stdout.close()
    assert (talk.process.wait(30), talk.process.stderr.read()) == (130, "")
    assert surefoot.shown()["status"] == "interrupted"


@pytest.mark.parametrize(
    ("arguments", "env", "named"),
    [
        (("run", "hi"), {"SUREFOOT_MODEL": ""}, "SUREFOOT_MODEL"),
        (("run", "hi", "--attach", "absent.txt"), {}, "absent.txt"),
        (("run", "hi", "--permision", "full"), {}, "--permission"),
        (("run", "hi"), {"SUREFOOT_LANGUAGE": "klingon"}, "SUREFOOT_LANGUAGE"),
        (("show", "nope"), {"SUREFOOT_LANGUAGE": "zh"}, "会话"),
        ((), {}, "surefoot run"),
    ],
)
def test_what_cannot_start_is_an_error_and_a_result(surefoot, arguments, env, named):
    done = surefoot("--json", *arguments, env=env)
    error, result = lines(done)
    assert (done.returncode, done.stderr, error["type"]) == (2, "", "error")
    assert named in error["message"]
    assert result["exit_code"] == 2 and {"text", "plan", "usage"} <= result.keys()
