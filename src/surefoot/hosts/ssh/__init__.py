"""Hosts reached through OpenSSH's own client."""

from surefoot.hosts.ssh.transport import SshTransport

__all__ = ["SshTransport"]
