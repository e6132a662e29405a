"""Surefoot: a plan-and-act agent for servers. The names here, and `surefoot.events`, are the Python API."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surefoot.api.client import Surefoot as Surefoot
    from surefoot.api.session import Session as Session
    from surefoot.core import events as events
    from surefoot.core.plan import Plan as Plan
    from surefoot.core.plan import Step as Step
    from surefoot.core.questions import EditedStep as EditedStep
    from surefoot.core.values import SurefootError as SurefootError
    from surefoot.core.values import UsageError as UsageError
    from surefoot.tools.outside import tool as tool

__version__ = "0.1.0"

# Loaded on first use, so that `surefoot --help` pays for none of them.
_HOMES = {
    "Surefoot": "api.client",
    "Session": "api.session",
    "Plan": "core.plan",
    "Step": "core.plan",
    "EditedStep": "core.questions",
    "SurefootError": "core.values",
    "UsageError": "core.values",
    "tool": "tools.outside",
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        if name == "events":
            return import_module("surefoot.core.events")
        if name in _HOMES:
            return getattr(import_module(f"surefoot.{_HOMES[name]}"), name)
        raise AttributeError(f"module 'surefoot' has no attribute {name!r}")
