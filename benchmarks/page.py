"""The page in Chromium, against a real server and a scripted model: `python -m benchmarks.page`. Build the page first.

Opening is the time from navigation until the last answer is painted, with the session not yet in the server's memory.
A token's delay runs from the model server writing it until the frame that shows it is painted, for every
token written after the page has opened.
"""

import asyncio
import json
import os
import statistics
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

from playwright.sync_api import Browser, sync_playwright

from surefoot import Surefoot
from tests.support.model_server import ModelServer, Raw
from tests.support.script import ScriptedModel
from tests.web.workbench import Server, Workbench, launch

OPENINGS, SESSIONS, TOKENS_A_SECOND, STREAM_SECONDS = 5, 20, 50, 15
FORGOTTEN_AFTER = 6
"""Seconds after which the server has let go of a session that was only looked at."""
ANSWER = "The disk is **92% full**.\n\n- `/var/log` holds 14 GB\n- `/tmp` holds 2 GB\n\n```sh\ndu -sh /var/log/*\n```"

# A message posted from an animation frame arrives once that frame is painted.
WATCH = """
const painted = (then) => requestAnimationFrame(() => {
  const channel = new MessageChannel();
  channel.port1.onmessage = then;
  channel.port2.postMessage(0);
});
window.delays = [];
let newest = 0;
new MutationObserver(() => {
  const answer = document.querySelector("article:last-child .answer");
  if (!answer) return;
  const stamps = (answer.textContent.slice(-3000).match(/t\\d{13}/g) ?? []).map((stamp) => +stamp.slice(1));
  const fresh = stamps.filter((stamp) => stamp > newest && stamp > performance.timeOrigin + window.opened);
  newest = stamps.at(-1) ?? 0;
  painted(() => {
    window.opened ??= performance.now();
    window.delays.push(...fresh.map((stamp) => Date.now() - stamp));
  });
}).observe(document, { subtree: true, childList: true, characterData: true });
"""


async def record_session(home: Path, messages: int) -> str:
    async with Surefoot(home=home, model=ScriptedModel(default=ANSWER, context_window=10**9)) as surefoot:
        session = surefoot.create("none")
        for number in range(messages // 2):
            async for _ in session.send(f"What fills the disk now? ({number})"):
                pass
        return session.id


def open_session(browser: Browser, server: Server, id: str) -> tuple[Workbench, float]:
    tab = Workbench(browser, server)
    tab.page.add_init_script(WATCH)
    tab.visit(f"sessions/{id}")
    tab.answer.wait_for()
    return tab, tab.page.evaluate("new Promise((done) => setInterval(() => window.opened && done(window.opened), 20))")


def opening_times(browser: Browser, server: Server, ids: list[str]) -> list[float]:
    times: dict[str, list[float]] = {id: [] for id in ids}
    for repeat in range(OPENINGS):
        for id in ids[:: -1 if repeat % 2 else 1]:
            tab, milliseconds = open_session(browser, server, id)
            times[id].append(milliseconds)
            tab.page.close()
        time.sleep(FORGOTTEN_AFTER)
    return [statistics.median(times[id]) for id in ids]


def first_load(browser: Browser, server: Server, id: str) -> tuple[float, float]:
    """Kilobytes over the wire, headers included: before the terminal is opened, and for the terminal."""
    tab, _ = open_session(browser, server, id)
    total = "performance.getEntries().reduce((sum, entry) => sum + (entry.transferSize ?? 0), 0) / 1000"
    before = tab.page.evaluate(total)
    tab.page.get_by_role("link", name="This machine").click()
    tab.press("Terminal")
    tab.page.locator(".xterm").wait_for()
    after = tab.page.evaluate(total)
    tab.page.close()
    return before, after - before


def stamped_tokens() -> Iterator[bytes]:
    def frame(delta: dict[str, str], finish: str | None = None) -> bytes:
        choices = [{"index": 0, "delta": delta, "finish_reason": finish}]
        chunk = {"id": "1", "object": "chat.completion.chunk", "created": 1, "model": "scripted", "choices": choices}
        return b"data: %b\n\n" % json.dumps(chunk).encode()

    for number in range(1, STREAM_SECONDS * TOKENS_A_SECOND):
        time.sleep(1 / TOKENS_A_SECOND)
        yield frame({"content": f"t{time.time() * 1000:.0f}" + (" " if number % 40 else "\n\n")})
    yield frame({}, "stop") + b"data: [DONE]\n\n"


def token_delays(browser: Browser, server: Server) -> list[float]:
    ids = [server.begin("Talk", "none") for _ in range(SESSIONS)]
    tab, _ = open_session(browser, server, ids[0])  # The first to start is the first to end.
    running = sum(entry["status"] == "running" for entry in server.api("/sessions"))
    assert running == SESSIONS, f"only {running} sessions were running"
    tab.page.evaluate(
        "new Promise((done) => setInterval(() => document.querySelector('[data-state=ended]') && done(), 500))"
    )
    return tab.page.evaluate("window.delays")


def main() -> int:
    with tempfile.TemporaryDirectory() as folder, ModelServer(default=lambda _: Raw(stamped_tokens())) as model:
        ids = [asyncio.run(record_session(Path(folder), messages)) for messages in (20, 2000)]
        with Server(folder, **model.env) as server, sync_playwright() as playwright:
            browser = launch(playwright)
            page, terminal = first_load(browser, server, ids[0])
            time.sleep(FORGOTTEN_AFTER)
            short, long = opening_times(browser, server, ids)
            delays = token_delays(browser, server)
    median, slow = statistics.median(delays), statistics.quantiles(delays, n=20)[-1]
    streams = f"{len(delays)} tokens, median {median:.0f} ms; {SESSIONS} sessions at {TOKENS_A_SECOND} tokens a second"
    rows = (
        ("Opening 2,000 messages against 20", long / short, 2, "×", f"{long:.0f} ms and {short:.0f} ms"),
        ("Token to screen, 95th percentile", slow, 50, " ms", streams),
        ("First load, compressed", page, 300, " KB", f"the terminal adds {terminal:.0f} KB on demand"),
    )
    print("| What | Measured | Target | | Detail |\n|---|--:|--:|---|---|")
    for what, value, most, unit, detail in rows:
        print(
            f"| {what} | {value:.3g}{unit} | ≤ {most}{unit} | {'met' if value <= most else '**missed**'} | {detail} |"
        )
    print(f"\n{os.cpu_count()} cores, load average {os.getloadavg()[0]:.1f}")
    return any(value > most for _, value, most, _, _ in rows)


if __name__ == "__main__":
    sys.exit(main())
