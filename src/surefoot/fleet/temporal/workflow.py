"""The workflow. It runs in Temporal's sandbox, so it imports nothing but the pure rules."""

import asyncio
from dataclasses import dataclass, field, replace
from datetime import timedelta
from itertools import chain

from temporalio import workflow
from temporalio.common import RetryPolicy
from temporalio.exceptions import ActivityError

from surefoot.fleet.pacing import Pace

WORKFLOW_QUEUE = "surefoot"
ACTIVITY = "surefoot.hosts"
HOSTS_PER_ACTIVITY = 32
"""An activity for each host would fill the history, and pass the limit on pending activities."""
_ACTIVITIES_PER_ZONE = 8
_RETRIES = RetryPolicy(maximum_interval=timedelta(seconds=10), maximum_attempts=20)


def zone_queue(zone: str) -> str:
    return f"surefoot-zone-{zone}"


@dataclass
class Ticket:
    name: str
    zone: str
    member: str
    """JSON, like the job and the results: the workflow only passes them on."""
    store: str | None = None


@dataclass
class Order:
    """For the workflow, and with a few of the hosts for each activity."""

    operation: str
    job: str
    hosts: list[Ticket]
    heartbeat: float
    pace: Pace | None = None
    step: int | None = None
    canary: bool = False
    in_turn: bool = False
    """The hosts share another, such as a balancer. Only one activity can keep its changes there apart."""


@dataclass
class Results:
    failures: int = 0
    hosts: list[str] = field(default_factory=list)


@workflow.defn(name="surefoot.rollout")
class RolloutWorkflow:
    """It returns nothing: results are read from the history, which has no payload limit to outgrow."""

    def __init__(self) -> None:
        self._stopping = False

    @workflow.run
    async def run(self, order: Order) -> None:
        waiting, pace = order.hosts, order.pace
        while size := pace.next_batch(len(waiting)) if pace else min(len(waiting), 1024):
            await self._batch(order, waiting[:size])
            waiting = waiting[size:]
            if waiting and workflow.info().is_continue_as_new_suggested():
                workflow.continue_as_new(replace(order, hosts=waiting))

    async def _batch(self, order: Order, hosts: list[Ticket]) -> None:
        groups: dict[tuple[str, str | None], list[Ticket]] = {}
        for host in hosts:
            groups.setdefault((host.zone, host.store), []).append(host)
        queues = [
            [group[start : start + HOSTS_PER_ACTIVITY] for start in range(0, len(group), HOSTS_PER_ACTIVITY)]
            for group in groups.values()
        ]
        queues, width = ([[*chain(*queues)]], 1) if order.in_turn else (queues, _ACTIVITIES_PER_ZONE)
        lanes: list[asyncio.Task[None]] = []
        for parts in queues:
            first, rest = parts[:width], parts[width:]
            lanes += [asyncio.create_task(self._lane(order, part, rest)) for part in first]
        try:
            await workflow.wait(lanes)
        except asyncio.CancelledError:
            # The workers learn of a stop only while the workflow is still open.
            self._stopping = True
            for lane in lanes:
                lane.cancel()
            await workflow.wait(lanes)
            raise
        await asyncio.gather(*lanes)

    async def _lane(self, order: Order, part: list[Ticket], rest: list[list[Ticket]]) -> None:
        while part and not self._stopping:
            failures = await self._activity(order, part)
            if order.pace:
                order.pace.failures += failures
            part = rest.pop(0) if rest and not (order.pace and order.pace.halted) else []

    async def _activity(self, order: Order, hosts: list[Ticket]) -> int:
        try:
            results: Results = await workflow.execute_activity(
                ACTIVITY,
                replace(order, hosts=hosts, pace=None, canary=bool(order.pace and order.pace.in_canary)),
                result_type=Results,
                task_queue=zone_queue(hosts[0].zone),
                schedule_to_start_timeout=timedelta(minutes=60 if order.pace else 10),
                start_to_close_timeout=timedelta(days=1),
                heartbeat_timeout=timedelta(seconds=order.heartbeat),
                retry_policy=_RETRIES,
                cancellation_type=workflow.ActivityCancellationType.WAIT_CANCELLATION_COMPLETED,
            )
        except ActivityError:
            return len(hosts)
        return results.failures
