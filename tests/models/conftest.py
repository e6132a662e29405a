import keyring
import pytest
from keyring.backends import fail

from surefoot.core.settings import Settings
from surefoot.models import KEY_VARIABLES, open_model, remote
from tests.models.wire import KEY
from tests.support.model_server import ModelServer


@pytest.fixture(autouse=True)
def isolated(monkeypatch, server):
    """No real key, keyring or Ollama is within reach."""
    for variable in (*KEY_VARIABLES, "OLLAMA_HOST"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("OLLAMA_BASE_URL", server.origin)
    monkeypatch.setattr(keyring.core, "_keyring_backend", fail.Keyring())


@pytest.fixture
def server():
    with ModelServer() as server:
        yield server


@pytest.fixture
def no_backoff(monkeypatch):
    monkeypatch.setattr(remote.random, "uniform", lambda *_: 0.001)


@pytest.fixture
async def connect(server, monkeypatch, no_backoff):
    """Opens a model whose requests go to `server`."""
    monkeypatch.setenv("SUREFOOT_API_KEY", KEY)
    models = []

    def connect(name="scripted", **settings):
        settings = {"base_url": server.url, "context_window": 8192 if "ollama" in name else None} | settings
        models.append(open_model(Settings(model=name, **settings)))
        return models[-1]

    yield connect
    for model in models:
        await model.close()
