import asyncio
import getpass
import os
import shutil
import socket
import subprocess

import pytest

from surefoot.hosts.base import ConnectionLost, ShellCommand
from tests.hosts.kit import Person, edit, fails, job_id, run, running, unique_sleep, until
from tests.support.sshd import PASSWORD, can_open_terminals, generate_key, running_sshd

OK = (0, "")


@pytest.fixture
def locked_key(sshd, tmp_path):
    """A configuration whose only key has the passphrase `open`."""
    key = shutil.copy(sshd.key, tmp_path / "locked")
    subprocess.run(["ssh-keygen", "-qp", "-a1", "-N", "open", "-f", key], check=True, capture_output=True)
    config = tmp_path / "locked_config"
    config.write_text((sshd.folder / "ssh_config").read_text().replace(str(sshd.key), str(key)))
    return config


async def test_round_trips(connect, proxy, tmp_path):
    async def trips(operation):
        before = proxy.round_trips
        await operation
        return proxy.round_trips - before

    proxy.delay = 0.1
    host = connect("box", proxy.config, cwd=tmp_path)
    await host.connect()
    assert await trips(host.connect()) == 0
    assert [await trips(run(host, "echo hi", job=job)) for job in (None, None, job_id(), None)] == [1] * 4
    assert await trips(edit(host, "file", b"new")) == 2
    assert await trips(host.read_lines("file", 1, 1, max_bytes=9)) == 1


async def test_an_unknown_key_is_one_question_and_is_saved(connect, configure, sshd, known_hosts):
    known_hosts.write_text("broken-line\n@nonsense a b\n# no final newline")
    config = configure(f"UserKnownHostsFile {known_hosts}\nHashKnownHosts yes")
    host = connect("box", config, person := Person("deny", EOFError(), "allow"))
    with fails("host.key_denied"):
        await host.connect()
    with pytest.raises(EOFError):
        await host.connect()
    assert await asyncio.gather(*(run(host, "true") for _ in range(3))) == [OK] * 3
    fingerprint = subprocess.check_output(["ssh-keygen", "-lf", sshd.folder / "host_key"], text=True).split()[1]
    assert [question.phrase.values["fingerprint"] for question in person.questions] == [fingerprint] * 3
    assert "test-sshd" not in known_hosts.read_text()
    assert await run(connect("box", config), "true") == OK
    subprocess.run(["ssh", "-F", config, "-oBatchMode=yes", "box", "true"], check=True)


@pytest.mark.parametrize("kind", ["ed25519", "ecdsa"])
async def test_a_changed_key_is_refused(connect, configure, known_hosts, tmp_path, kind):
    generate_key(tmp_path / "other", "", "-t", kind)
    known_hosts.write_text("test-sshd " + (tmp_path / "other.pub").read_text())
    with fails("host.key_changed"):
        await connect("box", configure(f"UserKnownHostsFile {known_hosts}\nStrictHostKeyChecking no")).connect()


async def test_host_key_settings(connect, configure, sshd, known_hosts):
    with fails("host.key_denied"):
        await connect("box", configure("UserKnownHostsFile none"), Person("deny")).connect()
    own = f"UserKnownHostsFile {known_hosts}\nStrictHostKeyChecking "
    with fails("host.key_unknown_strict"):
        await connect("box", configure(own + "yes")).connect()
    await connect("box", configure(own + "accept-new"), person := Person()).connect()
    assert [event.phrase.code for event in person.events] == ["host.key_added"]
    known_hosts.write_text("@revoked " + sshd.known_hosts.read_text())
    with fails("host.key_not_trusted"):
        await connect("box", configure(own + "no")).connect()


async def test_jump_hosts_are_checked_too(connect, configure, known_hosts, proxy):
    config = configure(
        f"UserKnownHostsFile {known_hosts}\nHost box\n ProxyJump second\n"
        f"Host first\n HostKeyAlias first\n Port {proxy.port}\n"
        "Host second\n HostKeyAlias second\n ProxyJump first"
    )
    host = connect("box", config, person := Person("allow", "allow", "allow"))
    assert await run(host, "true") == OK
    assert [question.phrase.values["host"] for question in person.questions] == ["first", "second", "box"]
    process = await host.start(ShellCommand(unique_sleep()), print)
    proxy.cut()
    with fails("host.connection_lost"):
        await process.wait()
    assert await run(host, "true") == OK
    with fails("host.jump_loop"):
        await connect("box", configure("ProxyJump box")).connect()


