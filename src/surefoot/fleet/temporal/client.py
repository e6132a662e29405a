"""A rollout's side of Temporal: it starts workflows and follows their history."""

import asyncio
import os
import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import suppress
from typing import Any, TypeVar

from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.history.v1 import HistoryEvent
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, WorkflowExecutionStatus, WorkflowHandle
from temporalio.service import RPCError, RPCStatusCode

from surefoot.core.rollouts import HostProgress, HostStatus
from surefoot.core.values import Phrase, SurefootError, UsageError, phrase
from surefoot.fleet.model import Member, Report
from surefoot.fleet.pacing import Pace
from surefoot.fleet.record import Record
from surefoot.fleet.temporal.connection import connect, explained
from surefoot.fleet.temporal.workflow import WORKFLOW_QUEUE, Order, Results, RolloutWorkflow, Ticket, zone_queue

HEARTBEAT_VARIABLE = "SUREFOOT_TEMPORAL_HEARTBEAT"
WORKER_PATIENCE = 5.0
RETRY_DELAYS = (0.2, 1, 5, 15, 30)
_HEARTBEAT = "30"
_ORDER_LIMIT = 1_500_000
_JOB_LIMIT = 100_000
_WITHOUT_RESULT = {"apply": HostStatus.INTERRUPTED, "undo": HostStatus.NOT_UNDONE, "look_back": HostStatus.NOT_UNDONE}

Decoded = TypeVar("Decoded")
Handle = WorkflowHandle[Any, Any]


