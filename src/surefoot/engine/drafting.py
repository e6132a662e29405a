"""From a model's proposal to a draft, and from the user's edits to the confirmed steps."""

import secrets
from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import groupby, product
from typing import Annotated, Any

from pydantic import BeforeValidator, Field, field_validator, model_validator

from surefoot.actions import KINDS
from surefoot.actions.schema import read_json
from surefoot.core.actions import Action, AnyAction, Strict
from surefoot.core.events import PlanConfirmed
from surefoot.core.hosts import SessionHost, select
from surefoot.core.plan import CheckKind, Plan, Step
from surefoot.core.questions import Answer, EditedStep
from surefoot.core.state import SessionState
from surefoot.core.text import clip, one_line
from surefoot.core.values import UsageError
from surefoot.policy.shell import analyse
from surefoot.tools.parts import choice_of

MOST_STEPS = 8
MOST_PARTS = 400
TITLE_LENGTH = 50
RESULT_LENGTH = 150
AS_PROOF = "proof"
"""As a step's check, it stands for the plan's proof, which a last step would often repeat."""


def as_result(text: str) -> str | None:
    return one_line(text)[:RESULT_LENGTH] or None


def new_id() -> str:
    return secrets.token_hex(4)


def listed(steps: Any) -> Any:
    """Steps as models really send them: perhaps as a JSON string, perhaps as bare titles, some empty."""
    steps = read_json(steps) if isinstance(steps, str) else steps
    if not isinstance(steps, list):
        return steps
    steps = [{"title": step} if isinstance(step, str) else step for step in steps]
    return [step for step in steps if not isinstance(step, dict) or str(step.get("title") or "").strip()]


Hosts = Annotated[str, BeforeValidator(choice_of)]
HOST_FIELDS = frozenset({"host", "proof_host"})


def hosts_of(state: SessionState, choice: str, number: int | None) -> tuple[str, ...]:
    """For the step of this number, or the proof. Raises `UsageError`, since none is ever assumed."""
    info = state.info
    if not info.hosts:
        if choice.strip():  # Such a step is meant for some other machine, unless it names this one.
            select([SessionHost(name=info.host, target=info.host)], choice)
        return ()
    if not choice.strip():
        raise UsageError("hosts.step_needs_host", number=number) if number else UsageError("hosts.proof_needs_host")
    return select(info.hosts, choice)


def host_by_host(steps: Sequence[Step]) -> tuple[Step, ...]:
    """Neighbouring steps for the same hosts run on the first of them to their end, and then on the next."""
    parts: list[Step] = []
    for hosts, neighbours in groupby(steps, lambda step: step.hosts):
        block = list(neighbours)
        if len(hosts) < 2:
            parts += block
            continue
        for kind in (KINDS[action.kind] for step in block for action in step.actions if KINDS[action.kind].one_host):
            raise UsageError("hosts.one_at_a_time", tool=kind.name)
        for host, step in product(hosts, block):
            parts.append(
                step.model_copy(update={"id": new_id(), "hosts": (host,), "part_of": step.id, "block": block[0].id})
            )
    if (count := sum(step.is_open for step in parts)) > MOST_PARTS:
        raise UsageError("hosts.too_many_parts", count=count, most=MOST_PARTS)
    return tuple(parts)


class ProposedStep(Strict):
    title: str
    host: Hosts = ""
    detail: str = ""
    actions: tuple[AnyAction, ...] = Field((), description="Also {upload: ARGS}, {download: ARGS}")
    check: str | None = Field(None, description=f'Or just "{AS_PROOF}"')
    stops: tuple[str, ...] = Field((), description="Services it stops on purpose")
    temporary: bool = Field(False, description="A later step reverses it")

    @model_validator(mode="before")
    @classmethod
    def _lenient(cls, step: Any) -> Any:
        if not isinstance(step, dict):
            return step
        step = {key: value for key, value in step.items() if value is not None}
        if isinstance(actions := step.get("actions"), list):
            step["actions"] = [{"run": action} if isinstance(action, str) else action for action in actions]
        return step


class Proposal(Strict):
    goal: str = Field("", description="A short title")
    steps: list[ProposedStep] = Field(json_schema_extra={"minItems": 1, "maxItems": MOST_STEPS})
    proof: str | None = None
    proof_host: Hosts = ""
    summary: str = Field(
        "",
        description="Cause, outcome and any vital caveat, in 2 short sentences, as of after the plan. Shown with the "
        "draft, and as your last word if all is proved. Omit only if the answer needs the results",
    )

    _listed = field_validator("steps", mode="before")(listed)
    _no_text = field_validator("goal", "summary", mode="before")(lambda text: text or "")

    def steps_with(self, proof: str | None) -> list[ProposedStep]:
        """Raises `ValueError`."""
        marked = [(step.check or "").strip().lower() == AS_PROOF for step in self.steps]
        if any(marked) and not proof:
            raise ValueError("a check stands for the proof, but there is none. Call again with only a proof")
        steps = zip(self.steps, marked, strict=True)
        return [step.model_copy(update={"check": proof}) if is_proof else step for step, is_proof in steps]

    @classmethod
    def from_text(cls, text: str) -> "Proposal":
        start, end = text.find("["), text.rfind("]")
        if not 0 <= start < end:
            raise ValueError("you did not call propose_plan")
        return cls.model_validate({"steps": text[start : end + 1]})


def check_kind(check: str | None, variables: Mapping[str, str]) -> CheckKind | None:
    if not check:
        return None
    analysis = analyse(check, variables=variables)
    if not analysis.can_fail:
        return CheckKind.VACUOUS
    return CheckKind.READ if analysis.read_only else CheckKind.CHANGE


