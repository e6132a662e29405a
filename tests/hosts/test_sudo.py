"""A non-root login against real OpenSSH and real sudo."""

import asyncio
import os
import secrets
import shutil

import pytest

from surefoot.hosts.base import Ownership, ShellCommand
from tests.hosts.kit import Person, command_lines, edit, fails, job_id, run, running, unique_sleep, until
from tests.support.proxy import running_proxy
from tests.support.sshd import ACCOUNTS, PASSWORD


@pytest.fixture
def folder(sudo_sshd):
    """Root's, and readable by all."""
    folder = sudo_sshd.folder / secrets.token_hex(4)
    folder.mkdir(mode=0o755)
    return folder


@pytest.fixture
def login(connect, sudo_sshd, folder):
    return lambda account, person=None: connect(account, sudo_sshd.config, person, cwd=folder)


@pytest.fixture(params=["sudoer", "nopasswd"])
def host(request, login):
    return login(request.param, Person(PASSWORD))


async def test_sudo_anywhere_in_a_command(host):
    text = """sudo id -u; timeout 20 sudo id -u; echo -u | xargs sudo id; /usr/bin/sudo id -u
        sudo -n id -u | sudo cat | sudo cat; echo input | sudo cat; sudo cat"""
    assert await run(host, text, sudo=True, strict=True, job=job_id()) == (0, "0\n" * 5 + "input\n")


async def test_sudo_costs_no_extra_round_trip(connect, sudo_sshd, tmp_path):
    with running_proxy(sudo_sshd.port) as proxy:
        host = connect("sudoer", sudo_sshd.write_config(tmp_path / "config", port=proxy.port), Person(PASSWORD))
        await host.prepare_sudo()
        before = proxy.round_trips
        assert await run(host, "sudo id -u", sudo=True, job=job_id()) == (0, "0\n")
        await host.read_file("/etc/sudoers", sudo=True)
        assert proxy.round_trips - before == 2


async def test_sudo_in_the_background(host, folder):
    assert await run(host, "(sleep 0.1; sudo touch late) >/dev/null 2>&1 &", sudo=True) == (0, "")
    await until((folder / "late").exists)


async def test_one_question_serves_all_and_the_password_shows_nowhere(login, sudo_sshd):
    host, sleep = login("sudoer", person := Person(PASSWORD)), unique_sleep()
    results = await asyncio.gather(*(run(host, "sudo id -u", sudo=True) for _ in range(3)))
    assert results == [(0, "0\n")] * 3 and person.asked == ["host.sudo_password"]
    assert host.secrets == (PASSWORD,)
    chunks = []
    text = f"env; set; cat; cat /proc/*/environ; sudo {sleep}"
    process = await host.start(ShellCommand(text, sudo=True, job=job_id()), chunks.append)
    await until(lambda: running(sleep))
    assert b"c0rrect" not in b"".join(chunks) and b"SUDO_ASKPASS" in b"".join(chunks)
    assert "c0rrect" not in "".join(command_lines())
    assert sudo_sshd.inside(f"grep -rl -D skip c0rrect /var/tmp {sudo_sshd.folder} || true") == ""
    await process.kill()


async def test_wrong_and_refused_passwords(login):
    host = login("sudoer", person := Person("wrong", "two\nlines", "wrong", "cancel", "bad", PASSWORD))
    with fails("host.sudo_rejected"):
        await host.prepare_sudo()
    with fails("host.sudo_no_other_password"):
        await run(host, "sudo true", sudo=True)
    assert await run(host, "sudo id -u", sudo=True) == (0, "0\n")
    assert person.asked[-2:] == ["host.sudo_password", "host.sudo_password_again"]
    with fails("host.sudo_refused"):
        await login("plain", Person(PASSWORD)).prepare_sudo()


