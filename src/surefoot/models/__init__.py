"""Model providers and the embedded model. Importing this package loads none of their libraries."""

from surefoot.core.settings import Settings
from surefoot.core.values import UsageError
from surefoot.models.base import EMBEDDED, Model
from surefoot.models.keys import header_secrets, save_key
from surefoot.models.providers import KEY_VARIABLES, find_endpoint

__all__ = ["KEY_VARIABLES", "header_secrets", "open_model", "save_key"]


def open_model(settings: Settings, key: str | None = None) -> Model:
    """Returns at once: whatever is slow waits for `Model.load`."""
    # A rollout has no model, and does without these.
    from surefoot.models.embedded import EmbeddedModel
    from surefoot.models.remote import RemoteModel

    name = (settings.model or "").strip()
    if not name:
        raise UsageError("model.not_set")
    prefix, _, source = name.partition(":")
    if prefix.lower() == EMBEDDED:
        return EmbeddedModel(source, settings.context_window)
    return RemoteModel(find_endpoint(name, settings.base_url), settings, key)
