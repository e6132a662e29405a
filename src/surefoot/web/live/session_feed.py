"""One page's view of a session, sent as the differences from what it already has."""

import asyncio

from surefoot.core import events as ev
from surefoot.core.values import Phrase, Value
from surefoot.views.overview import Overview, overview
from surefoot.views.replies import Replies
from surefoot.views.reply_items import Group, Item
from surefoot.views.words import Words
from surefoot.web.live.session import LiveSession
from surefoot.web.wording import explain

_ONLY_TEXT = (ev.Text, ev.Reasoning, ev.Output, ev.Progress)


class Frame(Value):
    """Groups and items replace those with the same id, or follow the last."""

    reset: bool = False
    """Everything that came before is void."""
    earlier: int | None = None
    """With `reset`: what to pass as `before` for the previous page of the conversation."""
    groups: tuple[Group, ...] = ()
    items: tuple[Item, ...] = ()
    appended: dict[str, str] = {}
    """Text to add to items, by their id."""
    removed: tuple[str, ...] = ()
    overview: Overview | None = None
    error: str | None = None


class SessionFeed:
    """However slowly the page reads, nothing queues up: a frame holds all that changed since the last."""

    def __init__(self, live: LiveSession, words: Words) -> None:
        self._live, self._words = live, words
        self._news = asyncio.Event()
        self._error: str | None = None
        self.start_over()

    def start_over(self) -> None:
        self._replies = Replies(self._words, self._live.so_far(), self._live.state.info.mode)
        self._groups: list[Group] = []
        self._items: dict[str, Item] = {}
        self._overview: Overview | None = None
        self._reset = True
        self.see()

    def see(self, event: ev.AnyEvent | None = None) -> None:
        if event:
            self._replies.feed(event)
        if not isinstance(event, _ONLY_TEXT):
            self._standing_changed = True
        self._news.set()

    def fail(self, why: Phrase) -> None:
        self._error = explain(why, self._words)
        self._news.set()

    async def next_frame(self) -> Frame:
        await self._news.wait()
        self._news.clear()
        replies, items, appended, removed = self._replies, [], {}, []
        for id in replies.touched:
            old, new = self._items.pop(id, None), replies.items.get(id)
            if new is None:
                removed.append(id)
                continue
            self._items[id] = new
            if old and new.text.startswith(old.text) and old.model_copy(update={"text": new.text}) == new:
                appended[id] = new.text[len(old.text) :]
            else:
                items.append(new)
        replies.touched.clear()
        frame = Frame(
            reset=self._reset,
            earlier=self._live.earlier,
            groups=self._changed_groups(),
            items=tuple(items),
            appended=appended,
            removed=tuple(removed),
            overview=self._changed_overview(),
            error=self._error,
        )
        self._reset, self._error = False, None
        return frame

    def _changed_groups(self) -> tuple[Group, ...]:
        settled = max(len(self._groups) - 1, 0)  # Only the latest group ever changes.
        sent, now = self._groups[settled:], self._replies.groups[settled:]
        self._groups[settled:] = now
        return tuple(group for group in now if group not in sent)

    def _changed_overview(self) -> Overview | None:
        if not self._standing_changed:
            return None
        live, sent, self._standing_changed = self._live, self._overview, False
        self._overview = overview(live.state, self._words, busy=live.busy, elsewhere=live.elsewhere, errand=live.errand)
        return None if self._overview == sent else self._overview
