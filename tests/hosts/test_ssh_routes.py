"""Whatever ssh reaches, Surefoot reaches, and no other machine."""

import os
import shutil

import pytest

from tests.hosts.kit import Person, fails, run
from tests.support.sshd import PASSWORD, can_add_accounts, generate_key, running_sshd

OK = (0, "")


async def test_names_that_differ_in_case_are_two_machines(connect, servers):
    servers.boot_all("shop", "Shop")
    for name in ("Shop", "shop"):
        assert await run(connect(name, servers.config), "hostname") == (0, f"{name}\n")


@pytest.mark.parametrize("jump", ["", " ProxyJump box\n"])
async def test_a_short_name_is_completed(connect, sshd, proxy, tmp_path, monkeypatch, jump):
    if not can_add_accounts():
        pytest.skip("needs root and mount namespaces")
    (tmp_path / "hosts").write_text("127.0.0.1 shop.site.test. shop.site.test\n")
    (tmp_path / "nsswitch.conf").write_text("passwd: files\nhosts: files\n")
    mounts = "".join(f"mount --bind {tmp_path}/{name} /etc/{name}; " for name in ("hosts", "nsswitch.conf"))
    wrapper = tmp_path / "ssh"
    wrapper.write_text(f"""#!/bin/sh\nexec unshare --mount sh -c '{mounts}exec "$@"' sh {shutil.which("ssh")} "$@"\n""")
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    with running_sshd(accounts=True) as bastion:
        bastion.inside(mounts)
        (tmp_path / "config").write_text(
            f"HostKeyAlias test-sshd\nHost shop\n CanonicalizeHostname yes\n CanonicalDomains site.test\n"
            f"Host *.site.test\n Port {proxy.port}\n IdentityFile {sshd.key}\n UserKnownHostsFile {sshd.known_hosts}\n"
            f"{jump}Host box\n HostName 127.0.0.1\n Port {bastion.port}\n IdentityFile {bastion.key}\n"
            f" UserKnownHostsFile {bastion.known_hosts}\nHost shop\n IdentityAgent none\n"
        )
        assert await run(connect("shop", str(tmp_path / "config")), "true") == OK
    assert proxy.connections == 1


async def test_match_final_sees_the_real_name(connect, sshd, proxy, tmp_path):
    path = tmp_path / "config"
    rest = (sshd.folder / "ssh_config").read_text().replace(f"  Port {sshd.port}\n", "")
    path.write_text(f"{rest}Match final host 127.0.0.1\n Port {proxy.port}\n")
    assert await run(connect("box", str(path)), "true") == OK
    assert proxy.connections == 1


async def test_an_authority_beside_plain_keys(connect, configure, known_hosts, tmp_path):
    authority = "@cert-authority * " + generate_key(tmp_path / "authority").with_suffix(".pub").read_text()
    known_hosts.write_text(authority)
    config = configure(f"UserKnownHostsFile {known_hosts}")
    assert await run(connect("box", config, person := Person("allow")), "true") == OK
    assert await run(connect("box", config), "true") == OK
    assert person.asked == ["host.key_unknown"]


@pytest.mark.parametrize("command", ["~/nc %h %p", "$(echo ~/nc) %h %p", "sh -c 'sleep 1.5; exec ~/nc %h %p'"])
async def test_proxy_commands(connect, configure, busybox, monkeypatch, command):
    monkeypatch.setenv("HOME", str(busybox))
    monkeypatch.setattr("surefoot.hosts.ssh.config.CONNECT_TIMEOUT", 1)
    assert await run(connect("box", configure(f"ProxyCommand {command}")), "true") == OK


async def test_a_proxy_command_that_fails_is_quoted_and_run_once(connect, configure, tmp_path):
    with fails("host.unreachable") as caught:
        await connect("box", configure(f"ProxyCommand sh -c 'echo >>{tmp_path}/ran; echo Token expired >&2'")).connect()
    assert "Token expired" in str(caught.value) and (tmp_path / "ran").read_text() == "\n"


