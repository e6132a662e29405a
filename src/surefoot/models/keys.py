"""Keys come from the environment first, then from the system keyring."""

import os
from collections.abc import Iterable

from surefoot.core.values import UsageError
from surefoot.models.providers import KEY_VARIABLES, OLLAMA, PREFIXES, Endpoint, find_endpoint

SERVICE = "surefoot"
# Local servers are given stand-ins such as "none", and hiding those would garble output.
SHORTEST_SECRET = 8


def environment_keys(variables: Iterable[str]) -> list[str]:
    return [key for variable in variables if (key := os.environ.get(variable, "").strip())]


def known_keys(*others: str) -> list[str]:
    """These, and every model key in the environment."""
    keys = dict.fromkeys([*others, *environment_keys(KEY_VARIABLES)])
    return [key for key in keys if len(key) >= SHORTEST_SECRET]


def stored_key(endpoint: Endpoint) -> str | None:
    """May block on the keyring."""
    if keys := environment_keys(endpoint.key_variables):
        return keys[0]
    import keyring

    try:
        return keyring.get_password(SERVICE, endpoint.account)
    except Exception:  # Each backend has its own errors, and servers seldom have a keyring at all.
        return None


def find_key(endpoint: Endpoint) -> str | None:
    """`None` for a server that may not need one."""
    if key := stored_key(endpoint):
        return checked_key(key)
    if endpoint.provider is None or endpoint.provider is OLLAMA:
        return None
    raise UsageError("model.key_missing", model=endpoint.name, variable=endpoint.provider.key_variables[0])


def checked_key(text: str) -> str:
    key = text.strip()
    if not (key and key.isascii() and key.isprintable()):
        raise UsageError("model.key_malformed")
    return key


def save_key(provider_or_model: str, key: str, *, base_url: str | None = None) -> None:
    """A bare name needs its `base_url`, and its key is then used for that server alone."""
    name = provider_or_model.strip()
    endpoint = Endpoint(name, "", None) if name in PREFIXES else find_endpoint(name, base_url)
    key = checked_key(key)
    import keyring

    try:
        keyring.set_password(SERVICE, endpoint.account, key)
    except Exception as error:
        raise UsageError("model.no_keyring", variable=endpoint.key_variables[0]) from error
    # The null backend, which turns the keyring off, accepts a key and keeps nothing.
    if keyring.get_password(SERVICE, endpoint.account) != key:
        raise UsageError("model.no_keyring", variable=endpoint.key_variables[0])
