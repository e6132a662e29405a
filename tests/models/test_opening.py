"""Names, keys, choices and loading."""

import asyncio
import subprocess
import sys
import threading

import keyring
import pytest
from keyring.backends import null

from surefoot.core.settings import Settings
from surefoot.core.values import UsageError
from surefoot.models import KEY_VARIABLES, open_model, remote, save_key
from surefoot.models.choices import model_choices
from surefoot.models.providers import find_endpoint
from tests.models.wire import KEY, ask, frames_for, sse
from tests.support.script import fail


@pytest.fixture
def vault(monkeypatch):
    saved = {}
    monkeypatch.setattr(keyring, "set_password", lambda _, account, key: saved.update({account: key}))
    monkeypatch.setattr(keyring, "get_password", lambda _, account: saved.get(account))
    return saved


@pytest.mark.parametrize(
    ("model", "base_url", "code"),
    [
        (None, None, "not_set"),
        (" ", "http://localhost/v1", "not_set"),
        ("gpt-6", None, "provider_unknown"),
        ("gemini:flash", None, "provider_unknown"),
        ("openai:", None, "name_missing"),
        ("m", "localhost:8000", "bad_url"),
        ("m", "ftp://localhost", "bad_url"),
        ("m", "http://me:hunter2@localhost:port/v1", "bad_url"),
        ("m", "http://[::1/v1", "bad_url"),
        ("m", "http://local\nhost/v1", "bad_url"),
    ],
)
def test_a_bad_setting_is_named_at_once(model, base_url, code):
    with pytest.raises(UsageError) as caught:
        open_model(Settings(model=model, base_url=base_url))
    assert caught.value.phrase.code == f"model.{code}"
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize("suffix", ["", "/", "/chat/completions", " \n"])
async def test_a_url_as_people_paste_it(server, connect, suffix):
    server.add("hi")
    await ask(connect("qwen3:8b", base_url=server.url + suffix))
    assert (server.paths, server.requests[0]["model"]) == (["/v1/chat/completions"], "qwen3:8b")


@pytest.mark.parametrize(
    ("host", "url"),
    [("box", "http://box:11434/v1"), ("[::1]:9", "http://[::1]:9/v1"), ("https://box/v1/", "https://box/v1")],
)
def test_ollamas_own_variable_is_read(monkeypatch, host, url):
    monkeypatch.delenv("OLLAMA_BASE_URL")
    monkeypatch.setenv("OLLAMA_HOST", host)
    assert find_endpoint("ollama:qwen3", None).base_url == url


@pytest.mark.parametrize("name", ["scripted", "ollama:qwen3"])
async def test_a_providers_key_never_goes_to_another_server(server, connect, monkeypatch, vault, name):
    for variable in KEY_VARIABLES:
        monkeypatch.setenv(variable, "provider-own-key")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "Authorization: Bearer provider-own-key\nX-Key: provider-own-key")
    monkeypatch.setenv("OPENAI_ORG_ID", "provider-own-key")
    monkeypatch.delenv("SUREFOOT_API_KEY")
    monkeypatch.delenv("OLLAMA_API_KEY")
    save_key("openai", "provider-own-key")
    server.add("hi")
    model = connect(name)
    await ask(model)
    assert "provider-own-key" not in str(server.headers[0])
    assert model.secrets == ["provider-own-key"]


async def test_the_environment_comes_before_the_keyring(server, connect, monkeypatch, vault):
    monkeypatch.delenv("SUREFOOT_API_KEY")
    model = connect("deepseek:deepseek-flash")
    with pytest.raises(UsageError, match="DEEPSEEK_API_KEY"):
        await ask(model)
    save_key("deepseek:deepseek-v4-pro", " from-the-keyring\n")
    server.add("one", "two")
    await ask(model)
    assert model.secrets == ["from-the-keyring"]
    monkeypatch.setenv("DEEPSEEK_API_KEY", "from-the-environment\r\n")
    await ask(connect("deepseek:deepseek-flash"))
    assert [each["Authorization"] for each in server.headers] == [
        "Bearer from-the-keyring",
        "Bearer from-the-environment",
    ]


async def test_a_corrected_key_is_used_without_a_restart(server, connect, monkeypatch, vault):
    monkeypatch.delenv("SUREFOOT_API_KEY")
    server.api_key, model = KEY, connect()
    save_key("scripted", KEY, base_url="http://localhost:1/v1")
    with pytest.raises(UsageError, match="key rejected"):
        await ask(model)
    save_key("scripted", KEY, base_url=server.url)
    server.add("hi")
    assert (await ask(model))[0].text == "hi"