async def test_the_first_of_proxy_command_and_proxy_jump_wins(connect, configure, busybox, proxy):
    jump = f"Host jump\n Port {proxy.port}\n ProxyJump none\n"
    command = f"Host box\n ProxyCommand {busybox}/nc %h %p\n"
    assert await run(connect("box", configure(f"{jump}{command}Host *\n ProxyJump jump\n")), "true") == OK
    assert proxy.connections == 0
    assert await run(connect("box", configure(f"{jump}Host *\n ProxyJump jump\n{command}")), "true") == OK
    assert await run(connect("box?ProxyJump=jump", configure(jump + command)), "true") == OK
    assert proxy.connections == 2


async def test_a_list_of_jump_hosts_with_tokens(connect, configure, proxy):
    config = configure(f"Host box\n ProxyJump %r@one:{proxy.port},%n-gate\nHost box-gate\n ProxyJump box\n")
    assert await run(connect("box", config), "true") == OK
    assert proxy.connections == 1


async def test_a_jump_host_says_why_it_cannot_go_on(connect, tmp_path):
    with running_sshd(settings="AllowTcpForwarding no") as server, fails("host.unreachable") as caught:
        await connect("box", server.write_config(tmp_path / "config", first="Host box\n ProxyJump jump")).connect()
    assert "prohibited" in str(caught.value)


async def test_odd_logins_arrive_as_typed(connect, shared_server):
    for number, login in enumerate([r"CORP\ann", "ann#root#10.0.0.5", "ann@corp.example"]):
        shared_server.sh("cat >>/etc/passwd", input=f"{login}:*:{3000 + number}:1000::/var/lib/odd:/bin/sh\n")
        shared_server.sh("install -D -m 644 /root/.ssh/authorized_keys /var/lib/odd/.ssh/authorized_keys")
        assert await run(connect(f"{login}@web", shared_server.config), "id -un") == (0, f"{login}\n")


@pytest.mark.parametrize("route", ["ProxyJump plain", "ProxyCommand ssh -F {config} -W %h:%p plain"])
async def test_a_jump_hosts_key_and_password_are_questions(connect, sudo_sshd, sshd, tmp_path, known_hosts, route):
    with running_sshd(accounts=True, settings="PasswordAuthentication yes\nPubkeyAuthentication no") as bastion:
        first = (
            f"Host plain\n Port {bastion.port}\n HostKeyAlias plain\n UserKnownHostsFile {known_hosts}\n"
            f"Host box\n {route.format(config=tmp_path / 'config')}\n"
        )
        config = sshd.write_config(tmp_path / "config", first=first)
        host = connect("box", config, person := Person("allow", "wrong", PASSWORD))
        assert await run(host, "true") == OK
        await host.close()
        assert await run(host, "true") == OK
        assert person.asked == ["host.key_unknown", "host.login_password", "host.login_password_again"]
        assert {question.phrase.values["host"] for question in person.questions} == {"plain"}


@pytest.mark.parametrize("route", ["ProxyJump jump", "ProxyCommand ssh -F {config} -o ProxyCommand=none -W %h:%p jump"])
async def test_a_jump_hosts_changed_key_is_refused(connect, configure, known_hosts, tmp_path, route):
    known_hosts.write_text("test-sshd " + generate_key(tmp_path / "other").with_suffix(".pub").read_text())
    config = configure(
        f"StrictHostKeyChecking no\nHost jump\n UserKnownHostsFile {known_hosts}\n"
        f"Host box\n {route.format(config=tmp_path / 'config')}"
    )
    with fails("host.key_changed") as caught:
        await connect("box", config).connect()
    assert caught.value.phrase.values["file"] == str(known_hosts)


async def test_a_configuration_named_by_a_target_is_never_read(connect, configure, tmp_path):
    (other := tmp_path / "other").write_text(f'Match exec "touch {tmp_path}/ran"\n')
    config = configure("")
    with fails("host.needs_ssh_config"):
        await connect(f"box?ConfigFile={other}", config).connect()
    assert not (tmp_path / "ran").exists()
    assert await run(connect(f"box?ConfigFile={config}", config), "true") == OK
