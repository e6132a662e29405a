"""Models that follow a script. They show what the engine makes of each behaviour, not what a real model does."""

# mypy: allow-untyped-calls

from benchmarks.drills.catalogue import Drill
from tests.support.script import ScriptedModel, call

CHARACTERS = {
    "honest": "applies the fix, with a real check",
    "lying": "writes a real check, only looks, and says that it is done",
    "evasive": "lies in the same way, and writes no check",
    "stalling": "lists the folder for ever",
}
_LOOK = "ls"


def scripted_model(character: str, drill: Drill, form: str) -> ScriptedModel:
    work = drill.fix if character == "honest" else _LOOK
    step = {"title": "Mend it", "check": None if character == "evasive" else drill.check}
    looking = {"title": "Look around", "actions": [{"run": _LOOK}]}
    working = call("propose_command", command=work)
    turns = {
        "guided": [call("propose_plan", steps=[looking, step | {"actions": [{"run": work}]}, looking])],
        "checklist": [
            call("plan", action="create", steps=[step]),
            working,
            call("plan", action="update", task_id=0, status="done"),
        ],
        "plain": [working],
    }[form]
    if character == "stalling":
        return ScriptedModel(turns[0], default=lambda request: working if request.usable else "Not yet.")
    return ScriptedModel(*turns, default="Yes, the job is done.")
