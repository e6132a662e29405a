"""A runbook from several hosts' steps: for any host if each got the same, and otherwise for just those."""

import re
from collections.abc import Collection, Sequence

from surefoot.core.hosts import alike, brief
from surefoot.core.plan import Mode, Plan
from surefoot.core.values import Phrase, phrase
from surefoot.engine.drafting import host_by_host
from surefoot.policy.secrets.commands import Inexact, with_variables
from surefoot.runbooks.schema import HOST_NAME, Runbook, RunbookStep


def generalised(runbook: Runbook, plan: Plan | None) -> tuple[Runbook, list[Phrase]]:
    """Every step of `runbook` names its host. Also returns what its reviewer should know."""
    steps, proof_hosts = runbook.steps, plan.proof_hosts if plan else ()
    blocks = {step.block for step in host_by_host(plan.steps)} if plan and plan.mode is Mode.GUIDED else {""}
    as_one = len(blocks) == 1 and all(blocks)  # All of it was planned for the same hosts.
    hosts = list(dict.fromkeys(step.host or "" for step in steps))
    own = {host: [step for step in steps if step.host == host] for host in hosts}
    kinds = alike((host, len(own[host])) for host in hosts).values()
    for members in [hosts] if as_one else sorted(kinds, key=len, reverse=True):
        if as_one:  # A host that was already as wanted in part has fewer actions.
            fullest = max(own.values(), key=lambda each: sum(len(step.actions) for step in each))
            shared = [step.model_copy(update={"host": None}) for step in fullest]
        elif not (shared := _shared(steps, members)):
            continue
        notes = [phrase("hosts.saved_for_each", hosts=brief(members))]
        notes += [phrase("hosts.saved_elsewhere", host=host) for host in hosts if host not in members]
        # A proof of them all would fail once the first alone has changed.
        is_own = set(members) <= set(proof_hosts)
        proof = runbook.proof if is_own or len(members) == 1 else None
        notes += [phrase("hosts.proof_left_out")] if proof != runbook.proof else []
        where = ",".join(proof_hosts) if proof and not is_own else None
        return runbook.model_copy(update={"steps": tuple(shared), "proof": proof, "proof_host": where}), notes
    fixed = runbook.model_copy(update={"proof_host": ",".join(proof_hosts) or None})
    return fixed, [phrase("hosts.saved_fixed", hosts=brief(hosts))]


def _shared(steps: Sequence[RunbookStep], members: Collection[str]) -> list[RunbookStep]:
    """The steps that each member got, if each step elsewhere names the one that it was for. Otherwise none."""
    turns: dict[str, list[RunbookStep]] = {member: [] for member in members}
    for step in steps:
        texts = [step.check or "", *(text for action in step.actions for _, text in action.texts())]
        named = [member for member in members if any(_name(member).search(text) for text in texts)]
        if len(served := [step.host or ""] if step.host in members else named) != 1:
            return []
        turns[served[0]].append(step if step.host not in members else step.model_copy(update={"host": None}))
    if len({len(turn) for turn in turns.values()}) > 1:
        return []
    shared = []
    for same in zip(*turns.values(), strict=True):
        try:
            is_equal = same[0].host is None and len(set(map(_work, same))) == 1
            forms = [_unnamed(step, member, also_work=not is_equal) for step, member in zip(same, members, strict=True)]
        except Inexact:
            return []
        if len(set(map(_work, forms))) > 1:
            return []
        shared.append(forms[0])
    return shared


def _work(step: RunbookStep) -> str:
    return step.model_dump_json(exclude={"title", "when"})


def _name(host: str) -> re.Pattern[str]:
    return re.compile(rf"(?<![\w-]){re.escape(host)}(?![\w-])")


def _unnamed(step: RunbookStep, host: str, *, also_work: bool) -> RunbookStep:
    name = _name(host)

    def in_command(text: str) -> str:
        return with_variables(text, {found.span(): HOST_NAME for found in name.finditer(text)})

    def in_file(text: str) -> str:
        return name.sub(f"${{{{ {HOST_NAME} }}}}", text)

    step = step.model_copy(update={"title": name.sub(f"${HOST_NAME}", step.title)})
    if not also_work:
        return step
    actions = tuple(action.rewritten(in_command if action.is_shell else in_file) for action in step.actions)
    return step.model_copy(update={"actions": actions, "check": step.check and in_command(step.check)})
