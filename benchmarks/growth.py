"""Undo, reads on many hosts and MCP at ten times the usual size. It needs root and `scripts/server-image`.

An undo or a read is a whole process with the default settings. Each runs once, whatever `--repeats` says.
"""

import asyncio
import itertools
import json
import random
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path

from benchmarks.figures import Figure, Sample, require
from benchmarks.programs import SUREFOOT, scratch, timed
from benchmarks.scaling import LINEAR
from surefoot import Surefoot
from tests.mcp.kit import over_stdio
from tests.support.fleet import OLD, SET_PORT, Site
from tests.support.harness import follow, propose, run, step
from tests.support.model_server import ModelServer
from tests.support.script import ScriptedModel
from tests.support.servers import Server, Servers, what_is_missing
from tests.support.sshd import Sshd, running_sshd

TREE = """rm -rf /srv/t; mkdir /srv/t; cd /srv/t
for folder in $(seq {}); do mkdir $folder; for file in $(seq 100); do echo $file >$folder/$file; done; done"""
PORTRAIT = "cd /srv/t; find . -printf '%p %y %m %U\\n' | sort | cksum; find . -type f | sort | xargs cat | cksum"
_fresh = itertools.count()


def undo(folder: Path, server: Server, files: int, commands: Sequence[str]) -> Sample:
    async def change() -> str:
        steps = (step("Change", *commands[at : at + 20]) for at in range(0, len(commands), 20))
        model = ScriptedModel(propose(*steps, step("Look", "uptime"), step("Look again", "id")), "Done.")
        async with Surefoot(home=folder / "surefoot", model=model, vitals=False) as surefoot:
            session = surefoot.create(server.name, ssh_config=server.config)
            await follow(session, session.send("Go."), ["confirm_and_allow"])
            return session.id

    server.sh(TREE.format(files // 100))
    before, id = server.sh(PORTRAIT), asyncio.run(change())
    require(server.run(PORTRAIT).stdout != before, "nothing was changed")
    sample = timed([SUREFOOT, "undo", id, "--yes"], folder)
    require(server.sh(PORTRAIT) == before, "the files are not back")
    return sample


def undo_rollout(folder: Path, hosts: int) -> Sample:
    site = Site(folder / f"site{hosts}")
    site.folder.mkdir()
    site.hosts(hosts).book(SET_PORT).home = folder / "surefoot"
    id = asyncio.run(site.apply(settings={"vitals": False})).rollout.id
    require(OLD not in site.contents(), "the rollout did not change every host")
    sample = timed([SUREFOOT, "undo", id, "--yes"], folder)
    require(set(site.contents()) == {OLD}, "the hosts are not back")
    return sample


def log(lines: int) -> str:
    dice = random.Random(next(_fresh))
    return "".join(
        f"10:07 app[{dice.randrange(9999)}]: GET /items/{dice.getrandbits(80):020} 200\n" for _ in range(lines)
    )


def read(folder: Path, sshd: Sshd, hosts: int) -> Sample:
    """Each host has an answer of its own."""
    for name in Sshd.aliases(hosts):
        (folder / name).mkdir(exist_ok=True)
        (folder / name / "log").write_text(log(30))
    (folder / "hosts").write_text(f"box[1:{hosts}]\n")
    place = ("--hosts", "hosts", "--cwd", f"{folder}/${{{{ surefoot_host }}}}", "--ssh-config", sshd.config)
    with ModelServer(run("cat log", host="all"), "Done.") as model:
        sample = timed([SUREFOOT, "run", "Go.", *place], folder, model.env)
    require(json.dumps(model.requests[-1]["messages"][-1]).count("Exit code 0") == hosts, "a host did not answer")
    return sample


def calls(folder: Path, count: int, lines: int) -> Sample:
    """Timed after the first answer."""
    (folder / "log").write_text(text := log(lines))

    async def session() -> Sample:
        async with over_stdio(folder / "surefoot", "--host", "local", "--cwd", folder) as agent:
            await agent.run("uname")
            start = time.perf_counter()
            for number in range(count):
                require(text[-30:-1] in await agent.run(f"cat log # {number}"), "a call broke")
            return {"seconds": time.perf_counter() - start}

    return asyncio.run(session())


def measure(repeats: int) -> Iterator[Figure]:
    require(not what_is_missing(), str(what_is_missing()))
    with scratch() as folder, closing(Servers(folder)) as servers, running_sshd(numbered=200) as sshd:
        undone = partial(undo, folder, servers.boot())
        scattered = "sudo find /srv/t -type f -name '1*' -delete"
        cases: dict[str, Callable[[int], Sample]] = {
            "Undo of a removed tree of 20,000 files": lambda n: undone(2000 * n, ["sudo rm -r /srv/t"]),
            "Undo of 2,400 deletions in 200 folders": lambda n: undone(2000 * n, [scattered]),
            "Undo of 100 commands": lambda n: undone(
                100, [f"sudo sed -i s/$/{i}/ /srv/t/1/{i % 7 + 1}" for i in range(10 * n)]
            ),
            "Undo of a rollout to 100 hosts": lambda n: undo_rollout(folder, 10 * n),
            "A read on 200 hosts": lambda n: read(folder, sshd, 20 * n),
            "MCP: 200 calls in a session": lambda n: calls(folder, 20 * n, 30),
            "MCP: a call with 1 MB of output": lambda n: calls(folder, 1, 1850 * n),
        }
        for what, case in cases.items():
            small, large = case(1), case(10)
            yield Figure(what, large["seconds"], small["seconds"], "s", "a tenth of the size", LINEAR)
            if "memory" in large:
                yield Figure(
                    f"{what}: peak memory", large["memory"], small["memory"], "MB", "a tenth of the size", LINEAR
                )
