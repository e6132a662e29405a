"""Fills in the words that events leave out, for every interface alike."""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeVar

from surefoot.core import events as ev
from surefoot.core.effects import Effect
from surefoot.core.plan import Plan, Step, Tally
from surefoot.core.rollouts import HostChanged, HostProgress, RolloutStarted
from surefoot.core.undo import UndoStatus
from surefoot.views.undo import worded_items
from surefoot.views.words import Words

Worded = TypeVar("Worded", bound=ev.Event)
_COUNTS = ("verified", "worked", "claimed", "undone", "put_back", "failed", "skipped", "open")


def worded(event: Worded, words: Words) -> Worded:
    match event:
        case ev.UndoPreview():
            return event.model_copy(update={"items": worded_items(event.items, words)})
        case ev.Question() if event.items:
            return event.model_copy(
                update={"message": words.say(event.phrase), "items": worded_items(event.items, words)}
            )
        case ev.UndoEnded():
            return event.model_copy(update={"message": words.on(event.host, undo_text(event, words))})
        case ev.Notice() | ev.Error() | ev.Question() | ev.Progress() | ev.CallEnded() | ev.Access() if event.phrase:
            update: dict[str, object] = {"message": words.say(event.phrase)}
        case ev.StepMoved() if event.reason:
            update = {"result": words.say(event.reason)}
        case ev.PlanChanged() | ev.Result() | ev.RunEnded() if event.plan:
            update = {"plan": worded_plan(event.plan, words)}
        case HostChanged():
            update = {"host": worded_host(event.host, words)}
        case RolloutStarted():
            update = {"hosts": tuple(worded_host(host, words) for host in event.hosts)}
        case ev.Effects():
            update = {"message": words.on(event.host, effects_text(event.effects, words))}
        case ev.Judged():
            update = {"message": verdict_text(event, words)}
        case ev.Tallied():
            update = {"message": tally_text(event.tally, words)}
        case _:
            return event
    return event.model_copy(update=update)


def worded_host(host: HostProgress, words: Words) -> HostProgress:
    if host.transfer:
        host = host.model_copy(update={"transfer": worded(host.transfer, words)})
    said = [*map(words.say, filter(None, (host.reason, *host.obstacles))), *_still_differs(host.differences, words)]
    return host.model_copy(update={"message": " ".join(said)}) if said else host


def progress_text(event: ev.Progress) -> str:
    """The figures come first, so that a narrow window cuts the name instead."""
    if not event.total:
        return event.message
    megabytes = f"{event.done // 10**6:,}/{event.total // 10**6:,} MB"
    return f"{100 * event.done // event.total}% · {megabytes} · {event.message}"


def worded_plan(plan: Plan, words: Words) -> Plan:
    def with_result(step: Step) -> Step:
        return step.model_copy(update={"result": words.say(step.reason)}) if step.reason else step

    steps, replaced = (tuple(map(with_result, group)) for group in (plan.steps, plan.replaced))
    return plan.model_copy(update={"steps": steps, "replaced": replaced})


def tally_text(tally: Tally, words: Words) -> str:
    comma = words("tally.comma")
    counts = comma.join(words(f"tally.{name}", count=count) for name in _COUNTS if (count := getattr(tally, name)))
    return words("tally.regressed", counts=counts, titles=comma.join(tally.regressed)) if tally.regressed else counts


def effects_text(effects: Sequence[Effect], words: Words) -> str:
    """Such as "installed redis-server; changed /etc/redis/redis.conf; port 6379 listens"."""

    def name(effect: Effect) -> str:
        if effect.count > 1 or not effect.name:
            return words("verdict.files_in" if effect.name else "verdict.more", count=effect.count, folder=effect.name)
        return f"{effect.name} ({effect.detail})" if effect.detail else effect.name

    by_kind = groupby(effects, lambda effect: effect.kind)
    parts = (words(f"verdict.{kind}", names=words("tally.comma").join(map(name, group))) for kind, group in by_kind)
    return words("verdict.semicolon").join(parts)


def verdict_text(judged: ev.Judged, words: Words) -> str:
    return " ".join((words(f"verdict.is_{judged.verdict}"), *map(words.say, judged.reasons)))


def _still_differs(differences: Sequence[Effect], words: Words) -> list[str]:
    return [words("undo.still_differs", effects=effects_text(differences, words))] if differences else []


def undo_text(ended: ev.UndoEnded, words: Words) -> str:
    differs = _still_differs(ended.differences, words)
    status = "undone_as_far" if ended.status is UndoStatus.UNDONE and ended.spent else ended.status
    return " ".join((words(f"undo.is_{status}"), *map(words.say, ended.problems), *differs))
