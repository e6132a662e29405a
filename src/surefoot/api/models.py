"""Choosing the model."""

import asyncio
from contextlib import suppress

from surefoot.api.client import Surefoot
from surefoot.core.messages import Said
from surefoot.core.values import SurefootError, UsageError
from surefoot.models import open_model, save_key
from surefoot.models.base import Request
from surefoot.models.choices import Choice as Choice
from surefoot.models.choices import model_choices
from surefoot.models.embedded import EmbeddedModel
from surefoot.store.config import save_settings

TRIAL_SECONDS = 60


async def offered_models() -> list[Choice]:
    return await asyncio.to_thread(model_choices)


async def try_model(app: Surefoot, key: str | None, **chosen: str | None) -> None:
    """One short request, so that a wrong address, name or key is refused before it replaces one that works."""
    model = open_model(app.settings.model_copy(update=chosen), key)
    try:
        async with asyncio.timeout(TRIAL_SECONDS):
            if not isinstance(model, EmbeddedModel):
                await model.respond(Request("Be brief.", (), [Said("Say OK.")], frozenset()), lambda event: None)
    except TimeoutError:
        raise UsageError("web.model_silent", model=model.name, seconds=TRIAL_SECONDS) from None
    finally:
        await model.close()


async def choose_model(app: Surefoot, key: str | None, **chosen: str | None) -> None:
    """Saves `model`, and `base_url` if it is given, in `config.toml`, and any key in the system keyring."""
    workspace, settings = app.workspace, app.settings.model_copy(update=chosen)
    model = open_model(settings)
    try:
        if not isinstance(model, EmbeddedModel):
            if key is not None:
                await asyncio.to_thread(save_key, settings.model or "", key, base_url=settings.base_url)
            await model.load(lambda event: None)  # A missing key is named now, not with the first message.
        if app.busy:
            raise UsageError("web.model_in_use")
        save_settings(app.home, **chosen)
    except UsageError:
        await model.close()
        raise
    app.settings = workspace.settings = settings
    old, workspace.opened_model = workspace.opened_model, model
    if old:
        await old.close()


async def load_provider(app: Surefoot) -> None:
    """Loads a provider's libraries before the first message. A download waits until it can be shown."""
    with suppress(SurefootError):
        if not isinstance(model := app.workspace.model(), EmbeddedModel):
            await model.load(lambda event: None)
