"""Process 1 of a sandbox. Each byte on its socket starts a shell, whose pipes it sends back.

Nothing inside can signal it. It ends when the socket closes, and the kernel then kills all the rest.
"""

import contextlib
import os
import resource
import signal
import socket
import subprocess
import sys


def reap(*_: object) -> None:
    with contextlib.suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    signal.signal(signal.SIGCHLD, reap)
    resource.setrlimit(resource.RLIMIT_NPROC, (512, 512))
    resource.setrlimit(resource.RLIMIT_AS, (2**30, 2**30))
    control = socket.socket(fileno=0)
    while control.recv(1):
        (stdin, writer), (reader, stdout) = os.pipe(), os.pipe()
        subprocess.Popen(["sh", "-c", sys.argv[1]], stdin=stdin, stdout=stdout, stderr=stdout, start_new_session=True)
        socket.send_fds(control, [b"."], [reader, writer])
        for descriptor in (stdin, writer, reader, stdout):
            os.close(descriptor)
