import pytest
from playwright.sync_api import sync_playwright

from surefoot.web import STATIC
from tests.support.model_server import ModelServer
from tests.web.workbench import CHROMIUM, HEADLESS_SHELL, Server, Workbench, launch


@pytest.fixture(scope="session")
def built():
    if not (STATIC / "index.html").exists():
        pytest.skip("needs the page: run `npm ci && npm run build` in ui/")


@pytest.fixture(scope="session")
def shared_model():
    with ModelServer() as model:
        yield model


@pytest.fixture
def model(shared_model):
    while shared_model.remaining:
        shared_model.next_turn({})
    shared_model.requests.clear()
    return shared_model


@pytest.fixture(scope="session")
def server(built, shared_model, sshd, tmp_path_factory):
    variables = {**shared_model.env, "OLLAMA_HOST": shared_model.origin}
    with Server(tmp_path_factory.mktemp("home"), "--ssh-config", sshd.config, **variables) as running:
        yield running
    assert running.log == ""


# Playwright holds the thread's event loop, so it must be gone before another module's async tests.
@pytest.fixture(scope="module")
def driver(built):
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        yield playwright


@pytest.fixture(scope="module")
def browser(driver):
    return launch(driver, HEADLESS_SHELL)


@pytest.fixture
def open_tab(browser, model, tmp_path):
    tabs, folder = [], tmp_path / "work"
    folder.mkdir()

    def open_on(server, browser=browser, **context):
        tabs.append(Workbench(browser, server, model, folder, **context))
        return tabs[-1]

    yield open_on
    for tab in tabs:
        tab.page.close()
    assert [fault for tab in tabs for fault in tab.faults] == []


@pytest.fixture
def web(open_tab, server):
    return open_tab(server)
