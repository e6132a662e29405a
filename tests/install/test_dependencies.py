"""A library that only arrives through another one can vanish with that one's next release."""

import ast
import re
import sys
import tomllib
from importlib.metadata import packages_distributions
from pathlib import Path

ROOT = Path(__file__).parents[2]


def normalised(requirement):
    return re.sub(r"[_.]", "-", re.match(r"[\w.-]+", requirement)[0]).lower()


def imported():
    for path in (ROOT / "src").rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Import(names=names):
                    yield from (each.name.partition(".")[0] for each in names)
                case ast.ImportFrom(module=module, level=0):
                    yield module.partition(".")[0]


def test_every_imported_library_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    groups = [project["dependencies"], *project["optional-dependencies"].values()]
    declared = {normalised(each) for group in groups for each in group}
    installed = packages_distributions()
    libraries = set(imported()) - sys.stdlib_module_names - {"surefoot"}
    assert "pydantic" in libraries
    assert [name for name in libraries if declared.isdisjoint(map(normalised, installed.get(name, [name])))] == []
