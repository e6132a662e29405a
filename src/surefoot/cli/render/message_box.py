"""The chat's prompt. It imports little, since it must accept keys before the engine has loaded."""

from collections.abc import Callable, Iterable, Sequence

from prompt_toolkit.application import get_app
from prompt_toolkit.completion import CompleteEvent, Completer, Completion, PathCompleter
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent

from surefoot.cli.keyboard import Keyboard, Stop
from surefoot.core.settings import Permission
from surefoot.views.text import visible
from surefoot.views.words import Words

SLASH_COMMANDS = {
    "/plan": "GOAL",
    "/attach": "[FILE]",
    "/permission": "[TIER]",
    "/undo": "[STEP]",
    "/resume": "",
    "/memory": "[delete N]",
    "/help": "",
    "/quit": "",
}


class _SlashCompleter(Completer):
    def __init__(self, words: Words) -> None:
        self._words = words

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        name, space, rest = document.text_before_cursor.partition(" ")
        if name.startswith("/") and not space:
            for command in (command for command in SLASH_COMMANDS if command.startswith(name)):
                yield Completion(command, -len(name), display_meta=self._words(f"cli.slash_{command[1:]}"))
        elif name == "/permission":
            yield from (Completion(tier, -len(rest)) for tier in Permission if tier.startswith(rest))
        elif name == "/attach":
            yield from PathCompleter(expanduser=True).get_completions(Document(rest), complete_event)


def _bindings() -> KeyBindings:
    bindings = KeyBindings()

    @bindings.add("enter", filter=Condition(lambda: not get_app().layout.is_searching))
    def send_or_continue(event: KeyPressEvent) -> None:
        buffer = event.current_buffer
        if buffer.document.text_before_cursor.endswith("\\"):
            buffer.delete_before_cursor()
            buffer.newline(copy_margin=False)
        else:
            buffer.validate_and_handle()

    @bindings.add("escape", "enter")
    def new_line(event: KeyPressEvent) -> None:
        event.current_buffer.newline(copy_margin=False)

    return bindings


class MessageBox:
    def __init__(self, keyboard: Keyboard, words: Words, earlier: Sequence[str]) -> None:
        self._keyboard, self._words = keyboard, words
        self._progress = self._attached = ""
        self._session = keyboard.session(
            message=self._prompt,
            multiline=True,
            prompt_continuation="  ",
            key_bindings=_bindings(),
            history=InMemoryHistory(earlier),
            completer=_SlashCompleter(words),
            complete_while_typing=Condition(lambda: get_app().current_buffer.text.startswith("/")),
            rprompt=lambda: [("ansibrightblack", self._attached)],
        )

    def _prompt(self) -> list[tuple[str, str]]:
        above = f"{self._progress}\n" if self._progress and not get_app().is_done else ""
        return [("ansibrightblack", above), ("bold ansicyan", "› ")]

    async def read(self, text: str, attached: Sequence[str], once_shown: Callable[[], object]) -> str:
        """Ctrl-C clears the line. Raises `Quit`."""
        self._attached = visible(" ".join(f"[{name}]" for name in attached))
        while True:
            try:
                default = visible(text) + self._keyboard.typed_ahead()
                return await self._keyboard.read(self._session, default=default, pre_run=once_shown)
            except Stop:
                if not self._session.default_buffer.text:
                    print(self._words("cli.how_to_quit"), flush=True)
                text = ""

    def show_progress(self, text: str) -> None:
        self._progress = visible(text)
        self._session.app.invalidate()

    def fail(self, error: BaseException) -> None:
        """Ends a waiting `read` with the error."""
        app = self._session.app
        if app.is_running and not app.is_done:
            app.exit(exception=error)