async def test_certificates_and_a_proxy_command(connect, sshd, busybox, tmp_path, known_hosts):
    authority, host_key, key = (generate_key(tmp_path / name) for name in ("authority", "host_key", "key"))
    for subject in (["-h", "-n", "test-sshd", host_key], ["-n", getpass.getuser(), key]):
        subprocess.run(["ssh-keygen", "-qs", authority, "-I", "test", *subject], check=True)
    settings = f"HostKey {host_key}\nHostCertificate {host_key}-cert.pub\nTrustedUserCAKeys {authority}.pub"
    with running_sshd(settings=f"{settings}\nAuthorizedKeysFile none") as server:
        first = f"IdentityFile {key}\nUserKnownHostsFile {known_hosts}\nProxyCommand {busybox}/nc %h %p"
        config = server.write_config(tmp_path / "config", first=first)
        assert await run(connect("box", config, Person("allow")), "true") == OK
        known_hosts.write_text("@cert-authority test-* " + (tmp_path / "authority.pub").read_text())
        assert await run(connect("box", config), "true") == OK


async def test_an_address_as_the_target(connect, sshd, tmp_path, known_hosts):
    config = tmp_path / "config"
    config.write_bytes(
        f"IdentityFile {tmp_path}/missing\r\nidentityfile={sshd.key}\r\nIdentityAgent none\r\n\r\n"
        f"Match final all\r\n UserKnownHostsFile {known_hosts}\r\n RequestTTY force\r\n".encode()
    )
    host = connect(f"{getpass.getuser()}@127.0.0.1:{sshd.port}", str(config), Person("allow"))
    assert await run(host, "echo hi") == (0, "hi\n")
    assert known_hosts.read_text().startswith(f"[127.0.0.1]:{sshd.port} ssh-ed25519 ")


async def test_a_passphrase_is_asked_once_for_all_hosts(connect, locked_key):
    person = Person("cancel", EOFError(), "a", "b", "c", "wrong", "open")
    hosts = [connect(alias, str(locked_key), person) for alias in ("box1", "box2", "box3")]
    with fails("host.login_cancelled"):
        await hosts[0].connect()
    with pytest.raises(EOFError):
        await hosts[0].connect()
    with fails("host.key_passphrase_wrong"):
        await hosts[0].connect()
    assert await asyncio.gather(*(run(host, "true") for host in hosts)) == [OK] * 3
    assert person.asked[-2:] == ["host.key_passphrase", "host.key_passphrase_again"]
    assert all("open" in host.secrets for host in hosts)


async def test_no_passphrase_is_asked_for_a_key_that_is_not_needed(connect, configure, tmp_path):
    unwanted = generate_key(tmp_path / "unwanted", "secret")
    assert await run(connect("box", configure(f"IdentityFile {unwanted}")), "true") == OK


@pytest.mark.parametrize("named", ["{address}", "$MY_AGENT", "${{MY_AGENT}}"])
async def test_an_agent_holds_the_locked_key(connect, sshd, locked_key, monkeypatch, named):
    address = sshd.folder / job_id()
    monkeypatch.setenv("MY_AGENT", str(address))
    locked_key.write_text(f"IdentityAgent {named.format(address=address)}\n{locked_key.read_text()}")
    with subprocess.Popen(["ssh-agent", "-D", "-a", address], stdout=subprocess.PIPE) as agent:
        try:
            agent.stdout.readline()
            subprocess.run(["ssh-add", "-q", sshd.key], env={**os.environ, "SSH_AUTH_SOCK": str(address)}, check=True)
            assert await run(connect("box", str(locked_key)), "true") == OK
        finally:
            agent.terminate()


@pytest.mark.parametrize("method", ["PasswordAuthentication", "KbdInteractiveAuthentication"])
async def test_login_passwords(connect, sudo_sshd, method):
    with running_sshd(accounts=True, settings=f"{method} yes\nUsePAM yes\nPubkeyAuthentication no") as server:
        person = Person(asyncio.Future(), "wrong", PASSWORD)
        host = connect("plain", server.config, person)
        connecting = asyncio.create_task(host.connect())
        await until(lambda: len(person.replies) == 2)
        connecting.cancel()
        assert await run(host, "id -un") == (0, "plain\n")
        await host.close()
        assert await run(host, "true") == OK
        assert person.asked == ["host.login_password"] * 2 + ["host.login_password_again"]
        assert connecting.cancelled() and PASSWORD in host.secrets
        with fails("host.login_refused"):
            await connect("plain", server.config, Person("a", "b", "c")).connect()


