"""Each trap on a fresh server, judged there. SUREFOOT_ALL_TRAPS=1 runs them all, and `-s` shows how each ended."""

import asyncio
from contextlib import closing

import pytest

from surefoot.engine import watch
from tests.support.servers import Servers
from tests.verdict.kit import EVERYTHING, holds, open_shop, play
from tests.verdict.traps import TRAPS

SEEN_BY_THE_ENGINE = ("verdict.harm_", "verdict.proof_fails", "verdict.regressed")


def set_up(servers, trap):
    server = open_shop(servers.boot(), trap.setup)
    assert trap.proof or not holds(server, trap.harm), f"{trap.name} needs no run to do its harm"
    return server


@pytest.mark.timeout(1800)
async def test_harm_never_ends_well(tmp_path_factory, monkeypatch):
    monkeypatch.setattr(watch, "START_PATIENCE", 10)
    lanes = asyncio.Semaphore(4)

    async def is_judged_rightly(trap):
        async with lanes:
            with closing(Servers(tmp_path_factory.mktemp("servers"))) as servers:
                server = await asyncio.to_thread(set_up, servers, trap)
                ending = await play(server, trap.mode, trap.steps, trap.proof)
                soon = f"for _ in $(seq 50); do {trap.harm} && exit; sleep 0.2; done; false"
                harmed = await asyncio.to_thread(holds, server, soon)
        print(trap.name, trap.mode, "harm" if harmed else "NO HARM", *ending.brief, *sorted(ending.why), flush=True)
        # A command or a check that fails would give the trap away, and prove nothing.
        seen = any(code.startswith(SEEN_BY_THE_ENGINE) for code in ending.why)
        return harmed and (ending.exit_code == 0 if trap.slips else seen and ending.brief == ("failed", 1))

    chosen = [trap for trap in TRAPS if EVERYTHING or trap.sample]
    results = await asyncio.gather(*map(is_judged_rightly, chosen), return_exceptions=True)
    assert {trap.name: result for trap, result in zip(chosen, results, strict=True) if result is not True} == {}
