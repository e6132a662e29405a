"""The gate's verdict on a command, without a model or a host."""

from typing import Any

from surefoot.api.client import Surefoot
from surefoot.policy.gate import RunCommand, Standing, judge
from surefoot.policy.rules import validate_rule
from surefoot.policy.shell import analyse
from surefoot.store.home import absolute


class Explainer:
    def __init__(self, app: Surefoot, cwd: str | None) -> None:
        settings, self._words = app.settings, app.words
        for rule in (*settings.allow, *settings.deny):
            validate_rule(rule)
        self._standing = Standing(
            permission=settings.permission,
            allow=settings.allow,
            deny=settings.deny,
            protected=app.home.protected,
            cwd=absolute(cwd or "."),
        )

    def explain(self, command: str) -> dict[str, Any]:
        verdict, analysis = judge(RunCommand(command), self._standing), analyse(command, cwd=self._standing.cwd)
        reason = " ".join(dict.fromkeys(map(self._words.say, (analysis.reason, verdict.reason))))
        return {"read_only": analysis.read_only, "reason": reason, "decision": verdict.decision, "sudo": verdict.sudo}