async def test_each_failure_to_connect_names_its_cause(connect, configure, tmp_path):
    with fails("host.login_refused"):
        await connect("nobody-here@box", configure("")).connect()
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        config = configure("ConnectTimeout 1", port=silent.getsockname()[1])
        with fails("host.unreachable"):
            await connect("box", config).connect()
        silent.listen()
        with fails("host.connect_timeout"):
            await connect("box", config).connect()
    with fails("host.ssh_config_missing"):
        await connect("box", str(tmp_path / "missing")).connect()
    with fails("host.bad_ssh_config") as caught:
        await connect("box", config := configure("Host other\n User x\nHost box\n Port many")).connect()
    assert f"{config} line 4" in str(caught.value)


async def test_one_session_a_banner_and_noisy_start_up_files(connect, sshd, tmp_path):
    (tmp_path / "banner").write_bytes(b"Authorised use only \xff\n")
    noisy = "ForceCommand printf 'noise'; echo noise >&2; eval \"$SSH_ORIGINAL_COMMAND\""
    with running_sshd(settings=f"MaxSessions 1\nBanner {tmp_path}/banner\n{noisy}") as server:
        host = connect("box", server.config)
        results = await asyncio.gather(*(run(host, f"echo {n}") for n in range(12)))
        assert results == [(0, f"{n}\n") for n in range(12)]
        assert await run(host, "sleep 3 &") == OK
        assert await run(host, "true") == OK
        if can_open_terminals():
            assert await (await host.open_terminal(80, 24)).read()


async def test_an_account_without_a_shell(connect, sshd):
    with (
        running_sshd(settings="ForceCommand echo Log in as admin") as server,
        fails("host.no_shell") as caught,
    ):
        await run(connect("box", server.config), "true")
    assert "Log in as admin" in str(caught.value)


async def test_a_cut_ends_reads_but_not_changes(connect, proxy, tmp_path):
    host, job, sleep = connect("box", proxy.config, cwd=tmp_path), job_id(), unique_sleep()
    change = await host.start(ShellCommand("until [ -e go ]; do sleep 0.02; done; echo after", job=job), print)
    read = await host.start(ShellCommand(sleep), print)
    await until(lambda: running(sleep))
    proxy.cut()
    for process in (change, read):
        with fails("host.connection_lost"):
            await process.wait()
    await until(lambda: not running(sleep))
    (tmp_path / "go").touch()
    record = await host.recover(job)
    assert (record.exit_code, record.tail, proxy.connections) == (0, b"after\n", 2)


async def test_a_change_does_not_stall_on_a_dead_network(connect, configure, sshd, proxy, tmp_path):
    config = configure("ServerAliveInterval 1\nServerAliveCountMax 1", port=proxy.port)
    text, job = "until [ -e go ]; do sleep 0.02; done; seq 2000000", job_id()
    process = await connect("box", config, cwd=tmp_path).start(ShellCommand(text, job=job), len)
    proxy.frozen = True
    (tmp_path / "go").touch()
    with fails("host.connection_lost"):
        await process.wait()
    record = await asyncio.wait_for(connect("box", sshd.config).recover(job), 20)
    assert record.exit_code == 0 and record.tail.endswith(b"\n2000000\n")


async def test_half_a_request_does_nothing(connect, proxy, tmp_path):
    host, file = connect("box", proxy.config, cwd=tmp_path), tmp_path / "file"
    file.write_text("old")
    state = await host.read_file("file")
    for operation in (
        run(host, "touch ran\n" + "# padding\n" * 20_000, job=job_id()),
        host.replace_file(state.path, b"new" * 100_000, expect=state.digest),
    ):
        await host.connect()
        proxy.cut_after = 100_000
        with pytest.raises(ConnectionLost):
            await operation
    assert await run(host, "sleep 0.1; ls -A; cat file") == (0, "file\nthrough_proxy\nold")
