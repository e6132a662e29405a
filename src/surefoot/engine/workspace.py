"""What all sessions of one process share: settings, the store and the model."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from surefoot.actions.base import Tool
from surefoot.core.settings import Settings
from surefoot.hosts.base import PASSWORD_VARIABLE
from surefoot.models import KEY_VARIABLES, header_secrets, open_model
from surefoot.models.base import Model
from surefoot.policy.rules import validate_rule
from surefoot.store.home import Home
from surefoot.store.store import Store
from surefoot.tools.mcp import McpConnection


@dataclass
class Workspace:
    home: Home
    settings: Settings
    store: Store
    tools: Sequence[Tool[Any]] = ()
    """The user's own, beside the built-in ones."""
    opened_model: Model | None = None

    def __post_init__(self) -> None:
        for rule in (*self.settings.allow, *self.settings.deny):
            validate_rule(rule)
        self.mcp = [McpConnection(name, server) for name, server in self.settings.mcp.items()]

    def model(self) -> Model:
        """Opened on first need, so that listing, undoing and replaying need none."""
        if self.opened_model is None:
            self.opened_model = open_model(self.settings)
        return self.opened_model

    def secrets(self) -> Iterator[str]:
        """Keys that this process knows, and that no output may show."""
        yield from filter(None, map(os.environ.get, (*KEY_VARIABLES, PASSWORD_VARIABLE)))
        yield from header_secrets(self.settings)
        yield from (secret for connection in self.mcp for secret in connection.secrets())
        yield from self.opened_model.secrets if self.opened_model else ()

    async def close(self) -> None:
        for connection in self.mcp:
            await connection.close()
        if self.opened_model:
            await self.opened_model.close()
        self.store.close()
