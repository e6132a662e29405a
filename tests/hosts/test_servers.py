"""The real servers that other tests rely on."""

import subprocess
import sys
import time
from pathlib import Path

from tests.support.servers import PASSWORD


def ssh(server, alias, command, text=""):
    arguments = ["ssh", "-F", server.config, "-o", "BatchMode=yes", alias, command]
    return subprocess.run(arguments, input=text, capture_output=True, text=True).stdout.strip()


def test_each_login_has_its_kind_of_sudo(shared_server):
    assert ssh(shared_server, "web", "sudo -n id -u") == "0"
    assert ssh(shared_server, "web-pw", "sudo -n id -u || id -un") == "dev"
    assert ssh(shared_server, "web-pw", "sudo -S id -u", PASSWORD) == "0"
    assert ssh(shared_server, "web-plain", "sudo -n id -u || id -un") == "guest"
    assert ssh(shared_server, "web-root", "systemctl is-active nginx") == "active"


def test_a_server_keeps_its_own_files_and_packages_over_a_reboot(fresh_server, shared_server):
    server = fresh_server
    server.install("redis-server")
    server.sh("nft add table inet mine")
    identity = server.sh("cat /etc/machine-id")
    assert identity != shared_server.sh("cat /etc/machine-id")
    assert shared_server.run("command -v redis-cli || nft list table inet mine").returncode != 0
    server.reboot()
    assert ssh(server, "web", "redis-cli ping") == "PONG"
    assert server.sh("nft list tables; cat /etc/machine-id") == identity


def test_a_killed_run_takes_its_server_along(servers, tmp_path):
    script = (
        "import pathlib, sys; from tests.support.servers import Servers\n"
        "print(Servers(pathlib.Path(sys.argv[1])).boot()._init(), flush=True); input()"
    )
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", script, tmp_path], cwd=Path(__file__).parents[2], **pipes) as run:
        init = Path("/proc", str(int(run.stdout.readline())))
        assert init.exists()
        run.kill()
    while init.exists():
        time.sleep(0.05)
