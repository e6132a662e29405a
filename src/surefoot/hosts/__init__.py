"""Machines that commands run on."""

from collections.abc import Collection

from surefoot.core.events import LOCAL_HOST, Emit
from surefoot.core.questions import Ask
from surefoot.hosts.base import PASSWORD_VARIABLE
from surefoot.hosts.host import Host
from surefoot.hosts.local import LocalTransport
from surefoot.hosts.shell import Transport
from surefoot.hosts.targets import configured_hosts, parse_target

__all__ = ["Host", "configured_hosts", "open_host"]


def open_host(
    target: str,
    *,
    cwd: str | None,
    ssh_config: str | None,
    ask: Ask,
    emit: Emit,
    hidden_env: Collection[str] = (),
) -> Host:
    """`target` is `local` or `[user@]host[:port]`. Nothing connects until the host is used.

    `hidden_env` names variables that local commands, terminals and ssh do not inherit.
    """
    hidden_env = {*hidden_env, PASSWORD_VARIABLE}
    transport: Transport
    if target == LOCAL_HOST:
        transport = LocalTransport(hidden_env)
    else:
        from surefoot.hosts.ssh.transport import SshTransport

        transport = SshTransport(parse_target(target), ssh_config, ask, emit, hidden_env)
    return Host(transport, cwd=cwd, ask=ask, emit=emit)
