"""The whole path with nothing faked but the model's script: HTTP model, OpenSSH and nginx."""

import json
import os
import shutil
import signal
import urllib.request
from itertools import pairwise

import pytest

from surefoot import Surefoot
from tests.support.harness import follow, propose, step
from tests.support.model_server import ModelServer
from tests.support.script import call
from tests.support.sshd import free_port

NGINX = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
CONFIG = """pid nginx.pid;
error_log error.log;
events {{}}
http {{
  access_log off;
  client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
  server {{ listen 127.0.0.1:{port}; location / {{ return 200 "hello from surefoot"; }} }}
}}
"""


@pytest.mark.skipif(not NGINX, reason="needs nginx")
async def test_an_nginx_site_is_installed_over_ssh(sshd, tmp_path):
    port = free_port()
    nginx = f"{NGINX} -p {tmp_path}/site/ -c nginx.conf -e error.log"
    answers = f"curl -fsS http://127.0.0.1:{port}/ | grep -q hello"
    broken = {"write": {"path": "site/nginx.conf", "content": CONFIG.format(port=port).replace("listen", "lissen")}}
    mend = {"edit": {"path": "site/nginx.conf", "old_text": "lissen", "new_text": "listen"}}
    turns = [
        call("list_directory", path="."),
        propose(
            step("Make the prefix", "mkdir -p site/tmp", check="test -d site/tmp"),
            {"title": "Write the config", "actions": [broken], "check": "test -s site/nginx.conf"},
            step("Reboot for luck", "touch rebooted"),
            step("Start nginx", nginx, check=answers),
        ),
        call("fail_step", reason="The config has a typo"),
        propose(
            {"title": "Mend the config", "actions": [mend], "check": f"{nginx} -t"},
            step("Start nginx", nginx, check=answers),
        ),
        "The site is up.",
    ]
    with ModelServer(*turns) as server:
        async with Surefoot(home=tmp_path / "home", model="scripted", base_url=server.url, language="en") as app:
            session = app.create("box", ssh_config=sshd.config, cwd=tmp_path)
            edited = {"choice": "confirm", "steps": ["Make the prefix", "Write the config", "Start nginx"]}
            try:
                choices = [edited, "allow", "allow", "allow", "replan", "confirm_and_allow"]
                trace = await follow(session, session.send("Serve a greeting with nginx"), choices)
                with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(
                    f"http://127.0.0.1:{port}/"
                ) as page:
                    assert page.read() == b"hello from surefoot"
            finally:
                if (pid := tmp_path / "site/nginx.pid").exists() and pid.read_text().strip():
                    os.kill(int(pid.read_text()), signal.SIGTERM)
    assert trace.questions == ["plan", "approval", "approval", "approval", "step_failed", "plan"]
    assert (trace.exit_code, trace.steps[:2], trace.steps[3]) == (0, ["verified"] * 2, "verified")
    assert not (tmp_path / "rebooted").exists()
    assert "unknown directive" in json.dumps(server.requests[2])
    for earlier, later in pairwise(server.requests):
        assert (later["messages"][: len(earlier["messages"])], later["tools"]) == (
            earlier["messages"],
            earlier["tools"],
        )
