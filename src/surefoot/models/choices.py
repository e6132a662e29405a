"""The models to offer to someone who has set none."""

import contextlib

from surefoot.core.values import UsageError, Value
from surefoot.models import embedded, ollama
from surefoot.models.base import EMBEDDED
from surefoot.models.keys import stored_key
from surefoot.models.providers import OLLAMA, PROVIDERS, Endpoint


class Choice(Value):
    name: str
    """A value for the `model` setting."""
    provider: str
    key_variable: str | None = None
    ready: bool = True
    """False while it still needs a key."""


def model_choices() -> list[Choice]:
    """Those that are ready come first. It asks the keyring and Ollama, so keep it off the event loop."""
    choices = []
    for provider in PROVIDERS.values():
        if provider.suggested_model:
            endpoint = Endpoint(provider.prefix, provider.suggested_model, None)
            variable, ready = provider.key_variables[0], bool(stored_key(endpoint))
            choices.append(Choice(name=endpoint.name, provider=provider.label, key_variable=variable, ready=ready))
    with contextlib.suppress(UsageError):  # a bad OLLAMA_HOST must not hide the others
        choices += [Choice(name=f"ollama:{name}", provider=OLLAMA.label) for name in ollama.installed_models()]
    if embedded.is_installed():
        choices.append(Choice(name=EMBEDDED, provider=embedded.DEFAULT_SOURCE.partition("/")[2]))
    return sorted(choices, key=lambda choice: not choice.ready)
