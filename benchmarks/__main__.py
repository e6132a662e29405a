"""Runs Surefoot beside its peers and prints ratios. Exits 1 if a target is missed, and 2 if a run was invalid."""

import argparse
import os
import platform
import subprocess
import sys
import time
from importlib import import_module

from benchmarks.figures import HEAD, Invalid

ROWS = ("job", "ssh", "fleet", "start", "scaling")
ROOT_ROWS = ("vitals", "vitals_large", "hold", "transfer", "growth")
"""These boot servers, and run only when named."""
EXTRA_ROWS = {
    "page": ("benchmarks.page",),
    "aliases": ("benchmarks.fleet_scale", "aliases"),
    "temporal": ("benchmarks.fleet_scale", "temporal"),
}
"""Programs of their own, run only when named."""


def show(row: str, repeats: int) -> int:
    if row in EXTRA_ROWS:
        return subprocess.call([sys.executable, "-m", *EXTRA_ROWS[row]])
    try:
        figures = list(import_module(f"benchmarks.{row}").measure(repeats))
    except Invalid as problem:
        print(f"No figures: {problem}")
        return 2
    print(HEAD, *(figure.line() for figure in figures), sep="\n")
    return any(figure.missed for figure in figures)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m benchmarks", description=__doc__)
    known = ", ".join((*ROWS, *ROOT_ROWS, *EXTRA_ROWS))
    parser.add_argument("rows", nargs="*", metavar="ROW", help=f"{known}; by default the first five")
    parser.add_argument("--repeats", type=int, default=3, help="runs behind each median; quick rows take more")
    arguments = parser.parse_args()
    if unknown := [row for row in arguments.rows if row not in (*ROWS, *ROOT_ROWS, *EXTRA_ROWS)]:
        parser.error(f"there is no row {unknown[0]}: choose from {known}")
    if arguments.repeats < 1:
        parser.error("--repeats must be at least 1")
    print(
        f"{platform.platform()}, {os.cpu_count()} cores, Python {platform.python_version()}. Lower ratios are better."
    )
    exit_code = 0
    for row in arguments.rows or ROWS:
        start = time.monotonic()
        print(f"\n## {row}\n", flush=True)
        exit_code = max(exit_code, show(row, arguments.repeats))
        print(f"\nTook {time.monotonic() - start:.0f} s; load average {os.getloadavg()[0]:.1f}.", flush=True)
    return int(exit_code)


if __name__ == "__main__":
    sys.exit(main())