class TemporalDispatcher:
    def __init__(self, client: Client, record: Record, report: Report) -> None:
        self._client, self._record, self._report = client, record, report
        self._address = record.description.temporal or ""
        self._shared = [each.name for each in record.description.job.runbook.generate if each.shared]

    @classmethod
    async def connect(cls, record: Record, report: Report) -> "TemporalDispatcher":
        return cls(await connect(record.description.temporal or ""), record, report)

    async def preflight(self, members: Sequence[Member]) -> None:
        await self._order("preflight", await self._served(members, HostStatus.LEFT_OUT))
        # From one store to another, its value could only travel through Temporal.
        if self._shared and len({host.store for host in self._record.hosts.values()} - {None}) > 1:
            raise UsageError("secret.shared_on_workers", name=self._shared[0])

    async def check(self, members: Sequence[Member]) -> None:
        await self._order("check", await self._served(members, HostStatus.LEFT_OUT))

    async def apply(self, members: Sequence[Member], pace: Pace) -> None:
        await self._order("apply", members, pace=pace)

    async def look_back(self, members: Sequence[Member], step: int | None) -> None:
        await self._order("look_back", await self._served(members, HostStatus.NOT_UNDONE), step=step)

    async def undo(self, members: Sequence[Member], step: int | None, pace: Pace) -> None:
        await self._order("undo", members, step=step, pace=pace)

    async def clear(self, members: Sequence[Member]) -> None:
        await self._order("clear", await self._served(members, HostStatus.LEFT_OUT))

    async def close(self) -> None:
        pass

    async def rejoin(self) -> bool:
        if not (workflow := self._record.description.workflow):
            return False
        with explained(self._address):
            try:
                first_run = (await self._client.get_workflow_handle(workflow).describe()).raw_info.first_run_id
            except RPCError as error:
                if error.status is not RPCStatusCode.NOT_FOUND:
                    raise
                return False  # It never started, or its history has expired. The workers' stores still know.
            await self._follow(workflow, first_run)
            self._remember(None)
            ended = await self._client.get_workflow_handle(workflow).describe()
            return ended.status is WorkflowExecutionStatus.COMPLETED

    def _remember(self, workflow: str | None) -> None:
        self._record.save(self._record.status, workflow=workflow)

    async def _served(self, members: Sequence[Member], otherwise: HostStatus) -> list[Member]:
        """A task queue that nobody polls would wait for ever."""
        zones = list({member.zone for member in members})
        with explained(self._address):
            polled = dict(zip(zones, await asyncio.gather(*map(self._has_worker, zones)), strict=True))
        for member in members:
            if not polled[member.zone]:
                reason = phrase("fleet.no_worker", zone=member.zone, address=self._address)
                self._report(HostProgress(name=member.name, status=otherwise, reason=reason))
        return [member for member in members if polled[member.zone]]

    async def _has_worker(self, zone: str) -> bool:
        request = DescribeTaskQueueRequest(
            namespace=self._client.namespace,
            task_queue=TaskQueue(name=zone_queue(zone)),
            task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_ACTIVITY,
        )
        deadline = time.monotonic() + WORKER_PATIENCE
        while not (pollers := (await self._client.workflow_service.describe_task_queue(request)).pollers):
            if time.monotonic() > deadline:
                break
            await asyncio.sleep(0.2)
        return bool(pollers)

    async def _order(self, operation: str, members: Sequence[Member], **more: Any) -> None:
        if not members:
            return
        hosts = self._record.hosts
        tickets = [
            Ticket(m.name, m.zone, m.model_dump_json(exclude_defaults=True), hosts[m.name].store) for m in members
        ]
        description, peers = self._record.description, tuple(member.target for member in self._record.members)
        sharing = {"peers": peers, "hosts_file": description.hosts_file} if self._shared else {}
        job = description.job.model_copy(update=sharing).model_dump_json(exclude_defaults=True)
        order = Order(operation, job, tickets, float(os.environ.get(HEARTBEAT_VARIABLE) or _HEARTBEAT), **more)
        order.in_turn = bool(order.pace) and any(member.elsewhere for member in members)
        sizes = [payload.ByteSize() for payload in await self._client.data_converter.encode([order, job])]
        if sizes[0] > _ORDER_LIMIT or sizes[1] > _JOB_LIMIT:
            raise UsageError("fleet.too_large_for_temporal")
        workflow = f"surefoot-{self._record.id}-{operation}-{secrets.token_hex(3)}"
        if operation == "apply":
            self._remember(workflow)
        with explained(self._address):
            handle = await self._client.start_workflow(
                RolloutWorkflow.run, order, id=workflow, task_queue=WORKFLOW_QUEUE
            )
            await self._follow(workflow, handle.first_execution_run_id)
        if operation == "apply":
            self._remember(None)

    async def _follow(self, workflow: str, run: str | None) -> None:
        """Cancelling stops the workflow too. If the client just dies, it goes on."""
        latest = self._client.get_workflow_handle(workflow)
        open_orders: dict[int, Order] = {}
        watching = asyncio.create_task(self._watch_steps(latest))
        try:
            while run:
                history, run = self._client.get_workflow_handle(workflow, run_id=run), None
                async for event in self._events(history):
                    await self._take(event, open_orders)
                    run = event.workflow_execution_continued_as_new_event_attributes.new_execution_run_id
        except asyncio.CancelledError:
            with suppress(RPCError):
                await latest.cancel()
            raise
        finally:
            watching.cancel()
            for order in open_orders.values():
                self._give_up(order, phrase("run.interrupted"))

    async def _events(self, run: Handle) -> AsyncIterator[HistoryEvent]:
        """Each event once, to the end of the run, however often a busy server drops the request."""
        seen, delays = 0, iter(RETRY_DELAYS)
        while True:
            try:
                async for event in run.fetch_history_events(wait_new_event=True):
                    if event.event_id > seen:
                        seen, delays = event.event_id, iter(RETRY_DELAYS)
                        yield event
                return
            except RPCError as error:
                if (delay := next(delays, None)) is None:
                    where = {"address": self._address, "id": self._record.id}
                    raise SurefootError("fleet.temporal_lost", detail=error.message, **where) from error
                await asyncio.sleep(delay)

    async def _take(self, event: HistoryEvent, open_orders: dict[int, Order]) -> None:
        attributes = getattr(event, kind := event.WhichOneof("attributes") or "event_id")
        if kind == "activity_task_scheduled_event_attributes":
            open_orders[event.event_id] = await self._decode(attributes.input, Order)
        elif kind == "activity_task_completed_event_attributes":
            del open_orders[attributes.scheduled_event_id]
            for text in (await self._decode(attributes.result, Results)).hosts:
                self._report(HostProgress.model_validate_json(text))
        elif kind in ("activity_task_failed_event_attributes", "activity_task_timed_out_event_attributes"):
            reason = phrase("fleet.worker_failed", detail=attributes.failure.message)
            self._give_up(open_orders.pop(attributes.scheduled_event_id), reason)
        elif kind == "workflow_execution_failed_event_attributes":
            raise SurefootError("fleet.temporal_failed", address=self._address, detail=attributes.failure.message)

    def _give_up(self, order: Order, reason: Phrase) -> None:
        status = _WITHOUT_RESULT.get(order.operation, HostStatus.LEFT_OUT)
        for host in order.hosts:
            self._report(HostProgress(name=host.name, status=status, reason=reason))

    async def _decode(self, payloads: Any, kind: type[Decoded]) -> Decoded:
        decoded: Decoded = (await self._client.data_converter.decode(payloads.payloads, [kind]))[0]
        return decoded

    async def _watch_steps(self, handle: Handle) -> None:
        """Heartbeats carry the rows of the hosts that are running, and leave no trace in the history."""
        while True:
            await asyncio.sleep(1)
            with suppress(RPCError):
                for activity in (await handle.describe()).raw_description.pending_activities:
                    if activity.heartbeat_details.payloads:
                        for text in (await self._decode(activity.heartbeat_details, Results)).hosts:
                            row = HostProgress.model_validate_json(text)
                            known = self._record.hosts[row.name]
                            if known.status in (HostStatus.READY, HostStatus.RUNNING) and known != row:
                                self._report(row)
