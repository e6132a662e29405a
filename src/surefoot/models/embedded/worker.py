"""The embedded model's process: JSON lines in and out. It ends when its input does.

Arguments: a folder or hub repository, and the context window (0 for the model's own).
A request has `id`, `messages` and `grammar`. Any later line stops the reply being written.
"""

import json
import os
import queue
import resource
import sys
import threading
import time
from pathlib import Path
from typing import Any

FILES = ["*.json", "*.safetensors", "*.txt", "*.jinja", "tokenizer.model"]
LARGEST_WINDOW = 32_768
LONGEST_REPLY = 1024
SHORTEST_REPLY = 256
TEMPLATE_TOKENS = 5  # around each message
LEAST_GROWTH = 2**30

Requests = queue.SimpleQueue[dict[str, Any]]


class Channel:
    def __init__(self) -> None:
        # mistralrs logs to standard output, so messages go out on a copy that it does not know.
        self._out = os.dup(1)
        os.dup2(2, 1)
        self.requests = Requests()
        threading.Thread(target=self._listen, daemon=True).start()

    def send(self, kind: str, **fields: object) -> None:
        os.write(self._out, json.dumps({"type": kind, **fields}).encode() + b"\n")

    def _listen(self) -> None:
        for line in sys.stdin:
            self.requests.put(json.loads(line))
        os._exit(0)


def is_complete(folder: Path) -> bool:
    index = folder / "model.safetensors.index.json"
    weights = json.loads(index.read_bytes())["weight_map"].values() if index.exists() else ["model.safetensors"]
    return all(
        (folder / name).exists() for name in ("config.json", "tokenizer.json", "tokenizer_config.json", *weights)
    )


def download(repository: str, channel: Channel) -> Path:
    from huggingface_hub import snapshot_download, try_to_load_from_cache
    from huggingface_hub.utils import tqdm  # type: ignore[attr-defined]

    cached = try_to_load_from_cache(repository, "config.json")
    if isinstance(cached, str) and is_complete(Path(cached).parent):
        return Path(cached).parent

    class Reporter(tqdm):
        reported_at = 0.0
        done = 0

        def __init__(self, *args: Any, **options: Any) -> None:
            super().__init__(*args, **options | {"disable": False})  # type: ignore[no-untyped-call]

        def display(self, *_: Any, **__: Any) -> None:
            # Bytes received and bytes written have a bar each. Whichever is ahead counts.
            Reporter.done = max(Reporter.done, int(self.n) if self.unit == "B" else 0)
            if self.unit == "B" and self.total and time.monotonic() > Reporter.reported_at + 0.2:
                Reporter.reported_at = time.monotonic()
                channel.send("download", done=min(Reporter.done, int(self.total)), total=int(self.total))

    channel.send("download", done=0, total=None)
    folder = snapshot_download(repository, allow_patterns=FILES, ignore_patterns=["*/*"], tqdm_class=Reporter)
    Reporter.reported_at = float("inf")  # A bar draws itself once more when it is collected.
    return Path(folder)


def peak_memory() -> int:
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)


def memory_limit() -> int:
    """On a CPU mistralrs keeps every request's cache, whatever `prefix_cache_n` says. Only a new process frees it."""
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return max(physical // 2, peak_memory() + LEAST_GROWTH)


def answer(runner: Any, window: int, most_memory: int, request: dict[str, Any], channel: Channel) -> None:
    from mistralrs import ChatCompletionRequest

    messages = request["messages"]
    text = "\n".join(message["content"] for message in messages)
    tokens = len(runner.tokenize_text(text, False, None)) + TEMPLATE_TOKENS * (len(messages) + 1)
    if tokens + SHORTEST_REPLY > window:
        channel.send("overflow", id=request["id"], detail=f"{tokens + SHORTEST_REPLY} > {window}")
        return
    completion = ChatCompletionRequest(
        model="default",
        messages=messages,
        grammar=request["grammar"],
        grammar_type="lark",
        max_tokens=min(LONGEST_REPLY, window - tokens),
        temperature=0.0,
        enable_thinking=False,
        stream=True,
    )
    usage, ending = {"input_tokens": tokens}, None
    for chunk in runner.send_chat_completion_request(completion):
        if not channel.requests.empty():
            return
        if piece := chunk.choices[0].delta.content:
            channel.send("text", id=request["id"], text=piece)
        ending = chunk.choices[0].finish_reason or ending
        if chunk.usage:
            usage = {
                "input_tokens": chunk.usage.prompt_tokens,
                "output_tokens": chunk.usage.completion_tokens,
            }
    channel.send("done", id=request["id"], usage=usage, cut=ending != "stop", spent=peak_memory() > most_memory)


def serve(source: str, window: int) -> None:
    channel = Channel()
    # A panic in Rust arrives as a BaseException.
    try:
        folder = Path(source) if os.path.isabs(source) else download(source, channel)
    except BaseException as error:
        return channel.send("download_failed", detail=str(error)[:1000])
    try:
        channel.send("loading")
        from mistralrs import Runner, Which

        own = json.loads((folder / "config.json").read_bytes()).get("max_position_embeddings", LARGEST_WINDOW)
        window = min(own, window or LARGEST_WINDOW)
        which: Any = Which.Plain(model_id=str(folder))
        runner = Runner(which=which, in_situ_quant="Q8_0", prefix_cache_n=2)
    except BaseException as error:
        return channel.send("load_failed", detail=str(error)[:1000])
    most_memory = memory_limit()
    channel.send("ready", window=window)
    while True:
        request = channel.requests.get()
        try:
            if request["id"] is not None and channel.requests.empty():
                answer(runner, window, most_memory, request, channel)
        except BaseException as error:
            channel.send("failed", id=request["id"], detail=str(error)[:1000])


if __name__ == "__main__":
    serve(sys.argv[1], int(sys.argv[2]))
    os._exit(1)
