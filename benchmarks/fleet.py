"""The five steps on 20 SSH hosts at 50 ms, in one batch: a first run, then one with nothing to change."""

import os
import shutil
import sys
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from pathlib import Path

from benchmarks import steps
from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import CONTENDERS, SUREFOOT, Command, peer, run, scratch
from benchmarks.ssh import ROUND_TRIP
from tests.support.proxy import running_proxy
from tests.support.sshd import ACCOUNTS, Sshd, running_sshd

HOSTS = [f"box{number}" for number in range(1, 21)]
TARGETS = {"pyinfra": 1 / 2, "Ansible": 1 / 15, "plain ssh": None}
KEY_EXCHANGE = "KexAlgorithms curve25519-sha256@libssh.org"
"""The same for all. OpenSSH would choose a post-quantum one, which pyinfra's client lacks and which costs far more."""
ACCOUNT = "plain" if os.geteuid() == 0 else None
"""The hosts are this machine. A script run as root would have its /etc imaged and its access settings guarded."""
RUNS = ("first run", "nothing to change")
Contender = Callable[[Path, str, Sequence[str]], Command]


def surefoot(folder: Path, config: str, hosts: Sequence[str], runbook: Path = CONTENDERS / "fleet.yaml") -> Command:
    named = [word for host in hosts for word in ("--host", host)]
    # Names of one machine take turns, unless each works in a folder of its own.
    place = ["--ssh-config", config, "--var", f"folder={folder}", "--cwd", f"{folder}/${{{{ surefoot_host }}}}"]
    return [SUREFOOT, "apply", runbook, *named, *place, "--canary", "0", "--batch", "100%", "--yes"]


def surefoot_holding(folder: Path, config: str, hosts: Sequence[str]) -> Command:
    runbook = folder / "fleet.yaml"
    runbook.write_text((CONTENDERS / "fleet.yaml").read_text().replace("hold: 0\n", ""))
    return surefoot(folder, config, hosts, runbook)


def plain_ssh(folder: Path, config: str, hosts: Sequence[str]) -> Command:
    """The least that the job can take: one login and one script a host, with no record and no way back."""
    script = " && ".join(f"{{ {step.check} || {{ {step.command} && {step.check}; }}; }}" for step in steps.STEPS)
    login = ["ssh", "-n", "-F", config, "HOST", f"cd {folder}/HOST && {script}"]
    (folder / "hosts").write_text("\n".join(hosts))
    return ["xargs", "--arg-file", folder / "hosts", "-P", str(len(hosts)), "-I", "HOST", *login]


def pyinfra(folder: Path, config: str, hosts: Sequence[str]) -> Command:
    """`--yes` also skips its separate pass to detect changes."""
    data = {"folder": folder, "ssh_config_file": config, "ssh_allow_agent": "false", "ssh_look_for_keys": "false"}
    options = ["--yes", "--parallel", str(len(hosts)), *(f"--data={name}={value}" for name, value in data.items())]
    (folder / "inventory.py").write_text(f"hosts = {list(hosts)}")  # A single name as an argument would be looked up.
    return [peer("pyinfra") / "pyinfra", *options, folder / "inventory.py", CONTENDERS / "fleet_pyinfra.py"]


def ansible(folder: Path, config: str, hosts: Sequence[str]) -> Command:
    """Its second run finds the connections of the first still open."""
    python = shutil.which("python3", path="/usr/bin") or sys.executable  # A system's own build starts fastest.
    (folder / "ansible.cfg").write_text(
        f"[defaults]\nforks = {len(hosts)}\ninterpreter_python = {python}\n"
        f"remote_tmp = {folder}/remote\n[ssh_connection]\npipelining = true\nusetty = false\n"
        f"transfer_method = piped\nssh_args = -F {config} -o ControlMaster=auto -o ControlPersist=60s\n"
    )
    options = ["--inventory", ",".join(hosts), "--extra-vars", f"folder={folder}"]
    return [peer("ansible-core") / "ansible-playbook", *options, CONTENDERS / "fleet_ansible.yaml"]


def snapshot(folder: Path) -> dict[Path, int]:
    return {path: path.lstat().st_mtime_ns for path in folder.glob("box*/**/*")}


def attempt(sshd: Sshd, contender: Contender, hosts: Sequence[str] = HOSTS) -> Sample:
    # Closing the proxy ends any connection that a contender has left open.
    parent, login = (sshd.home_of(ACCOUNT), f"Host box*\n  User {ACCOUNT}") if ACCOUNT else ("/var/tmp", "")
    with scratch(parent) as folder, running_proxy(sshd.port, ROUND_TRIP) as proxy:
        for host in hosts:
            steps.prepare(folder / host)
        for path in (folder, *folder.rglob("*")) if ACCOUNT else ():
            os.chown(path, ACCOUNTS[ACCOUNT], ACCOUNTS[ACCOUNT])
        config = sshd.write_config(folder / "ssh_config", port=proxy.port, numbered=len(hosts), first=login)
        command = contender(folder, config, hosts)
        first, _ = run(command, folder)
        round_trips = proxy.round_trips / len(hosts)
        for host in hosts:
            steps.require_done(folder / host, contender.__name__)
        before = snapshot(folder)
        second, _ = run(command, folder)
        require(snapshot(folder) == before, f"the second run of {contender.__name__} changed something")
    return dict(zip(RUNS, (first, second), strict=True)) | {"round trips": round_trips}


def measure(repeats: int) -> Iterator[Figure]:
    with running_sshd(settings=KEY_EXCHANGE, accounts=bool(ACCOUNT)) as sshd:
        pair: dict[str, Contender] = {"Surefoot": surefoot, "pyinfra": pyinfra}
        contenders = {**pair, "holding": surefoot_holding, "Ansible": ansible, "plain ssh": plain_ssh}
        got = take_turns({name: partial(attempt, sshd, each) for name, each in contenders.items()}, repeats)
        alone = take_turns({name: partial(attempt, sshd, each, HOSTS[:1]) for name, each in pair.items()}, repeats)
    for kind in RUNS:
        for name, most in TARGETS.items():
            yield Figure(f"{len(HOSTS)} hosts, {kind}", got["Surefoot"][kind], got[name][kind], "s", name, most)
    held = (got[name][RUNS[0]] for name in ("holding", "pyinfra"))
    yield Figure(f"{len(HOSTS)} hosts, {RUNS[0]}, default `hold`", *held, "s", "pyinfra")
    yield from (Figure(f"1 host, {kind}", *(alone[name][kind] for name in pair), "s", "pyinfra") for kind in RUNS)
    trips = (got[name]["round trips"] for name in pair)
    yield Figure("Round trips a host, first run", *trips, "RTT", "pyinfra")
