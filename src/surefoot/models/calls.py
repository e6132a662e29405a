"""Pieces of a conversation that every kind of model makes alike."""

import secrets

from surefoot.core.messages import Attachment, Call


def new_call(name: str, arguments: str, provider_id: str = "") -> Call:
    # Nine letters and digits, which is the one shape of id that every provider accepts.
    return Call(id=f"c{secrets.token_hex(4)}", name=name, arguments=arguments, provider_id=provider_id)


def unseen_image(image: Attachment) -> str:
    return f"[The image {image.name} was attached, but you cannot see it.]"