async def test_a_password_that_stops_working_is_tried_once(login, sudo_sshd, folder):
    host = login("sudoer", person := Person(PASSWORD, PASSWORD, "new"))
    await host.prepare_sudo()
    pam = sudo_sshd.folder / "etc/pam.d/sudo"
    pam.write_text(
        f"auth optional pam_exec.so quiet expose_authtok log={folder}/tried /bin/cat\n"
        "auth required pam_unix.so nodelay use_first_pass\n"
    )
    sudo_sshd.set_password("new")
    try:
        results = await asyncio.gather(*(run(host, "echo ran; sudo id -u", sudo=True) for _ in range(3)))
    finally:
        sudo_sshd.set_password(PASSWORD)
        pam.unlink()
    assert results == [(0, "ran\n0\n")] * 3
    assert (folder / "tried").read_text().count(PASSWORD) == 1
    assert [event.phrase.code for event in person.events] == ["host.sudo_password_changed"]


async def test_leaving_at_the_question(login):
    host = login("sudoer", person := Person(EOFError(), asyncio.Future(), PASSWORD))
    with pytest.raises(EOFError):
        await host.prepare_sudo()
    first, second = (asyncio.create_task(host.prepare_sudo()) for _ in range(2))
    await until(lambda: len(person.replies) == 1)
    first.cancel()
    await second
    assert first.cancelled()


async def test_no_survivor_under_sudo(host):
    sleep = unique_sleep()
    text = f"sudo sh -c '({sleep} &); timeout 50 {sleep}'"
    process = await host.start(ShellCommand(text, sudo=True, job=job_id()), print)
    await until(lambda: running(sleep) == 2)
    assert (await process.kill(), running(sleep)) == ((), 0)
    await host.start(ShellCommand(text, sudo=True), print)
    await until(lambda: running(sleep) == 2)
    await host.close()
    await until(lambda: not running(sleep))


async def test_survivors_are_reported(login, folder):
    # Without `sudo=True` the kill has only the login's own rights.
    text = "sudo sh -c 'trap \"\" TERM HUP; echo $$ > pid; until [ -e end ]; do sleep 0.1; done'"
    process = await login("nopasswd").start(ShellCommand(text), print)
    await until(lambda: (folder / "pid").exists() and (folder / "pid").read_text())
    survivors = await process.kill()
    (folder / "end").touch()
    assert int((folder / "pid").read_text()) in survivors


@pytest.fixture
def rules(sudo_sshd):
    """Replaces the rule of `sudoer` for one test."""
    sudoers = sudo_sshd.folder / "etc/sudoers"
    usual = sudoers.read_text()
    yield lambda *rules: sudoers.write_text(
        usual.replace("sudoer ALL=(ALL:ALL) ALL\n", "".join(f"sudoer ALL=(ALL) {rule}\n" for rule in rules))
    )
    sudoers.write_text(usual)


async def test_mixed_rules_ask_only_when_the_password_is_needed(login, rules):
    rules("ALL", "NOPASSWD: /usr/bin/true, /usr/bin/id -u")
    host = login("sudoer", person := Person("wrong", PASSWORD))
    assert await run(host, "sudo true; sudo id -u", sudo=True) == (0, "0\n") and not person.asked
    results = await asyncio.gather(*(run(host, "echo once; sudo id -un; sudo id -g", sudo=True) for _ in range(3)))
    assert results == [(0, "once\nroot\n0\n")] * 3
    assert person.asked == ["host.sudo_password", "host.sudo_password_again"]
    assert (await login("sudoer", Person(PASSWORD)).read_file("/etc/sudoers", sudo=True)).content

    rules("NOPASSWD: /usr/bin/id")
    assert await run(login("sudoer"), "sudo id -u", sudo=True) == (0, "0\n")


@pytest.fixture
def script(folder):
    def script(text):
        (folder / "script").write_text(f"#!/bin/sh\n{text}\n")
        (folder / "script").chmod(0o755)
        return "./script"

    return script


async def test_a_script_that_calls_sudo_inside(login, script):
    host, sleep = login("sudoer", person := Person("cancel", EOFError(), PASSWORD)), unique_sleep()
    assert await run(host, script("echo plain"), job=job_id()) == (0, "plain\n") and not person.asked
    inside = script("sudo id -u || exit 7; sudo -n -u plain id -un")
    assert (await run(host, inside, job=job_id()))[0] == 7
    with pytest.raises(EOFError):
        await run(host, inside, job=job_id())
    for _ in range(2):
        assert await run(host, inside, job=job_id()) == (0, "0\nplain\n")
    process = await host.start(ShellCommand(script(f"sudo sh -c 'trap \"\" TERM; {sleep}'"), job=job_id()), print)
    await until(lambda: running(sleep))
    assert (await process.kill(), running(sleep)) == ((), 0)


