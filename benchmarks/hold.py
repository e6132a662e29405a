"""What the default `hold` adds to a rollout that restarts a service. It needs root and `scripts/server-image`."""

import json
from collections.abc import Iterator
from contextlib import closing
from functools import partial

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import SUREFOOT, run, scratch
from tests.support.servers import Servers, what_is_missing

HOSTS = [f"web{number}" for number in range(1, 5)]
PACES = {"in one batch": ["--canary", "0", "--batch", "100%"], "a canary, then 2 and 1": ["--batch", "100%"]}
RESTART = {
    "title": "Restart nginx",
    "when": "always",
    "actions": [{"run": "sudo systemctl restart nginx"}],
    "check": "systemctl is-active nginx",
}
INVOCATION = "systemctl reset-failed nginx; systemctl show -p InvocationID nginx"
"""It also lifts systemd's limit on restarts."""


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as group:
        servers, runbook = group.boot_all(*HOSTS), folder / "restart.yaml"
        hosts = ["--ssh-config", group.config, *(word for host in HOSTS for word in ("--host", host))]

        def once(pace: list[str], hold: dict[str, int]) -> Sample:
            runbook.write_text(json.dumps({"surefoot": 1, "goal": "Restart", "steps": [RESTART], **hold}))
            before = {server.sh(INVOCATION) for server in servers}
            seconds, _ = run([SUREFOOT, "apply", runbook, *hosts, *pace, "--yes"], folder)
            require(before.isdisjoint(server.sh(INVOCATION) for server in servers), "a host was not restarted")
            return {"time": seconds}

        for name, pace in PACES.items():
            holds = {"default": partial(once, pace, {}), "none": partial(once, pace, {"hold": 0})}
            held, unheld = (each["time"] for each in take_turns(holds, repeats).values())
            yield Figure(f"A restart on {len(HOSTS)} servers, {name}", held, unheld, "s", "`hold: 0`")
