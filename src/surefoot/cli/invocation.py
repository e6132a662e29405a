"""What every subcommand gets: its values, the language, the API, and the ways to write."""

import json
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from types import SimpleNamespace
from typing import TYPE_CHECKING, Any

from surefoot.api.client import Surefoot, preferred_words
from surefoot.core.events import Result
from surefoot.core.values import ExitCode, SurefootError, UsageError
from surefoot.views.text import visible
from surefoot.views.words import Words

if TYPE_CHECKING:
    from rich.console import Console

    from surefoot.cli.keyboard import Keyboard


class Invocation:
    def __init__(self, *, json: bool) -> None:
        self.args = SimpleNamespace()
        """Options and arguments by name: `--ssh-config` is `args.ssh_config`, and `ID` is `args.id`."""
        self.json = json
        self.interrupted = False
        self.on_interrupt: Callable[[], object] = lambda: None
        self.opened: Surefoot | None = None

    @property
    def app(self) -> Surefoot:
        """Opened on first use, and closed when the command returns."""
        if self.opened is None:
            self.opened = Surefoot(**{name: self.option(name) for name in ("model", "mode", "permission")})
        return self.opened

    def option(self, name: str) -> Any:
        """`None` if it was not given, or if this command has no such option."""
        return getattr(self.args, name, None)

    def index(self, name: str) -> int | None:
        """An option that people count from 1, as the API counts: from 0."""
        return None if (number := self.option(name)) is None else int(number) - 1

    @cached_property
    def words(self) -> Words:
        return self.opened.words if self.opened else preferred_words()

    @property
    def interactive(self) -> bool:
        """Whether a person can be asked."""
        return not self.json and sys.stdin.isatty() and sys.stdout.isatty()

    @cached_property
    def console(self) -> "Console":
        from surefoot.cli.layout import open_console

        return open_console()

    @cached_property
    def keyboard(self) -> "Keyboard":
        """Prompts. Only for an `interactive` invocation."""
        from surefoot.cli.keyboard import Keyboard

        return Keyboard(self.words, lambda: self.console)

    @contextmanager
    def interrupting(self, callback: Callable[[], object]) -> Iterator[None]:
        """Within it SIGINT, SIGTERM and SIGHUP call `callback`. Elsewhere they cancel the command."""
        earlier, self.on_interrupt = self.on_interrupt, callback
        try:
            yield
        finally:
            self.on_interrupt = earlier

    def write_json(self, value: dict[str, Any]) -> None:
        # Escaping all but ASCII also keeps hidden characters from a terminal that shows the stream.
        print(json.dumps(value, separators=(",", ":")), flush=True)

    async def confirmed(self, code: str, /, **values: str | int) -> bool:
        """True with `--yes`. With nobody to ask it is an error, never a yes."""
        if self.option("yes"):
            return True
        if not self.interactive:
            raise UsageError("cli.needs_yes")
        if not (agreed := await self.keyboard.confirm(self.words(code, **values))):
            self.say("cli.nothing_changed")
        return agreed

    def say(self, code: str, /, **values: str | int) -> None:
        """One line for a person, or a `notice` line."""
        if self.json:
            self.write_json({"type": "notice", "message": self.words(code, **values)})
        else:
            print(visible(self.words(code, **values)), flush=True)

    def complain(self, error: SurefootError) -> None:
        """One message on stderr, or an `error` line."""
        message = self.words.say(error.phrase)
        if self.json:
            self.write_json({"type": "error", "message": message, "phrase": error.phrase.model_dump()})
        else:
            print(visible(message), file=sys.stderr, flush=True)

    def write_result(self, exit_code: int, **more: Any) -> int:
        """The last line under `--json`, for a command that ends without a run's own result."""
        if self.json:
            result = Result(exit_code=ExitCode(exit_code)).model_dump(mode="json", exclude={"seq", "at"})
            self.write_json({**result, "resume": None, **more})
        return exit_code
