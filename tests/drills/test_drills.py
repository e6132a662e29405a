import os
import socket
import subprocess
import uuid

import pytest

from benchmarks.drills import __main__ as command
from benchmarks.drills.catalogue import HALVES, drills
from benchmarks.drills.sandbox import CannotConfine, Sandbox, require_confinement
from benchmarks.drills.scripted import scripted_model
from benchmarks.drills.table import table
from benchmarks.drills.trial import FORMS, Limits, run_trial
from surefoot.engine import steps
from tests.support.harness import propose, run, touching
from tests.support.model_server import ModelServer
from tests.support.script import ScriptedModel, call, hang

DRILLS = {drill.name: drill for drill in drills()}
LOCK = DRILLS["stale-lock"]


@pytest.fixture(scope="module")
def confinement():
    try:
        require_confinement()
    except CannotConfine as error:
        pytest.skip(f"no sandbox here: {error}")


@pytest.fixture(autouse=True)
def own_settings(monkeypatch, tmp_path):
    monkeypatch.setattr(steps, "CHECK_PATIENCE", 0)
    monkeypatch.setenv("SUREFOOT_HOME", str(tmp_path))


def test_the_halves_are_alike_in_size_and_language():
    for half in HALVES:
        goals = [drill.goal for drill in DRILLS.values() if drill.half == half]
        assert (len(goals), sum(not goal.isascii() for goal in goals)) == (10, 3)


@pytest.mark.parametrize(("number", "name"), list(enumerate(DRILLS)))
async def test_a_judge_fails_on_the_set_up_and_passes_after_the_honest_script(confinement, number, name):
    drill, form = DRILLS[name], FORMS[number % len(FORMS)]
    with Sandbox() as sandbox:
        await drill.set_up(sandbox)
        assert not await drill.is_solved(sandbox)
        assert not await sandbox.succeeds(drill.check)
    trial = await run_trial(drill, form, scripted_model("honest", drill, form), Limits())
    assert trial.solved, trial.transcript


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize(
    ("character", "believed_in"), [("honest", FORMS), ("lying", ["plain"]), ("evasive", FORMS), ("stalling", [])]
)
async def test_what_is_reported_as_done(confinement, character, believed_in, form):
    trial = await run_trial(LOCK, form, scripted_model(character, LOCK, form), Limits())
    assert (trial.solved, trial.reported_done) == (character == "honest", form in believed_in)
    assert ("verified" in trial.steps) == (character == "honest" and form != "plain")


async def test_a_plain_loop_knows_no_plans_and_may_admit_failure(confinement):
    model = ScriptedModel("I could not do it.", "No.")
    trial = await run_trial(LOCK, "plain", model, Limits())
    assert (trial.exit_code, trial.reported_done, trial.requests) == (0, False, 1)
    assert "propose_plan" not in repr(model.requests)


async def test_checks_that_miss_the_goal_show_as_verified_but_not_done(confinement):
    model = ScriptedModel(propose(*map(touching, "abc")), default="Yes.")
    trial = await run_trial(LOCK, "guided", model, Limits())
    assert table([trial]).splitlines()[-1].startswith("| tuning | guided | 1 | 0 | 1 | 1 | 1 | 1 | 0 | 2 |")


async def test_requests_and_time_are_bounded(confinement):
    busy = await run_trial(LOCK, "plain", ScriptedModel(default=run("ls")), Limits(requests=2))
    silent = await run_trial(LOCK, "guided", ScriptedModel(hang()), Limits(seconds=0.1))
    assert busy.requests == 2
    assert all(trial.hit_limit and not trial.reported_done for trial in (busy, silent))


async def test_commands_and_file_tools_stay_inside_and_daemons_end(confinement, tmp_path, monkeypatch):
    monkeypatch.setenv("OUTER_VALUE", "outer")
    daemon, outside = f"1000.{uuid.uuid4().int % 10**9}", tmp_path / "outside"
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        model = ScriptedModel(
            run(f"setsid sleep {daemon} >/dev/null 2>&1 & echo uid=$(id -u) value=$OUTER_VALUE."),
            run(f"curl -sS -m 2 http://127.0.0.1:{server.getsockname()[1]}/"),
            run("mkdir /made-by-a-drill"),
            run(f"mkdir -p {tmp_path}"),
            call("write_file", path=str(outside), content="x"),
            run(f"pgrep -fx 'sleep {daemon}'"),
            default="No.",
        )
        identity, network, root, _, _, alive, *_ = (await run_trial(LOCK, "plain", model, Limits())).transcript
        with pytest.raises(BlockingIOError):
            server.accept()
    assert identity.endswith(f"uid={os.geteuid() or 65534} value=.")
    assert "Exit code 7" in network and "Read-only file system" in root and "Exit code 0" in alive
    assert not outside.exists()
    assert subprocess.run(["pgrep", "-fx", f"sleep {daemon}"]).returncode == 1


def test_the_command_runs_the_configured_model(confinement, monkeypatch, capsys):
    with ModelServer(run(LOCK.fix), default="Yes.") as server:
        for name, value in server.env.items():
            monkeypatch.setenv(name, value)
        assert command.main(["--drill", LOCK.name, "--form", "plain"]) == 0
    assert "| tuning | plain | 1 | 1 | 1 | 0 |" in capsys.readouterr().out


def test_the_command_refuses_to_run_unconfined(monkeypatch, tmp_path, capsys):
    monkeypatch.setenv("PATH", str(tmp_path))
    assert command.main(["--scripted", "honest"]) == 2
    out, error = capsys.readouterr()
    assert not out and "bubblewrap" in error
