"""What the ssh process may and may not do, and what it asks."""

import asyncio
import getpass
import os
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from surefoot.hosts.ssh.config import SshProgram, overrides
from surefoot.hosts.ssh.failures import Failure
from surefoot.hosts.ssh.prompts import CHALLENGES_BEGIN, Prompts, User
from surefoot.hosts.targets import parse_target
from tests.hosts.kit import Person, assert_worded, command_lines, fails, run, until
from tests.support import security_key
from tests.support.sshd import PASSWORD, free_port, generate_key, running_sshd

OK = (0, "")


@pytest.fixture
def sockets(monkeypatch):
    """Where the masters' folders go."""
    with tempfile.TemporaryDirectory(dir="/tmp") as name:
        monkeypatch.setenv("TMPDIR", name)
        yield Path(name)


def left_behind(folder):
    return [*folder.iterdir(), *(line for line in command_lines() if str(folder) in line)]


async def test_nothing_is_forwarded_run_or_shared(connect, configure, tmp_path, monkeypatch):
    local, remote = free_port(), free_port()
    config = configure(
        f"ForwardAgent {tmp_path}/agent\nForwardX11 yes\nLocalForward {local} 127.0.0.1:{remote}\n"
        f"RemoteForward {remote} 127.0.0.1:{local}\nPermitLocalCommand yes\nLocalCommand touch {tmp_path}/local\n"
        f"RemoteCommand touch {tmp_path}/remote\nRequestTTY force\nControlMaster auto\nControlPath {tmp_path}/%n\n"
        "ControlPersist yes\nForkAfterAuthentication yes\nStdinNull yes\nSessionType none\nBatchMode yes\n"
        "LogLevel QUIET\nHost box\n ProxyJump jump"
    )
    with socket.socket(socket.AF_UNIX) as agent:
        monkeypatch.chdir(tmp_path)
        agent.bind("agent")
        agent.listen()
        assert await run(connect("box", config), 'echo "$SSH_AUTH_SOCK$DISPLAY$SSH_TTY"') == (0, "\n")
    for port in (local, remote):
        socket.create_server(("127.0.0.1", port)).close()
    assert sorted(os.listdir(tmp_path)) == ["agent", "config"]


async def test_variables_are_sent_as_ssh_sends_them_but_hidden_ones_never(connect, tmp_path, monkeypatch):
    for name in ("APP_SENT", "APP_KEY", "OTHER"):
        monkeypatch.setenv(name, "1")
    with running_sshd(settings="AcceptEnv APP_* OTHER") as server:
        config = server.write_config(tmp_path / "config", first="SendEnv APP_*\nSetEnv APP_SET=1")
        host = connect("box", config, hidden_env=["APP_KEY"])
        assert await run(host, "env | grep -E '^(APP_|OTHER)' | sort") == (0, "APP_SENT=1\nAPP_SET=1\n")


async def test_closing_and_failing_leave_nothing(connect, configure, sockets):
    host = connect("box", config := configure("Host box\n ProxyJump jump"))
    assert await run(host, "true") == OK
    assert [folder.stat().st_mode & 0o777 for folder in sockets.iterdir()] == [0o700] * 2
    await host.close()
    with fails("host.login_refused"):
        await connect("nobody-here@box", config).connect()
    await until(lambda: not left_behind(sockets))


@pytest.mark.parametrize("first", ["Host box\n ProxyJump jump", "UserKnownHostsFile /dev/null"], ids=["in", "asking"])
async def test_a_killed_surefoot_leaves_nothing(configure, sockets, first):
    script = f"""import asyncio; from surefoot.hosts import open_host
async def wait(_=None): print(flush=True); await asyncio.Future()
async def main():
    await open_host("box", cwd=None, ssh_config={configure(first)!r}, ask=wait, emit=print).facts(); await wait()
asyncio.run(main())"""
    with subprocess.Popen([sys.executable, "-c", script], stdout=subprocess.PIPE, start_new_session=True) as process:
        assert process.stdout.readline() and left_behind(sockets)
        os.killpg(process.pid, signal.SIGKILL)
    await until(lambda: not left_behind(sockets))


async def test_a_temporary_folder_unfit_for_a_socket_is_passed_over(connect, sshd, tmp_path, monkeypatch):
    (odd := tmp_path / ("a %h $b" * 12)).mkdir()
    monkeypatch.setenv("TMPDIR", str(odd))
    assert await run(connect("box", sshd.config), "true") == OK


