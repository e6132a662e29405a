"""Hosts reached through asyncssh."""

from surefoot.hosts.ssh.transport import SshTransport

__all__ = ["SshTransport"]
