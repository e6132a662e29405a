"""Runs a plan, and kills its own process with SIGKILL a given time after a given event."""

import asyncio
import os
import signal
import sys
import threading

from surefoot import Surefoot
from surefoot.core import events as ev
from tests.support.harness import propose, step
from tests.support.script import ScriptedModel

OLD, NEW = "old\n" * 9000, "new\n" * 9000
PLAN = propose(
    step("Append", "echo one >> effects", check="grep -q one effects"),
    {"title": "Overwrite", "actions": [{"write": {"path": "big", "content": NEW}}], "check": "grep -q new big"},
    step("Slow", "sleep 0.03; echo two >> effects; sleep 0.03", "echo three >> effects", check="grep -q three effects"),
    {
        "title": "Grow",
        "actions": [{"edit": {"path": "conf", "old_text": "a", "new_text": "ab"}}],
        "check": "grep -q b conf",
    },
)


async def main(home, work, host, ssh_config, fatal_event, delay):
    def die():
        os.kill(os.getpid(), signal.SIGKILL)

    async with Surefoot(home=home, model=ScriptedModel(PLAN, "Summary.")) as app:
        session, count = app.create(host, cwd=work, ssh_config=ssh_config), 0
        async for event in session.send("Do it"):
            count += 1
            is_question = isinstance(event, ev.Question)
            if fatal_event == "draft" and is_question:
                die()
            if str(count) == fatal_event:
                threading.Timer(float(delay), die).start()
            if is_question:
                session.answer(event, "confirm_and_allow")
        print(count, flush=True)


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