async def test_a_missing_ssh_is_named(connect, sshd, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    with fails("host.no_ssh"):
        await connect("box", sshd.config).connect()


async def test_logins_that_are_shed_wait_for_those_under_way(connect, tmp_path, known_hosts):
    async def later(reply):
        await asyncio.sleep(1)
        return reply

    with running_sshd(numbered=5, settings="MaxStartups 1") as server:
        config = server.write_config(tmp_path / "config", first=f"UserKnownHostsFile {known_hosts}")
        person = Person(asyncio.create_task(later("allow")))
        hosts = [connect(f"box{number}", config, person) for number in range(1, 6)]
        assert await asyncio.gather(*(run(host, "true") for host in hosts)) == [OK] * 5


async def test_a_server_that_always_hangs_up(connect, configure, monkeypatch):
    monkeypatch.setattr("surefoot.hosts.ssh.login.ATTEMPTS", [(0, 1)] * 2)
    async with await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1") as server:
        with fails("host.login_shed") as caught:
            await connect("box", configure("", port=server.sockets[0].getsockname()[1])).connect()
    assert caught.value.kind is Failure.SHED


async def test_a_key_that_cannot_be_saved_is_asked_about_once(connect, configure, tmp_path):
    host = connect("box", configure(f"UserKnownHostsFile {tmp_path}/no/file"), person := Person("allow"))
    await host.connect()
    assert [event.phrase.code for event in person.events] == ["host.key_not_saved"]
    await host.close()
    assert await run(host, "true") == OK


async def test_a_security_key_asks_for_its_pin_and_a_touch(connect, tmp_path, monkeypatch):
    helper = tmp_path / "helper"
    helper.write_text(f"#!/bin/sh\nexec {sys.executable} {security_key.__file__}\n")
    helper.chmod(0o755)
    monkeypatch.setenv("SSH_SK_HELPER", str(helper))
    key = generate_key(tmp_path / "fido", "", "-t", "ed25519-sk", "-w", "internal")
    with running_sshd(settings=f"AuthorizedKeysFile {key}.pub") as server:
        config = server.write_config(tmp_path / "config", first=f"IdentityFile {key}\nSecurityKeyProvider internal")
        host = connect("box", config, person := Person(security_key.PIN.decode()))
        assert await run(host, "id -un") == (0, f"{getpass.getuser()}\n")
    assert person.asked == ["host.login_prompt"] and security_key.PIN.decode() in host.secrets
    assert "presence" in person.events[0].phrase.values["text"]
    assert_worded(person.events[0].phrase)


async def test_a_second_factor_is_asked_each_time(connect, sudo_sshd):
    settings = "KbdInteractiveAuthentication yes\nUsePAM yes\nAuthenticationMethods keyboard-interactive,publickey"
    with running_sshd(accounts=True, settings=settings) as server:
        subprocess.run(["ssh-keygen", "-qp", "-a1", "-N", "open", "-f", server.key], check=True, capture_output=True)
        (server.folder / "etc/pam.d/other").write_text(
            "auth required pam_unix.so nodelay\nauth optional pam_echo.so Open the app\nauth required pam_stress.so\n"
            "account required pam_permit.so\nsession required pam_permit.so\n"
        )
        host = connect("plain", server.config, person := Person(PASSWORD, "111", "open", "222"))
        assert await run(host, "true") == OK
        await host.close()
        assert await run(host, "true") == OK
    assert person.asked == [
        "host.login_password",
        "host.login_challenge",
        "host.key_passphrase",
        "host.login_challenge",
    ]
    assert person.questions[1].phrase.values["prompt"].startswith("Open the app\n")


@pytest.mark.parametrize(("version", "front"), [("8.2p1", ""), ("9.2p1", "(me@web) ")])
async def test_a_challenge_that_poses_as_ssh_gets_no_remembered_passphrase(version, front, tmp_path):
    person, prompt = Person("open", "typed"), f"Enter passphrase for key '{tmp_path}': "

    async def answer(text, *log):
        settings = {"user": "me", "hostname": "web", "port": "22"}
        log = [f"debug1: Local version string SSH-2.0-OpenSSH_{version}", *log]
        return await Prompts(parse_target("web"), settings, User(person.ask, print), log).answer("ask", text)

    assert [await answer(prompt), await answer(prompt)] == ["open", "open"]
    assert await answer(front + prompt, CHALLENGES_BEGIN) == "typed"
    assert person.asked == ["host.key_passphrase", "host.login_challenge"]


@pytest.mark.parametrize(
    ("setting", "first"),
    [
        ("", "aes256-gcm@openssh.com"),
        ("Ciphers -aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"),
        ("Ciphers ^aes256-ctr", "aes256-ctr"),
        ("Ciphers chacha20-poly1305@openssh.com,aes256-gcm@openssh.com", "chacha20-poly1305@openssh.com"),
    ],
)
async def test_only_the_stock_ciphers_are_reordered_and_none_is_added(configure, setting, first):
    ssh, target = SshProgram(str(configure(setting)), os.environ), parse_target("box")
    own = await ssh.settings(target)
    used = (await ssh.settings(target, overrides(own)))["ciphers"].split(",")
    assert used[0] == first and sorted(used) == sorted(own["ciphers"].split(","))
