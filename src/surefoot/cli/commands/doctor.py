"""`doctor`: one line for each thing that a run needs."""

from contextlib import suppress

from surefoot.api.doctor import Doctor
from surefoot.cli.invocation import Invocation
from surefoot.cli.layout import line, write
from surefoot.core import events as ev
from surefoot.core.questions import Answer
from surefoot.core.values import ExitCode, Phrase, SurefootError
from surefoot.views.overview import Place


async def doctor(invocation: Invocation) -> int:
    args, words, worst, progress = invocation.args, invocation.words, ExitCode.FINISHED, ""

    def tell(name: str, finding: Phrase, exit_code: ExitCode) -> None:
        nonlocal worst
        worst, message = max(worst, exit_code), words.say(finding)
        if invocation.json:
            invocation.write_json({"type": "check", "name": name, "ok": not exit_code, "message": message})
        else:
            mark, tone = ("✗ ", "red") if exit_code else ("✓ ", "green")
            write(invocation.console, [line((words(f"doctor.{name}"), "bold"), message, lead=mark, tone=tone)])

    def emit(event: ev.AnyEvent) -> None:
        nonlocal progress
        if isinstance(event, ev.Progress | ev.Notice) and event.phrase.code != progress:
            invocation.say(progress := event.phrase.code, **event.phrase.values)

    async def answer(question: ev.Question) -> Answer | None:
        if invocation.interactive:
            from surefoot.cli.keyboard import Quit, Stop
            from surefoot.cli.render.questions import ask

            with suppress(Stop, Quit):
                return await ask(invocation, question)
        return None

    try:
        place = Place(host=args.host or ev.LOCAL_HOST, cwd=args.cwd, ssh_config=args.ssh_config)
        await Doctor(invocation.app, tell, answer).examine(place, emit)
    except SurefootError as error:  # The settings could not be read.
        tell("settings", error.phrase, error.exit_code)
    return invocation.write_result(worst)
