import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from surefoot.hosts import open_host, script
from tests.hosts.kit import Person
from tests.support.proxy import running_proxy

OLD_BASH = Path(sys.prefix, "bash44/bin/bash")


@pytest.fixture
async def connect():
    """Opens hosts, and closes them after the test."""
    hosts = []

    def connect(target, config=None, person=None, cwd=None, **options):
        person = person or Person()
        cwd = cwd and str(cwd)
        hosts.append(
            open_host(target, cwd=cwd, ssh_config=config, ask=person.ask, emit=person.events.append, **options)
        )
        return hosts[-1]

    yield connect
    for host in hosts:
        await host.close()


@pytest.fixture(scope="session")
def busybox(tmp_path_factory):
    """A folder of BusyBox's programs, to be a host's whole PATH."""
    if not (program := shutil.which("busybox")):
        pytest.skip("needs BusyBox")
    folder = tmp_path_factory.mktemp("busybox")
    subprocess.run([program, "--install", "-s", folder], check=True)
    return folder


def programs_with(folder, bash, *, without=()):
    programs = {path.name: path for name in ("/bin", "/usr/bin") for path in Path(name).iterdir()}
    for name, path in (programs | {"sh": bash, "bash": bash}).items():
        if name not in without:
            (folder / name).symlink_to(path)
    return folder


@pytest.fixture(scope="session")
def macos_like(tmp_path_factory):
    """A PATH with bash as sh, and no setsid."""
    bash = OLD_BASH if OLD_BASH.exists() else shutil.which("bash")
    return programs_with(tmp_path_factory.mktemp("macos_like"), bash, without=["setsid"])


@pytest.fixture(scope="session")
def old_bash(tmp_path_factory):
    """A PATH with bash 4.4 as sh, as on RHEL 8."""
    if not OLD_BASH.exists():
        pytest.skip("needs bash 4.4, which scripts/test installs")
    return programs_with(tmp_path_factory.mktemp("old_bash"), OLD_BASH)


@pytest.fixture
def host(request, kind, connect, tmp_path, monkeypatch):
    if kind == "ssh":
        return connect("box", request.getfixturevalue("sshd").config, cwd=tmp_path)
    if kind != "local":
        monkeypatch.setenv("PATH", os.fspath(request.getfixturevalue(kind)))
    if kind == "macos_like":
        without_proc = script.prelude() + b"has_proc() { false; }\n"
        monkeypatch.setattr(script, "prelude", lambda: without_proc)
    return connect("local", cwd=tmp_path)


@pytest.fixture(params=["local", "ssh", "busybox", "macos_like", "old_bash"])
def kind(request):
    return request.param


@pytest.fixture
def proxy(sshd, tmp_path):
    with running_proxy(sshd.port) as proxy:
        proxy.config = sshd.write_config(tmp_path / "through_proxy", port=proxy.port)
        yield proxy


@pytest.fixture
def configure(sshd, tmp_path):
    return lambda first, **options: sshd.write_config(tmp_path / "config", first=first, **options)


@pytest.fixture
def known_hosts(tmp_path):
    return tmp_path / "known_hosts"
