import gc
import os

pytest_plugins = ["tests.support.harness", "tests.support.sshd", "tests.support.servers"]

# Tests that run side by side open and close this machine's ports. Those of the vitals turn them on, on real servers.
os.environ["SUREFOOT_VITALS"] = "off"
# On `local`, an image would be of this machine's /etc. The tests of undo turn them on.
os.environ.setdefault("SUREFOOT_BEFORE_IMAGES", "off")
# The test sshd leads to this machine, whose access settings no timer may touch.
os.environ["SUREFOOT_LOCKOUT_TIMER"] = "0"

gc.set_threshold(50_000)  # Collecting the tests makes many objects and no garbage.


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks every library and every test.
