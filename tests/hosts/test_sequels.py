"""A read that is sent along with a change."""

import pytest

from surefoot.hosts.base import ShellCommand, VitalsRequest
from surefoot.hosts.process import Sequel
from surefoot.hosts.shell import ShellPool
from tests.hosts.kit import edit, fails, job_id, run, running, unique_sleep, until


def sequel_of(text, **options):
    chunks = []
    return Sequel(ShellCommand(text, **options), chunks.append), chunks


async def change(host, text, sequel):
    chunks = []
    process = await host.start(ShellCommand(text, job=job_id()), chunks.append, sequel)
    return await process.wait(), b"".join(chunks)


async def test_it_follows_only_a_success_and_costs_no_request(host, monkeypatch):
    await host.connect()
    requests, send, looks = [], ShellPool.send, []
    monkeypatch.setattr(ShellPool, "send", lambda *arguments: requests.append(arguments) or send(*arguments))
    sequel, output = sequel_of("cat made; exit 3", vitals=VitalsRequest(looks.append))
    assert await change(host, "echo one | tee made; echo two", sequel) == (0, b"one\ntwo\n")
    assert (await sequel.process.wait(), b"".join(output), len(looks), len(requests)) == (3, b"one\n", 1, 1)

    sequel, output = sequel_of("cat made")
    await edit(host, "made", b"written", sequel=sequel)
    assert (await sequel.process.wait(), b"".join(output), len(requests)) == (0, b"written", 3)

    sequel, output = sequel_of("touch ran")
    assert await change(host, "exit 1", sequel) == (1, b"")
    with fails("host.file_changed"):
        await host.replace_file("made", b"", expect="absent", sequel=sequel)
    assert (sequel.process, await run(host, "ls")) == (None, (0, "made\n"))


@pytest.mark.parametrize("kind", ["ssh", "macos_like"])
async def test_it_can_be_killed_and_does_not_follow_a_change_that_was(host, tmp_path):
    sleep = unique_sleep()
    sequel, _ = sequel_of(sleep)
    await change(host, "true", sequel)
    await until(lambda: running(sleep))
    assert (await sequel.process.kill(), running(sleep)) == ((), 0)

    sequel, _ = sequel_of("touch ran")
    process = await host.start(ShellCommand(f"trap 'exit 0' TERM; {sleep} & wait", job=job_id()), print, sequel)
    await until(lambda: running(sleep))
    assert (await process.kill(), await process.wait(), sequel.process) == ((), 0, None)
    assert await run(host, "ls") == (0, "")


async def test_it_ends_with_the_connection(connect, proxy):
    host, sleep = connect("box", proxy.config), unique_sleep()
    sequel, _ = sequel_of(sleep)
    await change(host, "true", sequel)
    await until(lambda: running(sleep))
    proxy.cut()
    with fails("host.connection_lost"):
        await sequel.process.wait()
    await until(lambda: not running(sleep))


async def test_it_enters_the_working_folder_anew(connect, tmp_path):
    for name in ("old", "new"):
        (tmp_path / name).mkdir()
    (tmp_path / "current").symlink_to("old")
    host, (sequel, output) = connect("local", cwd=tmp_path / "current"), sequel_of("pwd")
    await change(host, "ln -sfn new ../current", sequel)
    assert (await sequel.process.wait(), b"".join(output)) == (0, b"%b/new\n" % bytes(tmp_path))
    await change(host, "rm ../current", sequel)
    with fails("host.cwd_missing"):
        await host.opened(sequel.process)


@pytest.mark.parametrize(("text", "read"), [("sleep 0.5 &", "true"), ("true", "echo \0")])
async def test_it_stays_behind_after_a_daemon_or_if_it_cannot_be_sent(connect, text, read):
    sequel, _ = sequel_of(read)
    assert (await change(connect("local"), text, sequel), sequel.process) == ((0, b""), None)
