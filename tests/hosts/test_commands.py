import asyncio
import glob
import os
import shutil
import signal
import subprocess
import sys

import pytest

from surefoot.hosts.base import JobRecord, ShellCommand
from tests.hosts.kit import command_lines, fails, job_id, run, running, unique_sleep, until
from tests.support.sshd import can_open_terminals


async def test_exit_codes_and_merged_output(host):
    for job in (None, job_id()):
        assert await run(host, "echo out; echo err >&2; printf end; exit 3", job=job) == (3, "out\nerr\nend")
    assert await run(host, "") == (0, "")
    assert (await run(host, "no-such-program"))[0] == 127
    assert (await run(host, "echo 'unclosed"))[0] in (1, 2)
    assert (await run(host, "kill 0"))[0] == 128 + signal.SIGTERM
    assert (await run(host, "false | cat"))[0] == 1
    assert await run(host, "false; echo next") == (0, "next\n")
    assert await run(host, "false; echo next", strict=True) == (1, "")
    assert await run(host, "false | cat; echo next", strict=True) == (1, "")


async def test_sigpipe_is_no_failure_anywhere(host):
    for text, expected in {
        "yes | head -1; echo next": "y\nnext\n",
        "yes | head -1 && echo next": "y\nnext\n",
        "yes | cat | head -1 | cat && echo next": "y\nnext\n",
        "seq 999999 | grep -q 1": "",
        "if seq 999999 | grep -q 1; then echo found; fi": "found\n",
        "! seq 999999 | grep -q 1 || echo found": "found\n",
        "x=$(yes | head -1); echo $x": "y\n",
        "cd . && A=1 yes 2>&1 | head -1": "y\n",
        "while :; do echo y; done | head -1": "y\n",
        "(yes) | head -1": "y\n",
        "echo 'a | b'; cat <<E\nyes | head\nE": "a | b\nyes | head\n",
    }.items():
        assert await run(host, text, strict=True) == (0, expected), text
    assert (await run(host, "cat missing | head -1"))[0] == 1
    assert await run(host, "{ false; echo next; } | cat", strict=True) == (1, "")


async def test_nothing_waits_for_a_person(host):
    assert await run(host, "cat; read x || echo closed; echo $PAGER") == (0, "closed\ncat\n")
    assert (await run(host, "cat /dev/tty"))[0] != 0
    assert (await run(host, "seq 500 | more"))[1].endswith("500\n")


async def test_commands_leave_nothing_behind_for_the_next(host, tmp_path):
    await run(host, "cd /; umask 777; export LEFT=1; exec >/dev/null", env={"GIVEN": "1"})
    assert await run(host, 'pwd; echo "$LEFT$GIVEN"') == (0, f"{tmp_path}\n\n")


async def test_text_and_values_stay_as_they_are(host):
    value = 'it\'s "$(touch x)" `a` \\n %s 中文\n\x1e\x01\x7f\n'
    assert await run(host, 'printf %s "$V"', env={"V": value}) == (0, value)
    assert await run(host, f"x={'a' * 300_000}; echo ${{#x}}") == (0, "300000\n")
    chunks = []
    await (await host.start(ShellCommand(r"printf '\377\000\036'"), chunks.append)).wait()
    assert b"".join(chunks) == b"\xff\x00\x1e"
    with fails("host.nul_character"):
        await run(host, "echo \0")
    with fails("host.invalid_variable_name"):
        await run(host, "true", env={"a;b": ""})


async def test_no_command_line_holds_the_text_or_a_value(host):
    word, sleep = job_id(), unique_sleep()
    process = await host.start(ShellCommand(f": {word}; {sleep}", env={"V": word}, job=job_id()), print)
    await until(lambda: running(sleep))
    assert not [line for line in command_lines() if word in line]
    await process.kill()


@pytest.mark.parametrize("change", [False, True])
async def test_a_daemon_neither_blocks_nor_dies_nor_leaks(host, tmp_path, change):
    job = job_id() if change else None
    daemon = "(until [ -e end ]; do echo noise; sleep 0.02; done; echo noise; touch ended) & echo started"
    code, output = await run(host, daemon, job=job)
    assert code == 0 and "started\n" in output
    assert await run(host, "sleep 0.05; echo clean") == (0, "clean\n")
    if job:
        assert b"started\n" in (await host.recover(job)).tail
    await host.close()
    (tmp_path / "end").touch()
    await until((tmp_path / "ended").exists)


