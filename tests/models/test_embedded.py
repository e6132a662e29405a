import asyncio
import shutil
from pathlib import Path

import pytest

from surefoot.core.messages import Said
from surefoot.core.settings import Settings
from surefoot.core.values import UsageError
from surefoot.models import embedded, open_model
from surefoot.models.base import ContextOverflow, ModelError
from tests.models.wire import ask, request, streamed


@pytest.fixture
async def open_embedded(tmp_path, monkeypatch, server):
    library = tmp_path / "library"
    library.mkdir()
    shutil.copy(Path(__file__).with_name("scripted_mistralrs.py"), library / "mistralrs.py")
    monkeypatch.setenv("PYTHONPATH", str(library))
    monkeypatch.setenv("HF_ENDPOINT", server.origin)
    monkeypatch.setenv("HF_HOME", str(tmp_path / "hub"))
    monkeypatch.setenv("HF_HUB_CACHE", str(tmp_path / "hub"))
    monkeypatch.setattr(embedded, "is_installed", lambda: True)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "json.py").write_text("raise SystemExit('imported from the working folder')")
    for name in ("tiny", "broken"):
        (tmp_path / name).mkdir()
        (tmp_path / name / "config.json").write_text('{"max_position_embeddings": 2048}')
    models = []

    def open_embedded(source="tiny"):
        models.append(open_model(Settings(model=f"embedded:{source}")))
        return models[-1]

    yield open_embedded
    for model in models:
        await model.close()


async def test_answers_stream_and_calls_parse_with_nothing_printed(open_embedded, capfd):
    model = open_embedded()
    text = '磁盘 "full" 🙂'
    (reply, events), (called, _) = await asyncio.gather(
        ask(model, Said(f"Answer: {text}")),
        ask(model, Said('read_file {"path": "/a"}')),
    )
    assert events[0].phrase.code == "model.loading" and len(events) > 5
    assert reply.text == streamed(events) == text
    assert (reply.usage.input_tokens, reply.usage.output_tokens, model.context_window) == (70, 7, 2048)
    assert [(each.name, each.arguments) for each in called.calls] == [("read_file", '{"path": "/a"}')]
    assert capfd.readouterr() == ("", "")


async def test_the_model_goes_on_after_a_stop_a_cut_an_overflow_and_a_crash(open_embedded):
    model, started = open_embedded(), asyncio.Event()
    loading = asyncio.create_task(model.load(lambda _: loading.cancel()))
    await asyncio.wait([loading])
    endless = asyncio.create_task(model.respond(request(Said("forever")), lambda _: started.set()))
    await started.wait()
    endless.cancel()
    reply, _ = await ask(model, Said("$ rm -r /srv/app…"))
    assert (reply.cut, reply.calls, reply.text) == (True, (), "")
    with pytest.raises(ContextOverflow):
        await ask(model, Said("word " * 2000))
    with pytest.raises(ModelError, match="embedded stopped"):
        await ask(model, Said("die"))
    assert (await ask(model, Said("Answer: back")))[0].text == "back"


async def test_a_worker_that_has_grown_too_large_is_replaced_after_its_reply(open_embedded):
    model, loads = open_embedded(), []
    for text in ("first", "swell", "fresh", "last"):
        reply, events = await ask(model, Said(f"Answer: {text}"))
        assert reply.text == text
        loads.append(events[0].type == "progress")
    assert loads == [True, False, True, False]


async def test_a_model_that_cannot_be_had_says_why(open_embedded, monkeypatch):
    with pytest.raises(UsageError, match="embedded not found"):
        open_embedded("./nowhere")
    with pytest.raises(UsageError, match="unsupported architecture"):
        await open_embedded("broken").load(lambda _: None)
    with pytest.raises(ModelError, match="download failed"):
        await open_embedded("nobody/nothing").load(lambda _: None)
    monkeypatch.setattr(embedded, "is_installed", lambda: False)
    with pytest.raises(UsageError, match="embedded not installed"):
        open_embedded()
