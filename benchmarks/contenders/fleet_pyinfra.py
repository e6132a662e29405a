"""The fleet job for pyinfra. A step is checked only where it changed something."""

from io import StringIO

from pyinfra import host
from pyinfra.operations import files, server
from pyinfra.operations.util import any_changed

root = f"{host.data.folder}/{host.name}"

folder = files.directory(path=f"{root}/releases/v2")
server.shell(commands="test -d releases/v2", _chdir=root, _if=folder.did_change)

settings = files.put(
    src=StringIO("workers=4\nlog=info\n"), dest=f"{root}/releases/v2/app.conf", create_remote_dir=False
)
server.shell(commands="grep -qx workers=4 releases/v2/app.conf", _chdir=root, _if=settings.did_change)

port = files.line(path=f"{root}/site.conf", line="^port=.*$", replace="port=8080")
server.shell(commands="grep -qx port=8080 site.conf", _chdir=root, _if=port.did_change)

link = files.link(path=f"{root}/current", target="releases/v2", create_remote_dir=False)
server.shell(commands='test "$(readlink current)" = releases/v2', _chdir=root, _if=link.did_change)

server.shell(
    commands="./reload && grep -qx port=8080 running", _chdir=root, _if=any_changed(folder, settings, port, link)
)
