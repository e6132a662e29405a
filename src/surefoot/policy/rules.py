"""The user's allow and deny rules."""

from surefoot.core.values import Phrase, UsageError, phrase
from surefoot.policy.shell import Analysis


def validate_rule(rule: str) -> None:
    if not rule.strip():
        raise UsageError("gate.rule_empty")


def denial(analysis: Analysis, rules: tuple[str, ...]) -> Phrase | None:
    return phrase("gate.may_be_denied_by_rule", rule=rules[0]) if rules and not analysis.read_only else None


def allowing_rule(analysis: Analysis, rules: tuple[str, ...]) -> str | None:
    return None
