"""`explain`: the gate's verdict on a command, without a model or a host."""

from surefoot.api.explain import Explainer
from surefoot.cli.invocation import Invocation
from surefoot.cli.json_input import input_lines, parse_line
from surefoot.core.values import ExitCode, UsageError
from surefoot.views.text import visible


def explain(invocation: Invocation) -> int:
    explainer, command = Explainer(invocation.app, invocation.args.cwd), invocation.args.command
    if command is None and invocation.json:
        return _explain_lines(invocation, explainer)
    if not (command and command.strip()):
        raise UsageError("cli.argument_missing", argument="COMMAND", usage="surefoot explain 'COMMAND'")
    verdict = explainer.explain(command)
    if invocation.json:
        invocation.write_json(verdict)
    else:
        kind = invocation.words("cli.a_read" if verdict["read_only"] else "cli.a_change")
        invocation.say(f"cli.verdict_{verdict['decision']}", kind=kind, tier=invocation.app.settings.permission)
        print(visible(verdict["reason"]), flush=True)
    return ExitCode.FINISHED


def _explain_lines(invocation: Invocation, explainer: Explainer) -> ExitCode:
    """One line out for each line in, so that a caller can pair them."""
    exit_code = ExitCode.FINISHED
    for line in input_lines():
        try:
            if not isinstance(command := parse_line(line).get("command"), str):
                raise UsageError("cli.line_without_command")
            invocation.write_json(explainer.explain(command))
        except UsageError as error:
            message, exit_code = invocation.words.say(error.phrase), error.exit_code
            invocation.write_json({"type": "error", "message": message, "read_only": False, "reason": message})
    return exit_code
