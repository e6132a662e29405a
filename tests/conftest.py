import gc
import os
from collections import defaultdict

import pytest

pytest_plugins = ["tests.support.harness", "tests.support.sshd", "tests.support.servers"]

# Tests that run side by side open and close this machine's ports. Those of the vitals turn them on, on real servers.
os.environ["SUREFOOT_VITALS"] = "off"
# On `local`, an image would be of this machine's /etc. The tests of undo turn them on.
os.environ.setdefault("SUREFOOT_BEFORE_IMAGES", "off")
# The test sshd leads to this machine, whose access settings no timer may touch.
os.environ["SUREFOOT_LOCKOUT_TIMER"] = "0"

gc.set_threshold(50_000)  # Collecting the tests makes many objects and no garbage.

EVERYTHING = {"undo": "SUREFOOT_ALL_UNDOS", "verdict": "SUREFOOT_ALL_TRAPS", "access": "SUREFOOT_ALL_LOCKOUTS"}


def pytest_configure(config):
    config.addinivalue_line("markers", "sample(count): by default only this many of its cases run, evenly spread")


def pytest_collection_modifyitems(items):
    sampled = defaultdict(list)
    for item in items:
        if mark := item.get_closest_marker("sample"):
            sampled[item.function, mark.args[0], EVERYTHING[item.path.parent.name]].append(item)
    for (_, count, switch), cases in sampled.items():
        for case in {*cases} - {cases[number * len(cases) // count] for number in range(min(count, len(cases)))}:
            case.add_marker(pytest.mark.skipif(not os.environ.get(switch), reason=f"set {switch}"))


def pytest_collection_finish():
    gc.freeze()  # Otherwise each full collection walks every library and every test.
