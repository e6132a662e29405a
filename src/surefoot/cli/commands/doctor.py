"""`doctor`: tries each thing that a run needs, and says how to mend what fails."""

from collections.abc import Awaitable, Callable
from functools import partial

from surefoot.cli.invocation import Invocation
from surefoot.cli.render.layout import line, write
from surefoot.core import events as ev
from surefoot.core.messages import Said, ToolSpec
from surefoot.core.questions import Answer, QuestionKind
from surefoot.core.text import one_line, size
from surefoot.core.values import ExitCode, Phrase, SurefootError, phrase
from surefoot.engine import prompts
from surefoot.hosts import open_host
from surefoot.models import KEY_VARIABLES
from surefoot.models.answers import answer
from surefoot.models.base import ContextOverflow, Request
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.guidance import Guidance, load_guidance
from surefoot.tools.mcp import McpConnection
from surefoot.views.worded import worded

_TEST_TOOL = "list_directory"
_TEST_MESSAGE = f"This is a test of tool calls. Call {_TEST_TOOL} with the path / now, and say nothing."
# Room for one whole tool result and a reply, beside the fixed prompt.
_WORKING_ROOM = 4096
# No tokenizer packs English and JSON this tightly, so a lower count means that the server dropped text.
_MOST_BYTES_PER_TOKEN = 8


async def doctor(invocation: Invocation) -> int:
    return invocation.write_result(await _Doctor(invocation).examine())


