"""From the command line to a command and its values. Options may stand before or after the subcommand."""

import getopt
from collections.abc import Iterable, Sequence
from types import SimpleNamespace

from surefoot.cli.args.table import CHAT, COMMANDS, HELP, VERSION, Option, Subcommand
from surefoot.core.text import nearest, valid_text
from surefoot.core.values import UsageError
from surefoot.views.words import Words

BY_NAME = {command.name: command for command in COMMANDS}
ALL_OPTIONS = {option.flag: option for command in (*COMMANDS, CHAT) for option in (*command.options, HELP)}
_ALIKE = 0.7
_SHORT = {"-h": "--help", "-y": "--yes"}


def parse(argv: Sequence[str]) -> tuple[Subcommand, SimpleNamespace]:
    given, rest = _split(argv)
    if rest[:1] == ["help"]:
        given, rest = [(HELP.flag, "")], rest[1:]
    if rest and rest[0] not in BY_NAME:
        if meant := nearest(rest[0].lower(), BY_NAME, cutoff=_ALIKE):
            raise UsageError("cli.misspelt_command", name=rest[0], nearest=meant)
        raise UsageError("cli.unknown_command", name=rest[0])
    command = BY_NAME[rest.pop(0)] if rest else CHAT
    flags = {flag for flag, _ in given}
    asked = {option.name: option.flag in flags for option in (HELP, VERSION)}
    if any(asked.values()):
        return command, SimpleNamespace(**asked)
    for flag in sorted(flags - {option.flag for option in command.options}):
        if command is CHAT and flag == "--json":
            raise UsageError("cli.chat_needs_terminal")
        raise UsageError("cli.option_not_here", option=flag, command=_program(command))
    values = {o.name: _value(o, [text for flag, text in given if flag == o.flag]) for o in command.options}
    return command, SimpleNamespace(**{**asked, **values, **_arguments(command, rest)})


def _split(argv: Sequence[str]) -> tuple[list[tuple[str, str]], list[str]]:
    names = [flag[2:] + "=" * bool(option.metavar) for flag, option in ALL_OPTIONS.items()]
    try:
        given, rest = getopt.gnu_getopt(list(argv), "hy", names)
    except getopt.GetoptError as error:
        flag = ("-" if len(error.opt) == 1 else "--") + error.opt
        if option := ALL_OPTIONS.get(flag):
            code = "cli.option_needs_value" if option.metavar else "cli.option_takes_no_value"
            raise UsageError(code, option=flag) from None
        if meant := nearest(flag.lower(), ALL_OPTIONS, cutoff=_ALIKE):
            raise UsageError("cli.misspelt_option", option=flag, nearest=meant) from None
        raise UsageError("cli.unknown_option", option=flag) from None
    return [(_SHORT.get(flag, flag), text) for flag, text in given], [valid_text(word) for word in rest]


def _value(option: Option, texts: list[str]) -> object:
    if not option.metavar:
        return bool(texts)
    values = [_converted(option, text) for text in texts]
    if option.repeats:
        return values
    if len(set(values)) > 1:
        raise UsageError("cli.option_repeated", option=option.flag)
    return values[0] if values else None


def _converted(option: Option, text: str) -> str | int:
    # An unset shell variable must not quietly stand for the default, which for a host is this machine.
    if not text.strip() or text in ALL_OPTIONS:
        raise UsageError("cli.option_needs_value", option=option.flag)
    # Bytes that are not UTF-8 arrive as half surrogates, which only a file's name may keep.
    text = text if option.metavar == "FILE" else valid_text(text)
    if option.number:
        return whole_number(text, option.flag)
    return one_of(option.choices, text, option.flag) if option.choices else text


def whole_number(text: str, what: str) -> int:
    if not (text.isdecimal() and len(text) < 16):
        raise UsageError("cli.not_a_number", option=what, value=text)
    return int(text)


def one_of(choices: Sequence[str], text: str, what: str) -> str:
    if (choice := text.strip().lower()) not in choices:
        raise UsageError("cli.not_a_choice", option=what, value=text, choices=", ".join(choices))
    return choice


def _arguments(command: Subcommand, words: list[str]) -> dict[str, str | None]:
    values: dict[str, str | None] = {}
    for argument in command.arguments:
        if not words and not argument.startswith("["):
            raise UsageError("cli.argument_missing", argument=argument.strip("."), usage=_synopsis(command))
        count = len(words) if "..." in argument else 1
        values[argument.strip("[.]").lower()] = " ".join(words[:count]) if words else None
        words = words[count:]
    if words:
        raise UsageError("cli.argument_extra", argument=words[0], usage=_synopsis(command))
    return values


def _program(command: Subcommand) -> str:
    return f"surefoot {command.name}".strip()


def _synopsis(command: Subcommand) -> str:
    return " ".join((_program(command), *command.arguments)).replace("...", "")


def help_text(command: Subcommand, words: Words) -> str:
    def table(heading: str, rows: Iterable[tuple[str, str]]) -> str:
        return "\n".join((words(heading), *(f"  {term:<19} {words(code)}" for term, code in rows)))

    usage = "surefoot [COMMAND]" if command is CHAT else _synopsis(command)
    options = ((f"{option.flag} {option.metavar}", option.help) for option in (*command.options, HELP))
    parts = [words("cli.usage", usage=usage), words(command.help), table("cli.options", options)]
    if command is CHAT:
        commands = ((_synopsis(each).removeprefix("surefoot "), each.help) for each in COMMANDS)
        parts.insert(2, table("cli.commands", commands))
        parts.append(words("cli.help_footer"))
    return "\n\n".join(parts)
