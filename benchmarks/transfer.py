"""A 1 GB upload and download against scp, on a real server. It needs root and `scripts/server-image`.

Each contender is a whole process, so Surefoot's time holds its start, its preflight and its records. The same
command with an empty file shows that share. scp also runs with the cipher that Surefoot prefers.
"""

import json
import os
import subprocess
from collections.abc import Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require, take_turns
from benchmarks.programs import SUREFOOT, scratch, timed
from surefoot.hosts.ssh.config import FAST_CIPHER
from tests.support.servers import Servers, what_is_missing

MEGABYTES, MOST_MEMORY, MOST_RATIO = 1000, 150, 1.5
REMOTE = "/home/ops/file"
SCP_OPTIONS = {"scp": (), "scp with AES-GCM": ("-c", FAST_CIPHER)}
OURS = ("", " with sudo")


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as servers:
        server, source, copy, runbook = servers.boot(), folder / "source", folder / "copy", folder / "runbook.yaml"
        with source.open("wb") as file:
            file.writelines(os.urandom(10**6) for _ in range(MEGABYTES))
            os.fsync(file.fileno())
        checksum = subprocess.check_output(["cksum", source], text=True).split()[:2]

        (empty := folder / "empty").touch()

        def run(way: str, who: str, local: Path) -> Sample:
            copy.unlink(missing_ok=True)
            server.sh(f"rm -f {REMOTE}" if way == "upload" else ":")
            ends = (str(local), REMOTE) if way == "upload" else (REMOTE, str(copy))
            if who in SCP_OPTIONS:
                paths = (f"web:{end}" if end == REMOTE else end for end in ends)
                return timed(["scp", "-F", server.config, *SCP_OPTIONS[who], *paths], folder)
            step = {"title": way, "actions": [{way: {"from": ends[0], "to": ends[1], "sudo": "sudo" in who}}]}
            runbook.write_text(json.dumps({"surefoot": 1, "goal": way, "steps": [step]}))
            return timed([SUREFOOT, "apply", runbook, "--host", "web", "--ssh-config", server.config, "--yes"], folder)

        def once(way: str, who: str) -> Sample:
            sample = run(way, who, source)
            found = server.sh(f"cksum {REMOTE}") if way == "upload" else subprocess.getoutput(f"cksum {copy}")
            require(found.split()[:2] == checksum, f"the {way} is damaged")
            return sample

        idle = take_turns({who: partial(run, "upload", who, empty) for who in ("", "scp")}, repeats)
        yield Figure("Upload of an empty file", idle[""]["seconds"], idle["scp"]["seconds"], "s", "scp")
        for way in ("upload", "download"):
            taken = take_turns({who: partial(once, way, who) for who in (*SCP_OPTIONS, *OURS)}, repeats)
            for who in OURS:
                name, ours = f"1 GB {way}{who}", taken[who]
                for peer, options in SCP_OPTIONS.items():
                    yield Figure(
                        name, ours["seconds"], taken[peer]["seconds"], "s", peer, None if options else MOST_RATIO
                    )
                yield Figure(f"{name}: peak memory", ours["memory"], MOST_MEMORY, "MB", "the limit", 1)
