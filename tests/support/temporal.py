"""Temporal's development server, on loopback and in memory."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.sshd import free_port

TEMPORAL = shutil.which("temporal", path=os.pathsep.join((os.environ.get("PATH", ""), f"{sys.prefix}/temporal/bin")))


@contextmanager
def running_temporal():
    port = free_port()
    command = [TEMPORAL, "server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True)
    try:
        assert any(str(port) in line for line in process.stdout), "Temporal did not start"
        yield f"127.0.0.1:{port}"
    finally:
        process.kill()
        process.wait()
