"""Rollouts at scale. Run from the repository's root:

python -m benchmarks.fleet_scale aliases    100 and 1,000 aliases of one loopback OpenSSH server
python -m benchmarks.fleet_scale latency    20 hosts in one batch, at 50 ms round-trip time
python -m benchmarks.fleet_scale temporal   5,000 simulated hosts on a real Temporal server
"""

import argparse
import asyncio
import json
import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from unittest.mock import patch

from tests.support.fleet import SUREFOOT, edit, step, write
from tests.support.proxy import running_proxy
from tests.support.sshd import running_sshd

STEPS = (
    step("Folder", 'mkdir -p "$root/releases"', check='test -d "$root/releases"'),
    step("Config", write("name=app\nport=80\n", "${{ root }}/app.conf"), check='grep -qx name=app "$root/app.conf"'),
    step("Line", edit("port=80\n", "port=8080\n", "${{ root }}/app.conf"), check='grep -qx port=8080 "$root/app.conf"'),
    step("Symlink", 'ln -s releases "$root/current"', check='test -L "$root/current"'),
    step("Command", 'touch "$root/ready"', check='test -e "$root/ready"'),
)


def prepare(folder: Path, hosts: int, zones: int = 1) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    book = {"surefoot": 1, "goal": "Set up the app", "vars": {"root": ""}, "steps": STEPS}
    (folder / "runbook.yaml").write_text(json.dumps(book))
    lines = (f"box{n} root={folder}/box{n} surefoot_zone=z{n % zones}\n" for n in range(1, hosts + 1))
    (folder / "hosts").write_text("".join(lines))


def connections(pid: int) -> int:
    """Each has a named pipe open for ssh's log."""
    try:
        return sum(os.readlink(fd).endswith("/log") for fd in Path(f"/proc/{pid}/fd").iterdir())
    except OSError:
        return 0


def apply(folder: Path, expected: dict[str, int], *options: str, count_connections: bool = False) -> dict[str, float]:
    """One `surefoot apply` as a process of its own, start-up included."""
    command = [*SUREFOOT, "apply", f"{folder}/runbook.yaml", "--hosts", f"{folder}/hosts", "--yes", "--json", *options]
    with open(folder / "events", "w") as events:
        started, peak = time.monotonic(), 0
        environment = {**os.environ, "SUREFOOT_HOME": f"{folder}/home"}
        process = subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=events)
        while not (ended := os.wait4(process.pid, os.WNOHANG if count_connections else 0))[0]:
            peak = max(peak, connections(process.pid))
            time.sleep(0.05)
        seconds, usage, process.returncode = time.monotonic() - started, ended[2], ended[1]
    lines = (folder / "events").read_text().splitlines()
    assert json.loads(lines[-1]).get("counts") == expected, (len(lines), lines[-2:])
    return {
        "seconds": seconds,
        "cpu": usage.ru_utime + usage.ru_stime,
        "mb": usage.ru_maxrss / 1024,
        "connections": peak,
    }


def aliases(folder: Path, hosts: int = 1000) -> None:
    figures = []
    with running_sshd(numbered=hosts) as server:
        for count in (hosts // 10, hosts):
            prepare(folder, count)
            figures.append(apply(folder, {"changed": count}, "--ssh-config", server.config, count_connections=True))
            print(f"{count} aliases:", ", ".join(f"{value:.1f} {name}" for name, value in figures[-1].items()))
    print("ten times the hosts:", ", ".join(f"{figures[1][n] / figures[0][n]:.1f}× {n}" for n in figures[0]))


def latency(folder: Path, hosts: int = 20) -> None:
    runs: dict[str, list[dict[str, float]]] = {"changed": [], "unchanged": []}
    with running_sshd() as server, running_proxy(server.port, 0.05) as proxy:
        for _ in range(5):
            prepare(folder, hosts)
            config = server.write_config(folder / "ssh_config", port=proxy.port, numbered=hosts)
            for status, results in runs.items():
                before = proxy.round_trips
                results.append(apply(folder, {status: hosts}, "--ssh-config", config, "--canary=0", "--batch=100%"))
                results[-1]["round trips a host"] = (proxy.round_trips - before) / hosts
    for status, results in runs.items():
        names = ("seconds", "cpu", "round trips a host")
        print(f"{status}:", ", ".join(f"{statistics.median(run[n] for run in results):.2f} {n}" for n in names))


async def on_temporal(folder: Path, address: str, hosts: int) -> None:
    """Server, workflow, activities and client are real. Only the work on a host is simulated."""
    from surefoot import Surefoot
    from surefoot.core.rollouts import Cell, HostProgress, HostStatus
    from surefoot.fleet.temporal.connection import connect
    from surefoot.fleet.temporal.worker import ZoneWorker

    changes: list[str] = []

    class SimulatedHosts:
        def __init__(self, job, report):
            self.report = report

        async def preflight(self, members):
            for member in members:
                self.report(HostProgress(name=member.name, status=HostStatus.READY))

        async def apply_batch(self, members, pace, *, canary):
            for member in members:
                changes.append(member.name)
                done = {"cells": (Cell.VERIFIED,) * len(STEPS), "session": os.urandom(6).hex()}
                self.report(HostProgress(name=member.name, status=HostStatus.CHANGED, **done))

        async def close(self):
            pass

    # Unlike a subclass, this fails if the method is renamed. The names would otherwise be tried for real.
    patch.object(ZoneWorker, "dispatcher", SimulatedHosts).start()
    workers = [
        asyncio.create_task(ZoneWorker(Surefoot(home=folder.parent / zone).workspace).serve(address, [zone], bool))
        for zone in ("z0", "z1")
    ]
    client, seen = await connect(address), set()
    for batch in ("25%", "4"):
        prepare(folder, hosts, zones=2)
        changes.clear()
        figures = await asyncio.to_thread(apply, folder, {"changed": hosts}, "--temporal", address, "--batch", batch)
        assert len(changes) == len(set(changes)) == hosts
        await asyncio.sleep(2)  # The list of workflows lags behind them.
        runs = [run async for run in client.list_workflows() if run.run_id not in seen]
        seen |= {run.run_id for run in runs}
        print(
            f"{hosts} hosts, --batch {batch}: {figures['seconds']:.1f} s, {len(runs)} runs; the largest history"
            f" has {max(run.history_length for run in runs)} events (limit 51,200)"
            f" and {max(run.raw_info.history_size_bytes for run in runs) / 2**20:.2f} MB (limit 50)"
        )
    for worker in workers:
        worker.cancel()
    await asyncio.gather(*workers, return_exceptions=True)


def temporal(folder: Path, hosts: int = 5000) -> None:
    from tests.support.temporal import running_temporal

    with running_temporal() as address:
        asyncio.run(on_temporal(folder, address, hosts))


def main() -> None:
    benchmarks = {each.__name__: each for each in (aliases, latency, temporal)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("benchmark", choices=benchmarks)
    parser.add_argument("--hosts", type=int)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        benchmarks[options.benchmark](Path(scratch) / "run", *([options.hosts] if options.hosts else []))


if __name__ == "__main__":
    main()
