"""The terminal interface. Subcommands are registered in `args/table.py`."""

import atexit
import contextlib
import gc
import io
import os
import signal
import sys
from typing import NoReturn

_INTERRUPTED = 130


def main() -> NoReturn:
    exit_code = 1

    @atexit.register  # Registered first, so it runs last.
    def leave() -> None:
        """Skips the interpreter's teardown, which takes longer than starting once the model's libraries are loaded."""
        for stream in (sys.stdout, sys.stderr):
            with contextlib.suppress(OSError):
                stream.flush()
        os._exit(exit_code)

    _prepare_streams()
    under_nohup = signal.getsignal(signal.SIGHUP) is signal.SIG_IGN
    stop_signals = [signal.SIGINT, signal.SIGTERM, *([] if under_nohup else [signal.SIGHUP])]
    for number in stop_signals:
        signal.signal(number, signal.default_int_handler)
    gc.set_threshold(200_000)  # Importing makes many objects and no garbage.
    try:
        from surefoot.cli.dispatch import dispatch

        exit_code = dispatch(sys.argv[1:], stop_signals)
    except (KeyboardInterrupt, BrokenPipeError):
        exit_code = _INTERRUPTED
    sys.exit(exit_code)


def _prepare_streams() -> None:
    for name in ("stdin", "stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None:  # Otherwise the next file opened, such as the store, would take its descriptor.
            setattr(sys, name, open(os.devnull, "r+"))  # noqa: SIM115
        elif isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