def as_proof(proof: str | None, variables: Mapping[str, str]) -> str | None:
    """It runs several times and unasked, so it must only read. Raises `UsageError`."""
    proof = (proof or "").strip() or None
    if proof and (kind := check_kind(proof, variables)) is not CheckKind.READ:
        if kind is CheckKind.VACUOUS:
            raise UsageError("run.proof_cannot_fail")
        why = analyse(proof, variables=variables).reason
        raise UsageError("run.proof_changes", because=why.code, **why.values)
    return proof


def make_step(
    title: str,
    detail: str = "",
    actions: Sequence[Action] = (),
    check: str | None = None,
    *,
    variables: Mapping[str, str],
    title_length: int = TITLE_LENGTH,
    **more: Any,
) -> Step:
    title, check = one_line(title), (check or "").strip() or None
    if len(title) > title_length:
        title, detail = clip(title, title_length), f"{title}\n{detail}".strip()
    fields = {"id": new_id(), "check": check, "check_kind": check_kind(check, variables), **more}
    return Step(title=title, detail=detail, actions=tuple(actions), **fields)


def confirmation(state: SessionState, answer: Answer, variables: Mapping[str, str]) -> PlanConfirmed:
    """Raises `UsageError` for edits that do not make a plan."""
    plan = state.the_plan()
    proof = plan.proof if answer.proof is None else as_proof(answer.proof, variables)
    chosen = plan.proof_hosts if answer.proof_hosts is None else answer.proof_hosts
    hosts = hosts_of(state, ",".join(chosen), None) if proof else ()
    if (proof, hosts) != (plan.proof, plan.proof_hosts) and state.runbook and plan.id == state.runbook_plan.id:
        raise UsageError("run.proof_is_the_runbooks")
    steps = [
        step.model_copy(update={"hosts": hosts_of(state, ",".join(step.hosts), number)})
        for number, step in enumerate(confirmed_steps(plan, answer.steps, variables), 1)
    ]
    allow = answer.choice == "confirm_and_allow"
    return PlanConfirmed(steps=host_by_host(steps), proof=proof, proof_hosts=hosts, allow=allow)


def proposed_steps(state: SessionState, items: Sequence[Strict], **more: Any) -> tuple[Step, ...]:
    """Raises `UsageError`."""
    steps = []
    for number, fields in enumerate(map(dict, items), 1):
        steps.append(make_step(hosts=hosts_of(state, fields.pop("host"), number), **fields, **more))
    return tuple(steps)


def confirmed_steps(plan: Plan, edits: Sequence[EditedStep] | None, variables: Mapping[str, str]) -> tuple[Step, ...]:
    """The plan's steps after the user's edits. Steps that a replan kept are history, and stay as they are."""
    if edits is None:
        return plan.steps
    finished = [step for step in plan.steps if not step.is_open]
    unclaimed = list(plan.steps)
    by_id = {step.id: step for step in plan.steps}
    steps = []
    _refuse_ambiguity(plan, edits)
    for number, edit in enumerate(edits, 1):
        if not edit.title.strip():
            if edit.id in by_id or edit.actions or (edit.check or edit.detail or "").strip():
                raise UsageError("run.title_missing", number=number + len(finished))
            continue  # A row that was added, and left empty.
        original = by_id.get(edit.id or "") or _same_title(edit, unclaimed, has_id=edit.id is not None)
        if original in unclaimed:
            unclaimed.remove(original)
        if original is None or original.is_open:
            steps.append(_edited(original or Step(title=""), edit, variables))
    if not 1 <= len(steps) <= MOST_STEPS:
        raise UsageError("run.step_count", count=len(steps), most=MOST_STEPS)
    return (*finished, *steps)


def _refuse_ambiguity(plan: Plan, edits: Sequence[EditedStep]) -> None:
    """Of two steps with one title, a list without ids cannot say which was removed."""
    proposed = Counter(step.title for step in plan.steps if step.is_open)
    for title, count in Counter(one_line(edit.title) for edit in edits if edit.id is None).items():
        if count < proposed[title]:
            raise UsageError("run.ambiguous_title", title=title)


def _same_title(edit: EditedStep, steps: Sequence[Step], *, has_id: bool) -> Step | None:
    alike = [step for step in steps if step.title == one_line(edit.title)]
    return None if has_id else next((step for step in alike if step.is_open), alike[0] if alike else None)


def _edited(original: Step, edit: EditedStep, variables: Mapping[str, str]) -> Step:
    actions = original.actions if edit.actions is None else edit.actions
    check = edit.check if "check" in edit.model_fields_set else original.check
    retitled = one_line(edit.title) != original.title
    if retitled and not edit.keep:
        # They were written for the old title. A check that is given stays, unless the whole step was only sent back.
        is_given = "check" in edit.model_fields_set and (edit.actions, check) != (original.actions, original.check)
        actions, check = () if actions == original.actions else actions, check if is_given else None
    detail = original.detail if edit.detail is None else edit.detail
    same_work = actions == original.actions and (edit.keep or not retitled)
    stops = original.stops if edit.stops is None else edit.stops
    marks: dict[str, Any] = {
        "stops": stops if same_work or stops != original.stops else (),
        "temporary": original.temporary and same_work if edit.temporary is None else edit.temporary,
        "hosts": original.hosts if edit.hosts is None else edit.hosts,
        "reworded": retitled or original.reworded,
    }
    return make_step(edit.title, detail, actions, check, variables=variables, **marks)
