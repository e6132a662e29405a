"""A built wheel, installed into an empty environment outside the checkout."""

import json
import re
import shutil
import subprocess
import sys
import urllib.request
from pathlib import Path

import pytest

from tests.cli.executable import Conversation, Executable, answer
from tests.support.harness import propose, touching
from tests.support.model_server import ModelServer

ROOT = Path(__file__).parents[2]
UV = shutil.which("uv", path=Path(sys.executable).parent)


@pytest.mark.skipif(not (UV and shutil.which("npm")), reason="needs uv and npm")
@pytest.mark.timeout(400)
def test_the_wheel_runs_the_main_job_and_serves_the_page(bench, tmp_path):
    def uv(*arguments):
        subprocess.run([UV, "--quiet", *map(str, arguments)], check=True, cwd=tmp_path)

    uv("build", "--wheel", "--python", sys.executable, ROOT, "--out-dir", "dist")
    uv("venv", "--python", sys.executable, "empty")
    uv("pip", "install", "--python", "empty", "-c", ROOT / "requirements/test.txt", *tmp_path.glob("dist/*.whl"))
    with ModelServer(propose(*map(touching, "abc")), "Done.") as server:
        environment = Executable(bench.home, bench.work, server).env
        environment.pop("PYTHONDONTWRITEBYTECODE", None)  # Or both starts would compile every library.

        def start(*arguments):
            pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
            command = [tmp_path / "empty/bin/surefoot", *arguments]
            return subprocess.Popen(command, env=environment, cwd=bench.work, text=True, **pipes)

        with start("run", "--json", "Make three files") as process:
            talk = Conversation(process)
            talk.send(answer(talk.until("question"), "confirm_and_allow"))
            assert (talk.finish()["exit_code"], bench.files) == (0, list("abc"))
        with start("web", "--no-open", "--port", "0") as process:
            try:
                origin, token = re.search(r"(http://[\d.:]+)\S*token=([\w-]+)", process.stdout.readline()).groups()
                fetch = urllib.request.build_opener(urllib.request.ProxyHandler({})).open
                script = re.search(r'<script[^>]* src="\.?([^"]+)"', fetch(origin).read().decode())[1]
                assert len(fetch(origin + script).read()) > 10_000
                assert "Make three files" in json.dumps(json.load(fetch(f"{origin}/api/sessions?token={token}")))
            finally:
                process.terminate()