async def test_kill_reaches_every_child_but_no_earlier_daemon(host):
    daemon, sleep, chunks = unique_sleep(), unique_sleep(), []
    _, pid = await run(host, f"{daemon} >/dev/null 2>&1 & echo $!")
    setsid = "setsid" if shutil.which("setsid") else ""
    text = f"trap 'echo tidied; exit 9' TERM; ({sleep} &); {setsid} {sleep} & sh -c '{sleep}; :' & wait"
    process = await host.start(ShellCommand(text, job=job_id()), chunks.append)
    await until(lambda: running(sleep) == 3)
    assert await process.kill() == ()
    assert (await process.wait(), running(sleep), running(daemon)) == (9, 0, 1)
    assert b"tidied" in b"".join(chunks)
    assert await process.kill() == ()
    os.kill(int(pid), signal.SIGKILL)


async def test_kill_follows_term(connect):
    sleep = unique_sleep()
    process = await connect("local").start(ShellCommand(f"trap '' TERM; {sleep}; echo never"), print)
    await until(lambda: running(sleep))
    assert (await process.kill(), await process.wait(), running(sleep)) == ((), 137, 0)


async def test_a_cancelled_wait_leaves_the_command_running(host, tmp_path):
    process = await host.start(ShellCommand("until [ -e go ]; do sleep 0.02; done; exit 4"), print)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(process.wait(), 0.05)
    (tmp_path / "go").touch()
    assert await process.wait() == 4


async def test_a_cancelled_start_leaves_nothing_running(host):
    sleep = unique_sleep()
    await run(host, "true")
    starting = asyncio.create_task(host.start(ShellCommand(sleep, job=(job := job_id())), print))
    await asyncio.sleep(0)
    starting.cancel()
    assert (await host.recover(job)).exit_code in (None, 143)
    await run(host, "sleep 0.1")
    await until(lambda: not running(sleep))


async def test_many_reads_side_by_side(host):
    results = await asyncio.gather(*(run(host, f"sleep 0.02; echo {n}") for n in range(30)))
    assert results == [(0, f"{n}\n") for n in range(30)]


async def test_a_record_holds_the_exit_code_and_a_bounded_tail(host):
    job = job_id()
    assert await host.recover(job) == JobRecord(None)
    await run(host, "seq 100000; exit 5", job=job)
    record = await host.recover(job)
    assert record.exit_code == 5 and record.tail.endswith(b"\n100000\n") and len(record.tail) <= 16384
    assert (await run(host, f"cat /var/tmp/surefoot-*/{job}.tail; exit 7"))[0] == 7


async def test_recovering_a_job_that_is_still_watched(host, tmp_path):
    process = await host.start(ShellCommand("until [ -e go ]; do sleep 0.02; done; exit 4", job=(job := job_id())), len)
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(host.recover(job), 0.2)
    (tmp_path / "go").touch()
    assert (await process.wait(), await host.recover(job)) == (4, JobRecord(4))


CLIENT = """
import asyncio, sys
from surefoot.hosts import open_host
from surefoot.hosts.base import ShellCommand

async def main(target, config, cwd, job, change, read):
    host = open_host(target, cwd=cwd, ssh_config=config, ask=None, emit=None)
    await host.start(ShellCommand(change, job=job), len)
    await (await host.start(ShellCommand(read), len)).wait()

asyncio.run(main(*sys.argv[1:]))
"""


@pytest.mark.parametrize("kind", ["local", "ssh"])
async def test_a_crash_ends_reads_but_not_changes(kind, host, sshd, tmp_path):
    job, read = job_id(), unique_sleep()
    change = "echo before; until [ -e go ]; do sleep 0.02; done; seq 100000; echo once >> effect; exit 6"
    target = "box" if kind == "ssh" else "local"
    client = subprocess.Popen([sys.executable, "-c", CLIENT, target, sshd.config, tmp_path, job, change, read])
    await until(lambda: running(read))
    client.kill()
    client.wait()
    await until(lambda: not running(read))
    with pytest.raises(TimeoutError):
        await asyncio.wait_for(host.recover(job), 0.3)
    recovery = asyncio.create_task(host.recover(job))
    (tmp_path / "go").touch()
    record = await recovery
    assert record.exit_code == 6 and record.tail.endswith(b"100000\n")
    assert (tmp_path / "effect").read_text() == "once\n"


async def test_recovery_does_not_wait_for_a_stranger_with_the_same_process_id(connect):
    host, job = connect("local"), job_id()
    await run(host, "true", job=job)
    with open(f"/var/tmp/surefoot-{os.getuid()}/{job}.job", "w") as record:
        record.write(f"begun\npid {os.getpid()} an-earlier-boot/1\n")
    assert (await host.recover(job)).exit_code is None


