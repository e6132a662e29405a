"""`explain`: the gate's verdict on a command, without a model or a host."""

import os
from typing import Any

from surefoot.cli.invocation import Invocation
from surefoot.cli.render.jsonl import input_lines, parse_line
from surefoot.core.values import ExitCode, UsageError
from surefoot.policy.gate import RunCommand, Standing, judge, validate_rule
from surefoot.policy.shell import analyse
from surefoot.views.text import visible


def explain(invocation: Invocation) -> int:
    settings, command = invocation.app.settings, invocation.args.command
    for rule in (*settings.allow, *settings.deny):
        validate_rule(rule)
    standing = Standing(
        permission=settings.permission,
        allow=settings.allow,
        deny=settings.deny,
        protected=invocation.app.home.protected,
        cwd=os.path.abspath(os.path.expanduser(invocation.args.cwd or ".")),
    )
    if command is None and invocation.json:
        return _explain_lines(invocation, standing)
    if not (command and command.strip()):
        raise UsageError("cli.argument_missing", argument="COMMAND", usage="surefoot explain 'COMMAND'")
    verdict = _verdict(invocation, command, standing)
    if invocation.json:
        invocation.write_json(verdict)
    else:
        kind = invocation.words("cli.a_read" if verdict["read_only"] else "cli.a_change")
        invocation.say(f"cli.verdict_{verdict['decision']}", kind=kind, tier=standing.permission)
        print(visible(verdict["reason"]), flush=True)
    return ExitCode.FINISHED


def _explain_lines(invocation: Invocation, standing: Standing) -> ExitCode:
    """One line out for each line in, so that a caller can pair them."""
    exit_code = ExitCode.FINISHED
    for line in input_lines():
        try:
            if not isinstance(command := parse_line(line).get("command"), str):
                raise UsageError("cli.line_without_command")
            invocation.write_json(_verdict(invocation, command, standing))
        except UsageError as error:
            message, exit_code = invocation.words.say(error.phrase), error.exit_code
            invocation.write_json({"type": "error", "message": message, "read_only": False, "reason": message})
    return exit_code


def _verdict(invocation: Invocation, command: str, standing: Standing) -> dict[str, Any]:
    verdict, analysis = judge(RunCommand(command), standing), analyse(command, cwd=standing.cwd)
    reasons = dict.fromkeys(invocation.words.say(reason) for reason in (analysis.reason, verdict.reason))
    return {
        "read_only": analysis.read_only,
        "reason": " ".join(reasons),
        "decision": verdict.decision,
        "sudo": verdict.sudo,
    }