@pytest.mark.parametrize("key", ["sk-first\nsk-second", "“sk-quoted”"])
async def test_a_garbled_key_is_refused_unshown(connect, monkeypatch, key):
    monkeypatch.setenv("SUREFOOT_API_KEY", key)
    with pytest.raises(UsageError, match=r"^key malformed$"):
        await ask(connect())


def test_saving_without_a_keyring_says_what_to_set(monkeypatch):
    with pytest.raises(UsageError, match=r"no keyring.*ANTHROPIC_API_KEY"):
        save_key("anthropic", KEY)
    monkeypatch.setattr(keyring.core, "_keyring_backend", null.Keyring())
    with pytest.raises(UsageError, match="no keyring"):
        save_key("anthropic", KEY)


def test_choices_that_are_ready_come_first(server, monkeypatch, vault):
    monkeypatch.setenv("MOONSHOT_API_KEY", KEY)
    save_key("zai", KEY)
    server.pages["/api/tags"] = {"models": [{"name": "qwen3:8b"}]}
    choices = [choice for choice in model_choices() if choice.name != "embedded"]
    assert [(each.provider, each.ready) for each in choices[:4]] == [
        ("Kimi", True),
        ("GLM", True),
        ("Ollama", True),
        ("Anthropic", False),
    ]
    assert [open_model(Settings(model=each.name)).name for each in choices] == [each.name for each in choices]
    server.pages["/api/tags"] = ["not", "Ollama"]
    assert "Ollama" not in {choice.provider for choice in model_choices()}


async def test_the_context_window(server, connect):
    server.pages["/api/ps"] = {"models": [{"name": "qwen3:latest", "context_length": 16384}]}
    server.add(fail(500))
    models = [
        connect(),
        connect(context_window=9000),
        connect("anthropic:claude-haiku-4-5"),
        connect("ollama:qwen3", context_window=None),
    ]
    for model in models:
        await model.load(print)
    assert [model.context_window for model in models] == [128_000, 9000, 200_000, 16384]


async def test_a_loopback_server_is_not_reached_through_a_proxy(server, connect, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", server.origin)
    monkeypatch.delenv("NO_PROXY", raising=False)
    monkeypatch.delenv("no_proxy", raising=False)
    server.add(sse(*frames_for("scripted")))
    await ask(connect())
    assert server.paths == ["/v1/chat/completions"]


async def test_an_unusable_proxy_is_a_usage_error(connect, monkeypatch):
    monkeypatch.setenv("https_proxy", "gopher://127.0.0.1:1")
    with pytest.raises(UsageError, match="cannot start"):
        await connect().load(print)


async def test_loading_is_shared_and_outlives_a_cancelled_waiter(connect, monkeypatch):
    release, loads = threading.Event(), []
    monkeypatch.setattr(remote, "find_key", lambda _: loads.append(release.wait()))
    model = connect()
    first, second = (asyncio.create_task(model.load(print)) for _ in range(2))
    await asyncio.sleep(0)
    first.cancel()
    await asyncio.wait([first])
    release.set()
    await second
    await model.load(print)
    assert loads == [True]


def test_opening_imports_nothing_heavy_and_loading_does_not_hold_up_exit():
    program = """
import asyncio, sys, threading
from surefoot.core.settings import Settings
from surefoot.models import open_model, remote

model = open_model(Settings(model="openai:gpt"))
print(sorted({"pydantic_ai", "keyring", "mistralrs", "httpx2", "huggingface_hub"} & sys.modules.keys()))
remote.find_key = lambda _: threading.Event().wait()

async def main():
    loading = asyncio.create_task(model.load(print))
    await asyncio.sleep(0)
    await model.close()

asyncio.run(main())
"""
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, timeout=60)
    assert (done.stdout, done.stderr) == ("[]\n", "")


async def test_ollamas_window_is_taken_as_small_until_it_is_known(server, connect):
    model = connect("ollama:qwen3", context_window=None)
    server.add(*[fail(404, "model 'qwen3' not found")] * 2)
    with pytest.raises(UsageError, match="unknown model"):
        await ask(model)
    assert model.context_window == 4096
    server.pages["/api/ps"] = {"models": [{"name": "qwen3:latest", "context_length": 32768}]}
    await model.load(print)
    assert model.context_window == 32768