async def test_records_are_private_and_old_ones_go(connect):
    old, folder = job_id(), f"/var/tmp/surefoot-{os.getuid()}"
    await run(connect("local"), "true", job=old)
    os.utime(f"{folder}/{old}.job", (0, 0))
    for stamp in glob.glob(f"{folder}/*.swept"):
        os.remove(stamp)
    await run(connect("local"), "true", job=job_id())
    await until(lambda: not os.path.exists(f"{folder}/{old}.job"))  # Another test's change may be doing the sweep.
    assert os.stat(folder).st_mode & 0o777 == 0o700


async def test_a_missing_working_folder(connect, tmp_path):
    host = connect("local", cwd=tmp_path / "gone")
    for operation in (host.connect(), run(host, "true"), host.read_file("x"), host.open_terminal(80, 24)):
        with fails("host.cwd_missing"):
            await operation
    assert await host.recover(job_id()) == JobRecord(None)


async def test_hidden_variables(connect, monkeypatch):
    monkeypatch.setenv("HIDDEN", "secret")
    monkeypatch.setenv("SUREFOOT_SUDO_PASSWORD", "secret")
    monkeypatch.setenv("SHOWN", "plain")
    monkeypatch.setenv("SHELL", "/bin/sh")
    host = connect("local", hidden_env=["HIDDEN"])
    assert await run(host, "echo $HIDDEN$SUREFOOT_SUDO_PASSWORD$SHOWN") == (0, "plain\n")
    terminal = await host.open_terminal(80, 24)
    terminal.write(b"echo [$HIDDEN$SUREFOOT_SUDO_PASSWORD$SHOWN]; exit\n")
    assert b"[plain]" in await read_to_end(terminal)


async def test_a_host_with_dash_and_no_setsid(connect, tmp_path, monkeypatch):
    if not shutil.which("dash"):
        pytest.skip("needs dash")
    (tmp_path / "sh").symlink_to(shutil.which("dash"))
    for program in ("cat", "sleep", "id", "mkdir", "tee", "tail", "find", "head", "yes"):
        (tmp_path / program).symlink_to(shutil.which(program))
    monkeypatch.setenv("PATH", str(tmp_path))
    host, sleep = connect("local"), unique_sleep()
    assert await run(host, "yes | head -1; exit 2", strict=True, job=job_id()) == (2, "y\n")
    process = await host.start(ShellCommand(f"{sleep} & {sleep}"), print)
    await until(lambda: running(sleep) == 2)
    assert (await process.kill(), running(sleep)) == ((), 0)


async def test_administrators_programs_are_on_the_path(connect, monkeypatch):
    monkeypatch.setenv("PATH", "/usr/sbin:/usr/bin:/bin")
    assert await run(connect("local"), "echo $PATH") == (0, "/usr/sbin:/usr/bin:/bin:/usr/local/sbin:/sbin\n")


async def test_facts(host, tmp_path):
    facts = await host.facts()
    assert f"working folder: {tmp_path}" in facts and f"uid={os.getuid()}" in facts


async def read_to_end(terminal):
    output = b""
    while data := await terminal.read():
        output += data
    return output


@pytest.fixture
def nohup():
    before = signal.signal(signal.SIGHUP, signal.SIG_IGN)
    yield
    signal.signal(signal.SIGHUP, before)


@pytest.mark.parametrize("kind", ["local", "ssh"])
async def test_terminal(kind, host, tmp_path, monkeypatch, nohup):
    if kind == "ssh" and not can_open_terminals():
        pytest.skip("needs root")
    monkeypatch.setenv("SHELL", "/bin/sh")
    terminal = await host.open_terminal(80, 24)
    terminal.resize(101, 33)
    # Over SSH, the keys can overtake the new size.
    terminal.write(b'while [ "$(stty size)" = "24 80" ]; do sleep 0.02; done; stty size </dev/tty; pwd; exit\n')
    output = await read_to_end(terminal)
    assert b"33 101" in output and bytes(tmp_path) in output
    await terminal.close()

    terminal, sleep = await host.open_terminal(80, 24), unique_sleep()
    reading = asyncio.create_task(read_to_end(terminal))
    terminal.write(f"{sleep}\n".encode())
    await until(lambda: running(sleep))
    await terminal.close()
    await reading
    await until(lambda: not running(sleep))
