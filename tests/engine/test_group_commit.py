"""Sessions that run side by side share commits, and still record first."""

import asyncio

from surefoot.core import events as ev
from surefoot.core.values import phrase
from surefoot.store import store as store_module
from surefoot.store.journal import Journal
from surefoot.store.store import Store


def journal(store, name):
    return Journal.create(store, ev.SessionStarted(id=name, host="none", mode="guided", permission="manual"))


def note():
    return ev.Notice(phrase=phrase("run.compacted"))


async def test_a_lone_session_never_waits_to_commit(tmp_path):
    alone = journal(store := Store(tmp_path), "a")
    for _ in range(3):
        alone.emit(note())
        await alone.commit()
        assert store.rest == 0
    store.close()


async def test_while_the_store_rests_nothing_is_shown_and_nobody_acts(tmp_path, monkeypatch):
    monkeypatch.setattr(store_module, "_REST", 3600)
    store, shown = Store(tmp_path), []
    first, second = journal(store, "a"), journal(store, "b")
    for each in (first, second):
        each.emit(note())
    await first.commit()
    first.listener = shown.append
    for each in (first, second):
        each.emit(note())
    acting = asyncio.ensure_future(first.commit())
    for _ in range(5):
        await asyncio.sleep(0)
    assert (shown, acting.done(), len(store.events("a"))) == ([], False, 2)
    second.flush()
    assert (len(shown), len(store.events("a")), len(store.events("b"))) == (1, 3, 3)
    acting.cancel()
    store.close()
