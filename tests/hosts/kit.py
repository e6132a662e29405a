"""What the host tests share."""

import asyncio
import os
import secrets
from contextlib import contextmanager, suppress

import pytest

from surefoot.core.questions import Answer
from surefoot.core.values import SurefootError
from surefoot.hosts.base import ShellCommand
from surefoot.views.words import Words


class Person:
    """Gives its replies in order: a choice, a secret, an exception to raise or a future to wait for."""

    def __init__(self, *replies):
        self.replies = list(replies)
        self.questions = []
        self.events = []

    async def ask(self, question):
        self.questions.append(question)
        assert_worded(question.phrase)
        await asyncio.sleep(0.01)
        reply = self.replies.pop(0)
        if isinstance(reply, BaseException):
            raise reply
        if isinstance(reply, asyncio.Future):
            reply = await reply
        if reply in question.options:
            return Answer(id=question.id, choice=reply)
        return Answer(id=question.id, choice="submit", value=reply)

    @property
    def asked(self):
        return [question.phrase.code for question in self.questions]


def assert_worded(phrase):
    for language in ("en", "zh"):
        assert Words(language)(phrase.code, **phrase.values)


@contextmanager
def fails(code):
    with pytest.raises(SurefootError) as caught:
        yield caught
    assert caught.value.phrase.code == code, caught.value
    assert_worded(caught.value.phrase)


async def run(host, text, **options):
    chunks = []
    process = await host.start(ShellCommand(text, **options), chunks.append)
    return await process.wait(), b"".join(chunks).decode(errors="replace")


async def edit(host, path, content, **options):
    state = await host.read_file(str(path), sudo=options.get("sudo", False))
    await host.replace_file(state.path, content, expect=state.digest, **options)


async def until(condition):
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.02)


def job_id():
    return f"test-{secrets.token_hex(8)}"


def unique_sleep():
    """A command that `running` can tell from every other test's."""
    return f"sleep 40.{secrets.randbelow(10**9):09}"


def command_lines():
    """What `ps` shows, without a process for each look."""
    lines = []
    for pid in filter(str.isdigit, os.listdir("/proc")):
        with suppress(OSError), open(f"/proc/{pid}/cmdline", "rb", buffering=0) as arguments:
            lines.append(arguments.read().replace(b"\0", b" ").decode(errors="replace").strip())
    return lines


def running(command):
    return command_lines().count(command)