async def test_a_scripts_sudo_after_surefoot_has_gone(login, script, folder):
    text = script("until [ -e go ]; do sleep 0.02; done; sudo id -u")
    knows, does_not = login("sudoer", Person(PASSWORD)), login("sudoer")
    await knows.prepare_sudo()
    for host, job in (jobs := {knows: job_id(), does_not: job_id()}).items():
        await host.start(ShellCommand(f"{text} {job}", job=job), print)
        await host.close()
    (folder / "go").touch()
    assert [(await login("sudoer").recover(job)).exit_code for job in jobs.values()] == [0, 1]


async def test_stopping_a_command_that_waits_for_the_password(login, script):
    host = login("sudoer", person := Person(asyncio.Future(), PASSWORD))
    process = await host.start(ShellCommand(script("sudo id -u"), job=job_id()), print)
    await until(lambda: len(person.replies) == 1)
    assert await process.kill() == ()
    assert await run(host, "sudo id -u", sudo=True) == (0, "0\n")


@pytest.mark.skipif(not os.path.isdir("/etc/dpkg"), reason="needs Debian or its kin")
async def test_debconf_is_told_not_to_prompt_wherever_the_rules_allow(login, rules, script):
    text = "sudo printenv DEBIAN_FRONTEND || echo none; sudo -u plain -- id -un"
    for given, expected in {
        ("ALL",): "noninteractive",
        ("NOPASSWD: ALL",): "noninteractive",
        ("ALL", "NOPASSWD: /usr/bin/true"): "noninteractive",
        ("NOPASSWD:SETENV: /usr/bin/printenv", "NOPASSWD: /usr/bin/id"): "noninteractive",
        ("ALL", "NOPASSWD: /usr/bin/printenv"): "none",
        ("NOPASSWD: /usr/bin/",): "none",
        ("NOPASSWD:NOSETENV: ALL",): "none",
    }.items():
        rules(*given)
        host = login("sudoer", Person(PASSWORD))
        assert await run(host, script(text), job=job_id()) == (0, f"{expected}\nplain\n"), given
        await host.close()


async def test_sudo_where_no_folder_allows_programs(login, sudo_sshd):
    places = f"/var/tmp /dev/shm {sudo_sshd.home_of('sudoer')}"
    blocked = f"/tmp/surefoot-{ACCOUNTS['sudoer']}"
    sudo_sshd.inside(
        f"mkdir -p {blocked}; for place in {places} {blocked}; do mount -t tmpfs -o noexec tmpfs $place; done"
    )
    try:
        text = "sudo -n id -u; timeout 20 sudo id -u"
        assert await run(login("sudoer", Person(PASSWORD)), text, sudo=True) == (0, "0\n0\n")
    finally:
        sudo_sshd.inside(f"umount -l {places} {blocked}; rmdir --ignore-fail-on-non-empty {blocked}")


SUDO_RS = """#!/bin/sh
# Like sudo-rs, this uses askpass only when told to, and wraps the prompt.
[ "$1" != -V ] || exec echo sudo-rs 0.2.13
unset DISPLAY
[ "$1" != -A ] || set -- -p "[sudo: $SUDO_PROMPT] Password: " "$@"
exec {real} "$@"
"""


async def test_a_sudo_that_wraps_its_prompt(login, sudo_sshd, folder):
    (folder / "sudo").write_text(SUDO_RS.format(real=shutil.which("sudo")))
    (folder / "sudo").chmod(0o755)
    profile = sudo_sshd.home_of("sudoer") / ".bashrc"
    profile.write_text(f"PATH={folder}:$PATH")
    try:
        text = "sudo id -u; echo -u | xargs sudo id; /usr/bin/sudo id -u; echo $PATH"
        code, output = await run(login("sudoer", Person(PASSWORD)), text, sudo=True, strict=True)
    finally:
        profile.unlink()
    assert code == 0 and output.startswith("0\n0\n0\n") and f":{folder}:" in output


