"""What the model sees: one fixed prompt, an append-only history, and compaction when it is full."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from surefoot.core.events import NO_HOST, Compacted, Notice, PromptFixed, Replied, Told, ToldKind
from surefoot.core.hosts import alike
from surefoot.core.messages import Message, Reply, Said, Turn, Usage
from surefoot.core.plan import Mode, PlanState
from surefoot.core.text import head_and_tail, size
from surefoot.core.values import phrase
from surefoot.engine.context import prompts
from surefoot.engine.context.brief import step_brief
from surefoot.engine.context.first_look import first_look
from surefoot.engine.context.silence import noting_silence
from surefoot.engine.interruption import side_by_side
from surefoot.engine.knowledge import LoadSkill
from surefoot.engine.workspace import Workspace
from surefoot.models.answers import answer, is_answer
from surefoot.models.base import ContextOverflow, Request, RequestRejected
from surefoot.policy.secrets.naming import hidden
from surefoot.store.guidance import Guidance
from surefoot.tools.reading import GetSystemInfo
from surefoot.tools.toolbox import Toolbox

COMPACT_AT = 0.8
# Cautious for English and about right for Chinese. It applies only to text that no provider has counted yet.
BYTES_PER_TOKEN = 3
# No model refuses fewer tokens than this for their number.
SMALLEST_WINDOW = 2048
# A small model takes the first look for part of the job.
ROOM_FOR_A_LOOK = 16_000


class Conversation:
    def __init__(self, toolbox: Toolbox, workspace: Workspace, guidance: Callable[[], Guidance]) -> None:
        self._toolbox, self._model, self._guidance = toolbox, workspace.model, guidance
        self._settings = workspace.settings
        self._journal = toolbox.context.journal
        self._state = self._journal.state

    def tell(self, kind: ToldKind, text: str) -> None:
        """Adds a user-role message, after any results of planned actions that the model has not seen."""
        if self._state.unreported:
            self._journal.emit(Told(kind="results", text=prompts.action_results(self._state.unreported)))
        if text:
            self._journal.emit(Told(kind=kind, text=text))

    async def request(self, usable: frozenset[str], wanted: str | None = None) -> Reply:
        await self._get_ready()
        self._tell_tier()
        tokens, window = self._estimated_tokens(), self._model().context_window
        if tokens > COMPACT_AT * window and self._can_compact():
            await self._compact(window, fits=tokens < window)
        try:
            reply = await self._respond(usable, wanted)
        except (ContextOverflow, RequestRejected) as refusal:
            if not self._can_compact() or (isinstance(refusal, RequestRejected) and tokens < SMALLEST_WINDOW):
                raise
            # If size was not the reason, the request for a summary is rejected too, and the history stays whole.
            await self._compact(min(window, max(tokens, SMALLEST_WINDOW)), fits=False)
            reply = await self._respond(usable, wanted)
        self._journal.emit(Replied(reply=reply, parts=self._toolbox.parts_of(reply.calls)))
        return reply

    async def _get_ready(self) -> None:
        loading = self._model().load(self._journal.emit)
        await (side_by_side([loading, self._fix_prompt()]) if self._state.prompt is None else loading)

    async def _fix_prompt(self) -> None:
        context, info = self._toolbox.context, self._state.info
        guidance = self._guidance().rewritten(lambda text: hidden(text, context.redactor))
        store, look = self._journal.store, ""
        limits = self._state.permission, self._settings.max_tool_rounds
        if info.hosts:
            known = alike((host.name, fact.fact) for host in info.hosts for fact in store.facts(host.target))
            system = prompts.system_prompt_for_several(info.mode, guidance, known, info.hosts, *limits)
        else:
            facts = None if info.host == NO_HOST else context.redactor.redact(await context.host.facts())
            look = await first_look(context) if facts is not None and self._settings.vitals else ""
            remembered = [fact.fact for fact in store.facts(info.host)]
            system = prompts.system_prompt(info.mode, guidance, remembered, facts, *limits)
        # Every request pays for each tool. One host's facts are in the prompt already.
        adds_nothing = {LoadSkill.name: not guidance.skills, GetSystemInfo.name: not info.hosts}
        tools = tuple(spec for spec in self._toolbox.specs() if not adds_nothing.get(spec.name))
        self._journal.emit(
            *(Notice(phrase=problem) for problem in guidance.skipped),
            PromptFixed(system=system, first_look=look, tools=tools),
        )

    def _tell_tier(self) -> None:
        """The prompt is fixed, so a change comes as a message: again, if a summary or a rewind has dropped it."""
        assert self._state.prompt
        tiers, now = prompts.TIERS.values(), prompts.TIERS[self._state.permission]
        said = (each.text for each in reversed(self._state.history) if isinstance(each, Said) and each.text in tiers)
        if self._state.prompt.tools and now not in next(said, self._state.prompt.system):
            self.tell("tier", now)

    def _request(self, messages: Sequence[Message], usable: frozenset[str], wanted: str | None = None) -> Request:
        assert self._state.prompt
        first, look = messages[0], self._state.prompt.first_look
        if look and first is self._state.transcript[0] and self._model().context_window >= ROOM_FOR_A_LOOK:
            assert isinstance(first, Said)
            messages = [replace(first, text=f"{look}\n\n{first.text}"), *messages[1:]]
        return Request(
            self._state.prompt.system, self._state.prompt.tools, messages, usable, wanted, self._state.info.id
        )

    async def _respond(self, usable: frozenset[str], wanted: str | None) -> Reply:
        await self._journal.commit()
        with noting_silence(self._model().name, self._journal.emit) as emit:
            return await answer(self._model(), self._request(self._state.history, usable, wanted), emit)

    def _estimated_tokens(self) -> int:
        uncounted = 0
        for message in reversed(self._state.history):
            if isinstance(message, Said):
                uncounted += size(message.text)
                continue
            uncounted += sum(map(size, message.results.values()))
            if (usage := message.reply.usage).input_tokens:
                return usage.input_tokens + usage.output_tokens + uncounted // BYTES_PER_TOKEN
            uncounted += size(message.reply.text) + sum(size(call.arguments) for call in message.reply.calls)
        return (uncounted + size(self._state.prompt.model_dump_json() if self._state.prompt else "")) // BYTES_PER_TOKEN

    def _unanswered(self) -> int:
        """How many messages at the end belong to this run and still await a reply."""
        start, count = self._state.runs[-1].seq if self._state.runs else 0, 0
        for message in reversed(self._state.history):
            if not isinstance(message, Said) or message.seq < start or message.restarts_history:
                break
            count += 1
        return count

    def _can_compact(self) -> bool:
        earlier = self._state.history[: len(self._state.history) - self._unanswered()]
        return any(isinstance(message, Turn) or not message.restarts_history for message in earlier)

    async def _compact(self, room: int, *, fits: bool) -> None:
        keep, history = self._unanswered(), self._state.history
        earlier = history[: len(history) - keep]
        # The first form extends the previous request, so the provider's cache pays for most of it.
        forms: list[list[Message]] = [[*earlier, Said(prompts.COMPACT)]] if fits else []
        for limit in (room, room // 4):
            forms.append([Said(f"{prompts.data(head_and_tail(_flattened(earlier), limit))}\n{prompts.COMPACT}")])
        summary, usage = "", Usage()
        for messages in forms:
            request = self._request(messages, frozenset())
            try:
                reply = await self._model().respond(request, lambda event: None)
            except ContextOverflow:
                continue
            usage += reply.usage
            if is_answer(reply.text, request):
                summary = reply.text.strip()
                break
        summary = head_and_tail(summary or prompts.data(_flattened(earlier)), room // 3)
        self._journal.emit(
            Compacted(summary=summary, text=self._restart(summary, keep), keep=keep, usage=usage),
            Notice(phrase=phrase("run.compacted")),
        )

    def _restart(self, summary: str, keep: int) -> str:
        state, plan = self._state, self._state.plan
        kept = state.history[len(state.history) - keep :]
        parts = [f"The conversation so far was replaced by this summary:\n{summary}"]
        if state.runs and all(message.seq != state.runs[-1].seq for message in kept):
            parts.append(f"The user's latest message:\n{head_and_tail(state.runs[-1].text, 2000)}")
        if state.facts:
            parts.append("Remembered:\n" + "\n".join(state.facts))
        if plan and plan.state is not PlanState.CANCELLED:
            parts.append(f"{prompts.plan_state(plan)}\nThis state is the engine's record, and overrides the summary.")
        if plan and plan.mode is Mode.GUIDED and (index := state.current_step) is not None:
            parts += [prompts.step_material(plan.steps[index]), step_brief(plan, index)]
        if state.loop.phase.awaits_proposal:
            parts.append(prompts.PROPOSE_AGAIN.format(problem="the user is waiting for one, so change nothing"))
        return "\n\n".join(filter(None, parts))


def _flattened(messages: Sequence[Message]) -> str:
    lines = []
    for message in messages:
        if isinstance(message, Said):
            lines.append(f"User: {head_and_tail(message.text, 4000)}")
            continue
        lines.append(f"You: {message.reply.text}")
        for call in message.reply.calls:
            result = head_and_tail(message.results.get(call.id, ""), 800)
            lines.append(f"{call.name} {head_and_tail(call.arguments, 400)} -> {result}")
    return "\n".join(lines)
