"""Stands in for mistralrs in the real worker process. The user's last line is the reply to write."""

import itertools
import os
import resource
import time
from types import SimpleNamespace

ChatCompletionRequest = SimpleNamespace
Which = SimpleNamespace(Plain=SimpleNamespace)


class Runner:
    def __init__(self, which, **_):
        os.write(1, b"INFO loading\n")
        os.write(2, b"WARN loading\n")
        if which.model_id.endswith("broken"):
            raise ValueError("unsupported architecture")

    def tokenize_text(self, text, *_):
        return text.split()

    def send_chat_completion_request(self, request):
        written = request.messages[-1]["content"].splitlines()[-1]
        ending = "length" if written.endswith("…") else "stop"
        if written == "Answer: swell":
            resource.getrusage = lambda _: SimpleNamespace(ru_maxrss=2**60)
        if written == "die":
            os._exit(1)
        if written == "forever":
            written = itertools.chain("Answer: ", iter(lambda: time.sleep(0.01) or "a", None))
        for character in written:
            yield chunk(character)
        yield chunk(None, SimpleNamespace(prompt_tokens=70, completion_tokens=7), ending)


def chunk(text, usage=None, ending=None):
    return SimpleNamespace(
        choices=[SimpleNamespace(delta=SimpleNamespace(content=text), finish_reason=ending)], usage=usage
    )
