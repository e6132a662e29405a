"""Which machine a host is, and the locks that keep two Surefoots apart on it."""

import asyncio
import os
import signal
import subprocess
import sys
from contextlib import AsyncExitStack, suppress
from glob import glob
from pathlib import Path

import pytest

from surefoot.hosts.base import Claimed, HostError, ShellCommand, StillRunning
from surefoot.hosts.script import key_word
from tests.hosts.kit import Person, edit, fails, job_id, run, running, unique_sleep, until
from tests.support.servers import PASSWORD
from tests.support.sshd import running_sshd

# It gives up in the end, so that a failed test leaves no loop behind.
WAIT = "n=0; until [ -e go ] || [ $((n += 1)) -gt 6000 ]; do sleep 0.02; done"


async def is_free(host, key):
    with suppress(Claimed):
        async with host.claim(key):
            return True
    return False


async def until_free(host, key):
    async with asyncio.timeout(20):
        while not await is_free(host, key):
            pass


def entries(key):
    return glob(f"/tmp/.surefoot.{key_word(key)}*") + glob(f"/dev/shm/.surefoot.{key_word(key)}*")


async def test_a_claim_is_exclusive_until_it_is_left(host, connect):
    other, key = connect("local"), job_id()
    async with host.claim(key):
        with fails("host.claimed"):
            await other.claim(key).__aenter__()
        assert await is_free(other, job_id())
        assert await run(host, "echo mine", job=job_id()) == (0, "mine\n")
    await until_free(other, key)
    await until(lambda: not entries(key))


async def test_one_of_many_gets_a_claim(connect):
    key, hosts = job_id(), [connect("local") for _ in range(8)]
    await asyncio.gather(*(host.locate() for host in hosts))
    async with AsyncExitStack() as held:
        taken = (held.enter_async_context(host.claim(key)) for host in hosts)
        results = await asyncio.gather(*taken, return_exceptions=True)
    assert sorted(type(result).__name__ for result in results) == ["Claimed"] * 7 + ["NoneType"]


async def test_a_claim_outlasts_its_shell_but_a_daemon_does_not_hold_it(connect):
    host, other, key, sleep = connect("local"), connect("local"), job_id(), unique_sleep()
    async with host.claim(key):
        _, pids = await run(host, f"{sleep} & echo $!", job=job_id())
        first = {entry.split(".")[-2] for entry in entries(key) if ".have." in entry}
        await (await host.start(ShellCommand(unique_sleep(), job=job_id()), print)).kill()
        await until(lambda: not any(os.path.exists(f"/proc/{pid}/cwd") for pid in first))
        assert not await is_free(other, key)
    await host.close()
    assert await is_free(other, key) and running(sleep)
    os.kill(int(pids), signal.SIGKILL)


CLIENT = """
import asyncio, sys
from surefoot.hosts import open_host
from surefoot.hosts.base import ShellCommand

async def main(target, config, key, change):
    host = open_host(target, cwd="/srv", ssh_config=config, ask=None, emit=None)
    async with host.claim(key):
        await host.start(ShellCommand(change, job=key), len)
        print(flush=True)
        await asyncio.sleep(60)

asyncio.run(main(*sys.argv[1:]))
"""


def crash_during(change, target, server, key):
    with subprocess.Popen([sys.executable, "-c", CLIENT, target, server.config, key, change], stdout=-1) as client:
        assert client.stdout.readline()
        client.kill()


async def test_a_change_that_outlives_surefoot_holds_off_every_login(connect, shared_server):
    server, key = shared_server, job_id()
    server.sh("rm -f /srv/go; mount -o remount,hidepid=2 /proc")  # guest cannot see the others' processes
    change = f"echo $$ > /tmp/{key}; {WAIT}"
    crash_during(change, "web", server, key)
    hosts = [connect(alias, server.config, cwd="/srv/") for alias in ("web", "web-plain", "web-root")]
    for host in hosts:
        with pytest.raises(Claimed) as claimed:
            await host.claim(key).__aenter__()
        with pytest.raises(StillRunning) as twin:
            await run(host, change, job=job_id())
        pid = server.sh(f"cat /tmp/{key}").strip()
        assert claimed.value.phrase.values["pid"] == twin.value.phrase.values["pid"] == pid
    server.sh("touch /srv/go")
    for host in hosts:
        await until_free(host, key)
    assert await run(hosts[0], change, job=job_id()) == (0, "")
    server.sh("mount -o remount,hidepid=0 /proc")


async def test_only_an_abandoned_twin_in_the_same_folder_is_refused(host, connect, tmp_path):
    text = WAIT.replace("-e go", f"-e {tmp_path}/go")
    (tmp_path / "other").mkdir()
    same, elsewhere = connect("local", cwd=tmp_path), connect("local", cwd=tmp_path / "other")
    await host.start(ShellCommand(text, job=job_id()), print)
    started = [await same.start(ShellCommand(text, job=job_id()), print)]
    await host.close()
    with fails("host.still_running"):
        await run(same, text, job=job_id())
    started.append(await elsewhere.start(ShellCommand(text, job=job_id()), print))
    (tmp_path / "go").touch()
    assert [await process.wait() for process in started] == [0, 0]


