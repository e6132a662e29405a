"""What the page relies on when it looks at a session without driving it."""

import fcntl

from surefoot import Surefoot
from surefoot.core import events as ev
from surefoot.store.locks import Locks
from tests.support.harness import propose, step


async def test_the_last_runs_alone_give_a_crashed_step_the_question_that_resume_asks(bench):
    failing = [step("Fail", "mkdir missing/folder"), step("Two", "true"), step("Three", "true")]
    bench.start(propose(*failing), "Could not.", "Hello.", permission="full")
    await bench.send("First job", "confirm", "abort")
    await bench.send("Hello")
    bench.model.add(propose(step("Wait", "echo started; sleep 30"), *failing[1:]))
    moments = []

    def stop(event):
        if isinstance(event, ev.Output):
            moments.append(bench.session.state.seq)
            bench.session.quit()

    await bench.send("Second job", "confirm", on_event=stop)
    bench.app.store.database.query("DELETE FROM events WHERE seq > ?", (moments[0],))  # as a crash leaves it
    async with Surefoot(home=bench.home) as watcher:
        whole, part = watcher.look(bench.session.id), watcher.look(bench.session.id, runs=1)
    assert part.has_earlier
    assert part.question.kind == "step_failed"
    assert part.question.id == whole.question.id


def test_a_process_knows_its_own_locks_without_waiting_on_them(tmp_path, monkeypatch):
    locks = Locks(tmp_path)
    with locks.hold("one"), monkeypatch.context() as patch:
        patch.delattr(fcntl, "flock")
        assert locks.is_held("one")
    assert not locks.is_held("one")
