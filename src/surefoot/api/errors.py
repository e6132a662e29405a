"""Errors leave the API with their message in words."""

from collections.abc import Iterator
from contextlib import contextmanager

from surefoot.core.values import SurefootError
from surefoot.store.locks import Busy as Busy
from surefoot.views.words import Words


@contextmanager
def in_words(words: Words) -> Iterator[None]:
    try:
        yield
    except SurefootError as error:
        error.args = (words.say(error.phrase),)
        raise
