"""Rollouts on Temporal. Only this package's modules need the `temporal` extra."""

from importlib.util import find_spec


def require_temporal() -> None:
    if find_spec("temporalio") is None:
        from surefoot.core.values import UsageError  # The workflow's sandbox imports this module too.

        raise UsageError("fleet.temporal_missing")
