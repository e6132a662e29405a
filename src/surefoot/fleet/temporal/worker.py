"""A worker: it reaches the hosts of its zones with its own keys, secrets, rules and store."""

import asyncio
import os
from collections.abc import Callable, Sequence
from contextlib import AsyncExitStack
from datetime import timedelta

from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from surefoot.core.questions import Answer, Question
from surefoot.core.rollouts import HostProgress
from surefoot.core.text import digest
from surefoot.engine.workspace import Workspace
from surefoot.fleet.connections import Connections
from surefoot.fleet.direct import DirectDispatcher
from surefoot.fleet.members import MemberSecrets
from surefoot.fleet.model import CONNECTIONS, UNANSWERED, Assignment, Member, Report
from surefoot.fleet.temporal.connection import connect
from surefoot.fleet.temporal.workflow import (
    ACTIVITY,
    HOSTS_PER_ACTIVITY,
    WORKFLOW_QUEUE,
    Order,
    Results,
    RolloutWorkflow,
    zone_queue,
)
from surefoot.hosts.sudo import SharedSudo


async def _nobody(question: Question) -> Answer:
    if choice := UNANSWERED.get(question.kind):
        return Answer(id=question.id, choice=choice)
    return await asyncio.Future[Answer]()  # An overrunning change is waited for.


class ZoneWorker:
    def __init__(self, workspace: Workspace, ssh_config: str | None = None, connections: int = CONNECTIONS) -> None:
        self._workspace, self._ssh_config = workspace, ssh_config
        self._lanes = min(connections, HOSTS_PER_ACTIVITY)
        self._turns = asyncio.Semaphore(connections // self._lanes)
        self._activities = connections // self._lanes
        self._sudo: dict[str, SharedSudo] = {}
        workspace.store.database.query("SELECT 1")  # Without its record, a worker could repeat a change.
        self._store = digest(b"store" + workspace.store.redaction_key)[:12]

    async def serve(self, address: str, zones: Sequence[str], on_ready: Callable[[], None]) -> None:
        """Until it is cancelled. Then it takes no more work, and lets the running hosts finish."""
        client = await connect(address)
        workers = [
            Worker(
                client,
                task_queue=WORKFLOW_QUEUE,
                workflows=[RolloutWorkflow],
                sticky_queue_schedule_to_start_timeout=timedelta(seconds=2),
            ),
            *(
                Worker(
                    client,
                    task_queue=zone_queue(zone),
                    activities=[self.hosts],
                    max_concurrent_activities=self._activities,
                    max_heartbeat_throttle_interval=timedelta(seconds=1),
                    graceful_shutdown_timeout=timedelta(hours=1),
                )
                for zone in dict.fromkeys(zones)
            ),
        ]
        async with AsyncExitStack() as stack:
            for worker in workers:
                await stack.enter_async_context(worker)
            on_ready()
            await asyncio.Future()

    def dispatcher(self, job: Assignment, report: Report) -> DirectDispatcher:
        home = os.path.expanduser("~")
        job = job.model_copy(update={"ssh_config": self._ssh_config, "origin": home, "folder": home})
        sudo = self._sudo.setdefault(job.id, SharedSudo())
        secrets = MemberSecrets(job.runbook, peers=set(job.peers), hosts_file=job.hosts_file)
        connections = Connections(self._workspace, job, secrets, sudo, _nobody, lambda event: None)
        return DirectDispatcher(self._workspace, job, connections, self._lanes, _nobody, report)

    @activity.defn(name=ACTIVITY)
    async def hosts(self, order: Order) -> Results:
        """Temporal may run this twice. The store, which records each change before it starts, keeps that harmless."""
        if any(host.store not in (None, self._store) for host in order.hosts):
            raise ApplicationError("the record of these hosts is in another worker's store")
        rows: dict[str, HostProgress] = {}

        def results() -> Results:
            texts = [
                row.model_copy(update={"store": self._store}).model_dump_json(exclude_defaults=True)
                for row in rows.values()
            ]
            failures = (row.undo_did_harm if order.operation == "undo" else row.has_failed for row in rows.values())
            return Results(sum(failures), texts)

        work = asyncio.create_task(self._work(order, rows))
        try:
            while not work.done():
                activity.heartbeat(results())
                await asyncio.wait([work], timeout=min(1, order.heartbeat / 4))
        except asyncio.CancelledError:
            # Only the user's stop kills commands. After a missed heartbeat they finish, and the retry waits for them.
            if (details := activity.cancellation_details()) and details.cancel_requested:
                work.cancel()
            await asyncio.wait([work])
            raise
        if fault := work.exception():  # Hosts' own failures are results. Trying this again could not help.
            raise ApplicationError(f"{type(fault).__name__}: {fault}", non_retryable=True) from fault
        return results()

    async def _work(self, order: Order, rows: dict[str, HostProgress]) -> None:
        members = [Member.model_validate_json(host.member) for host in order.hosts]
        dispatcher = self.dispatcher(
            Assignment.model_validate_json(order.job), lambda row: rows.update({row.name: row})
        )
        async with self._turns:
            try:
                if order.operation == "preflight":
                    await dispatcher.preflight(members)
                elif order.operation == "check":
                    await dispatcher.check(members)
                elif order.operation == "undo":
                    await dispatcher.undo(members, order.step, None)
                elif order.operation == "look_back":
                    await dispatcher.look_back(members, order.step)
                elif order.operation == "clear":
                    await dispatcher.clear(members)
                else:
                    await dispatcher.apply_batch(members, None, canary=order.canary)
            finally:
                await dispatcher.close()
