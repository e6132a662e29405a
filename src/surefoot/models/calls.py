"""Calls as they leave this layer."""

import secrets

from surefoot.core.messages import Call


def new_call(name: str, arguments: str, provider_id: str = "") -> Call:
    # Nine letters and digits, which is the one shape of id that every provider accepts.
    return Call(id=f"c{secrets.token_hex(4)}", name=name, arguments=arguments, provider_id=provider_id)