class _Doctor:
    def __init__(self, invocation: Invocation) -> None:
        self._invocation = invocation
        self._exit_code = ExitCode.FINISHED
        self._guidance = Guidance([], {}, [])
        self._outside_tools: list[ToolSpec] = []
        self._prompt_bytes = self._counted_tokens = 0
        self._progress = ""

    async def examine(self) -> ExitCode:
        if not await self._check("settings", self._settings):
            return self._exit_code
        await self._check("rules", self._rules)
        await self._check("store", self._store)
        await self._check("host", self._host)
        for connection in self._invocation.app.workspace.mcp:
            await self._check("mcp", partial(self._mcp, connection))
        await self._check("model", self._model)
        if self._prompt_bytes:
            await self._check("context", self._context)
        return self._exit_code

    async def _check(self, name: str, attempt: Callable[[], Awaitable[Phrase]]) -> bool:
        try:
            self._tell(name, await attempt(), ExitCode.FINISHED)
        except SurefootError as error:
            self._tell(name, error.phrase, error.exit_code)
            return False
        return True

    def _tell(self, name: str, finding: Phrase, exit_code: ExitCode) -> None:
        invocation, words = self._invocation, self._invocation.words
        self._exit_code = max(self._exit_code, exit_code)
        message = words.say(finding)
        if invocation.json:
            invocation.write_json({"type": "check", "name": name, "ok": not exit_code, "message": message})
        else:
            mark, tone = ("✗ ", "red") if exit_code else ("✓ ", "green")
            write(invocation.console, [line((words(f"doctor.{name}"), "bold"), message, lead=mark, tone=tone)])

    async def _settings(self) -> Phrase:
        workspace = self._invocation.app.workspace  # Opening it validates the allow and deny rules.
        file, settings = workspace.home.config_file, workspace.settings
        code = "doctor.settings_read" if file.exists() else "doctor.settings_absent"
        return phrase(code, file=str(file), mode=settings.mode, tier=settings.permission)

    async def _rules(self) -> Phrase:
        folder = self._invocation.app.home.settings
        self._guidance = guidance = load_guidance(folder)
        for problem in guidance.skipped:
            self._tell("rules", problem, ExitCode.USAGE)
        return phrase("doctor.rules_read", rules=len(guidance.rules), skills=len(guidance.skills), folder=str(folder))

    async def _store(self) -> Phrase:
        database = self._invocation.app.store.database
        assert database.path
        with self._invocation.app.store.locks.hold("doctor"), database.transaction() as connection:
            # Writing the version back is the smallest real write.
            connection.execute(f"PRAGMA user_version={connection.execute('PRAGMA user_version').fetchone()[0]}")
        if (found := database.query("PRAGMA quick_check(1)")[0][0]) != "ok":
            raise SurefootError("doctor.store_damaged", file=str(database.path), detail=one_line(found))
        if database.path.stat().st_mode & 0o077:
            raise SurefootError("doctor.store_exposed", file=str(database.path))
        return phrase("doctor.store_works", file=str(database.path))

    async def _host(self) -> Phrase:
        invocation, args = self._invocation, self._invocation.args
        if args.host == ev.NO_HOST:
            return phrase("doctor.no_host")
        info = invocation.app.create(args.host or ev.LOCAL_HOST, cwd=args.cwd, ssh_config=args.ssh_config).state.info
        unanswered: list[str] = []

        async def answer(question: ev.Question) -> Answer:
            question = worded(question, invocation.words)
            if invocation.interactive:
                from surefoot.cli.render.keyboard import Quit, Stop
                from surefoot.cli.render.questions import ask

                try:
                    return await ask(invocation, question)
                except (Stop, Quit):
                    pass
            unanswered.append(question.message)
            return Answer(id=question.id, choice="cancel" if question.kind is QuestionKind.PASSWORD else "deny")

        host = open_host(
            info.host, cwd=info.cwd, ssh_config=info.ssh_config, ask=answer, emit=self._emit, hidden_env=KEY_VARIABLES
        )
        try:
            facts = Redactor(invocation.app.store.redaction_key, lambda: host.secrets).redact(await host.facts())
        except SurefootError:
            if unanswered:
                raise SurefootError("doctor.host_asks", host=info.host, question=unanswered[0]) from None
            raise
        finally:
            await host.close()
        return phrase("doctor.host_works", host=info.host, facts=facts.strip())

    async def _mcp(self, connection: McpConnection) -> Phrase:
        tools = await connection.tools()
        self._outside_tools += [tool.spec() for tool in tools]
        return phrase("doctor.mcp_works", server=connection.name, tools=len(tools))

    async def _model(self) -> Phrase:
        """Sends the real prompt and tools. The call that comes back is not run."""
        app = self._invocation.app
        model = app.workspace.model()
        await model.load(self._emit)
        tools = [tool.spec() for tool in app.create(cwd="/").engine.toolbox.tools.values()] + self._outside_tools
        system = prompts.system_prompt(app.settings.mode, self._guidance, [], "A Linux server.")
        prompt_bytes = size(system) + sum(size(tool.model_dump_json()) for tool in tools)
        request = Request(system, tools, [Said(_TEST_MESSAGE)], frozenset({_TEST_TOOL}), _TEST_TOOL)
        try:
            reply = await answer(model, request, self._emit)
        except ContextOverflow:
            raise SurefootError("doctor.prompt_overflows", model=model.name, needed=prompt_bytes // 4) from None
        self._prompt_bytes, self._counted_tokens = prompt_bytes, reply.usage.input_tokens
        if not {call.name for call in reply.calls} & {tool.name for tool in tools}:
            raise SurefootError("doctor.no_tool_call", model=model.name)
        return phrase("doctor.model_works", model=model.name)

    async def _context(self) -> Phrase:
        window, counted = self._invocation.app.workspace.model().context_window, self._counted_tokens
        if 0 < counted < self._prompt_bytes // _MOST_BYTES_PER_TOKEN:
            raise SurefootError("doctor.prompt_cut", counted=counted, needed=self._prompt_bytes // 4)
        prompt = counted or self._prompt_bytes // 4
        if window < prompt + _WORKING_ROOM:
            raise SurefootError("doctor.context_too_small", window=window, prompt=prompt)
        return phrase("doctor.context_fits", window=window, prompt=prompt)

    def _emit(self, event: ev.AnyEvent) -> None:
        if isinstance(event, ev.Progress | ev.Notice) and event.phrase.code != self._progress:
            self._progress = event.phrase.code
            self._invocation.say(event.phrase.code, **event.phrase.values)
