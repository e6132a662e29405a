"""The API for what a session needs first: a model and a host."""

import asyncio
import os

from fastapi import APIRouter
from pydantic import Field

from surefoot.core.events import LOCAL_HOST
from surefoot.core.plan import Mode
from surefoot.core.settings import Permission
from surefoot.core.values import UsageError, Value
from surefoot.engine.drafting import MOST_STEPS
from surefoot.hosts import configured_hosts
from surefoot.models import Choice, model_choices, open_model, save_key
from surefoot.models.embedded import EmbeddedModel
from surefoot.store.attachments import IMAGE_LIMIT
from surefoot.store.config import save_settings
from surefoot.views.overview import Place
from surefoot.web.live.state import Body, TheServer

router = APIRouter()


class Setup(Value):
    model: str | None
    hosts: tuple[str, ...]
    """The aliases in ssh's configuration."""
    start: Place
    local_folder: str
    mode: Mode
    permission: Permission
    most_steps: int
    upload_limit: int


class NewModel(Body):
    name: str = Field(min_length=1, max_length=500)
    base_url: str | None = Field(None, max_length=2000, repr=False)
    key: str | None = Field(None, max_length=2000, repr=False)
    """Goes to the system keyring. No request returns it."""


@router.get("/setup")
async def read_setup(server: TheServer) -> Setup:
    settings, start = server.surefoot.workspace.settings, server.start
    return Setup(
        model=settings.model,
        hosts=tuple(configured_hosts(start.ssh_config)),
        start=start,
        local_folder=start.cwd if start.cwd and start.host == LOCAL_HOST else os.getcwd(),
        mode=settings.mode,
        permission=settings.permission,
        most_steps=MOST_STEPS,
        upload_limit=IMAGE_LIMIT,
    )


@router.get("/models")
async def list_models() -> list[Choice]:
    return await asyncio.to_thread(model_choices)


@router.put("/model", status_code=204)
async def choose_model(new: NewModel, server: TheServer) -> None:
    surefoot, workspace = server.surefoot, server.surefoot.workspace
    chosen = {"model": new.name.strip(), "base_url": (new.base_url or "").strip() or None}
    settings = workspace.settings.model_copy(update=chosen)
    model = open_model(settings)
    if not isinstance(model, EmbeddedModel):
        if new.key:
            await asyncio.to_thread(save_key, new.name, new.key, base_url=settings.base_url)
        await model.load(lambda event: None)  # A missing key is named now, not with the first message.
    try:
        if any(live.busy for live in server.sessions.values()):
            raise UsageError("web.model_in_use")
        save_settings(surefoot.home, **chosen)
        surefoot.settings = workspace.settings = settings
        old, workspace.opened_model = workspace.opened_model, model
    except UsageError:
        await model.close()
        raise
    if old:
        await old.close()