async def test_a_claim_after_a_lost_connection(connect, proxy, tmp_path):
    host, other, key = connect("box", proxy.config, cwd=tmp_path), connect("local"), job_id()

    async def lose_connection():
        proxy.cut()
        await until_free(other, key)

    async with host.claim(key):
        await lose_connection()
        await run(host, "true")
        assert not await is_free(other, key)
        await lose_connection()
        async with other.claim(key):
            assert await run(host, "echo read") == (0, "read\n")
            for change in (run(host, "touch made", job=job_id()), edit(host, "made", b"")):
                with fails("host.claimed"):
                    await change
    assert not (tmp_path / "made").exists()


async def test_a_claim_whose_client_has_fallen_silent_lapses(connect):
    silent, other, key = connect("local"), connect("local"), job_id()
    async with silent.claim(key):
        for entry in entries(key):
            os.utime(entry, (0, 0))
        async with other.claim(key):
            with fails("host.claimed"):
                await run(silent, "true", job=job_id())


async def test_a_claim_is_renewed_only_after_a_while_or_when_its_entry_is_gone(connect):
    host, key = connect("local"), job_id()
    async with host.claim(key):
        for entry in entries(key):
            os.utime(entry, (0, 0))
        await run(host, "true")
        assert {os.stat(entry).st_mtime for entry in entries(key)} == {0}
        await host._pool.post(b"sf_held_at=$((sf_held_at - 30))\n")
        await run(host, "true")
        assert min(os.stat(entry).st_mtime for entry in entries(key)) > 0
        for entry in entries(key):
            os.rmdir(entry)
        await run(host, "true")
        assert not await is_free(connect("local"), key)


async def test_claiming_and_locating_cost_one_round_trip_and_no_session(connect, tmp_path, proxy):
    host = connect("box", proxy.config, cwd=tmp_path)
    await run(host, "true")
    before = proxy.round_trips
    assert (await host.locate()).folder == str(tmp_path)
    async with host.claim(job_id()):
        await run(host, "true", job=job_id())
        assert proxy.round_trips - before == 2
    with running_sshd(settings="MaxSessions 1") as narrow:
        host = connect("box", narrow.config)
        async with host.claim(job_id()):
            assert await run(host, "echo ran", job=job_id()) == (0, "ran\n")
        await host.close()


async def test_odd_entries_are_neither_followed_nor_believed(connect, tmp_path):
    key, kept = job_id(), tmp_path / "kept"
    kept.mkdir()
    odd = [Path(f"/tmp/.surefoot.{key_word(key)}.x.have.{end}") for end in ("1.old-boot", "-1.x", "$(id) *.x")]
    for entry in odd:
        entry.symlink_to(kept)
    try:
        assert await is_free(connect("local"), key)
    finally:
        for entry in odd:
            entry.unlink(missing_ok=True)
    assert list(kept.iterdir()) == []


async def test_machines_are_told_apart_and_known_again(connect, servers):
    one, clone = servers.boot_all("one", "clone")
    clone.sh(f"echo {one.sh('cat /etc/machine-id').strip()} > /etc/machine-id; hostname one")
    for server in (one, clone):
        server.sh("ln -s /etc /srv/link")

    async def locate(alias):
        return await connect(alias, one.config, cwd="/srv/link").locate()

    first, guest, root, other = await asyncio.gather(*map(locate, ("one", "one-plain", "one-root", "clone")))
    assert first.machine == guest.machine == root.machine != other.machine
    assert (root.folder, root.login) == ("/etc", "0") and first.login != guest.login
    key = job_id()
    crash_during("sleep 60", "one", one, key)
    one.sh("echo renamed > /etc/hostname; ip link add extra type veth peer name a")
    one.reboot()
    assert await locate("one") == first
    assert await is_free(connect("one-plain", one.config), key)


async def add_line(host, path, line, **options):
    while True:
        state = await host.read_file(path, **options)
        try:
            return await host.replace_file(path, (state.content or b"") + line, expect=state.digest, **options)
        except HostError as error:
            assert error.phrase.code == "host.file_changed"


@pytest.mark.parametrize("kind", ["ssh", "busybox", "old_bash"])
async def test_no_edit_is_lost(host, connect, tmp_path):
    hosts = [host, host, connect("local"), connect("local")]
    for turn in range(3):
        await asyncio.gather(*(add_line(each, f"{tmp_path}/file", b"%d\n" % turn) for each in hosts))
    assert (tmp_path / "file").read_text() == "0\n" * 4 + "1\n" * 4 + "2\n" * 4
    assert os.listdir(tmp_path) == ["file"]


async def test_no_edit_is_lost_across_logins(connect, shared_server):
    shared_server.sh("install -d -o guest /srv/edits; install -o guest -g guest -m 644 /dev/null /srv/edits/file")
    logins = {"web-plain": False, "web-root": False, "web": True, "web-pw": True}
    hosts = {connect(alias, shared_server.config, Person(PASSWORD)): sudo for alias, sudo in logins.items()}
    for _ in range(2):
        await asyncio.gather(*(add_line(host, "/srv/edits/file", b"x", sudo=sudo) for host, sudo in hosts.items()))
    assert shared_server.sh("cd /srv/edits; ls -A; cat file") == "file\n" + "x" * 8