async def test_editing_roots_file(host, folder):
    file = folder / "app.conf"
    file.write_bytes(b"old")
    file.chmod(0o600)
    with fails("host.permission_denied"):
        await host.read_file("app.conf")
    await edit(host, "app.conf", b"it's \xff new", sudo=True)
    assert (await host.read_lines("app.conf", 1, 1, max_bytes=99, sudo=True)).content == b"it's \xff new"
    assert (await host.read_file("app.conf", sudo=True)).ownership == Ownership(0o600, 0, 0)
    assert (await host.read_file("~/x", sudo=True)).path == (await host.read_file("~/x")).path
    with fails("host.file_changed"):
        await host.replace_file(str(file), b"", expect="absent", sudo=True)
    await edit(host, "app.conf", None, sudo=True)
    assert os.listdir(folder) == []


async def test_warnings_from_sudo_are_not_content(host, sudo_sshd, folder):
    (folder / "file").write_text("content")
    pam = sudo_sshd.folder / "etc/pam.d/sudo"
    pam.write_text("session optional pam_exec.so stdout /bin/echo warning\n")
    try:
        assert "warning" in (await run(host, "sudo true", sudo=True))[1]
        state = await host.read_file("file", sudo=True)
    finally:
        pam.unlink()
    assert (state.path, state.content) == (str(folder / "file"), b"content")


async def test_what_a_plain_login_may_not_do(login, folder):
    host, uid = login("plain"), ACCOUNTS["plain"]
    (folder / "closed").mkdir(mode=0o700)
    with fails("host.permission_denied"):
        await host.read_file("closed/maybe")
    with fails("host.permission_denied"):
        await edit(host, "new", b"x")
    os.chown(folder, uid, uid)
    for mode, code in ((0o644, "host.permission_denied"), (0o666, "host.owner_not_kept")):
        (folder / "roots").write_text("old")
        (folder / "roots").chmod(mode)
        with fails(code):
            await edit(host, "roots", b"new")
    assert sorted(os.listdir(folder)) == ["closed", "roots"] and (folder / "roots").read_text() == "old"


async def test_root_needs_no_sudo(connect, busybox, tmp_path, monkeypatch):
    if os.geteuid() != 0:
        pytest.skip("needs root")
    monkeypatch.setenv("PATH", str(busybox))
    await edit(connect("local"), tmp_path / "file", b"new", sudo=True)
    assert (tmp_path / "file").read_text() == "new"


async def test_a_full_disk(host, sudo_sshd, folder):
    sudo_sshd.inside(
        f"mount -t tmpfs -o size=64k,noexec tmpfs {folder}; echo old > {folder}/file\n"
        f"cat /dev/zero > {folder}/filler 2>/dev/null || mount --bind {folder} /var/tmp"
    )
    try:
        for path in ("file", "new/folder/file"):
            with fails("host.disk_full"):
                await edit(host, path, b"x" * 9000, sudo=True)
        assert await run(host, "sudo cat file; ls", sudo=True, job=(job := job_id())) == (
            0,
            f"old\nfile\nfiller\nsurefoot-{(await run(host, 'id -u'))[1]}",
        )
        assert (await host.recover(job)).exit_code == 0
    finally:
        sudo_sshd.inside(f"umount -l /var/tmp {folder}")


async def test_a_gigabyte_of_output_is_not_kept(login):
    def peak_megabytes():
        with open("/proc/self/status") as status:
            return next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 1024

    host, total = login("sudoer", Person(PASSWORD)), 0

    def count(chunk):
        nonlocal total
        total += len(chunk)

    await host.prepare_sudo()
    with open("/proc/self/clear_refs", "w") as reset:
        reset.write("5")
    before = peak_megabytes()
    process = await host.start(ShellCommand("sudo head -c 1G /dev/zero", sudo=True, job=job_id()), count)
    assert (await process.wait(), total) == (0, 2**30)
    assert peak_megabytes() - before < 50
