"""A toolbox for each of a session's hosts: its connection, its gate, and questions that say where they are from."""

from collections import ChainMap
from collections.abc import Mapping
from functools import partial

from surefoot.actions.base import Context, SecretOwner, placed
from surefoot.core.events import LOCAL_HOST, NO_HOST
from surefoot.core.hosts import SessionHost
from surefoot.core.questions import Answer, Ask, Question
from surefoot.engine.context import prompts
from surefoot.engine.workspace import Workspace
from surefoot.hosts import Host, no_host, open_host
from surefoot.hosts.sudo import SharedSudo
from surefoot.models import KEY_VARIABLES
from surefoot.policy.secrets.redaction import Redactor
from surefoot.store.journal import Journal
from surefoot.tools.approvals import Approvals, Queue
from surefoot.tools.toolbox import Toolbox


def wire(
    workspace: Workspace,
    journal: Journal,
    ask: Ask,
    redactor: Redactor,
    variables: ChainMap[str, str],
    secrets: SecretOwner,
    opened: Mapping[str, Host],
) -> Toolbox:
    """`opened` are connections that the caller has already, by name. Nothing connects until it is used."""
    info, settings, queue, sudo = journal.state.info, workspace.settings, Queue(), SharedSudo(asks_again=True)

    def toolbox(place: SessionHost, host: Host | None) -> Toolbox:
        ask_there = partial(_ask_on, place.name, ask)
        if host is None:
            host = open_host(
                LOCAL_HOST if place.target == NO_HOST else place.target,
                cwd=place.cwd,
                ssh_config=info.ssh_config,
                ask=ask_there,
                emit=lambda event: journal.emit(placed(event, place.name)),
                hidden_env=(*KEY_VARIABLES, *info.secret_names),
            )
            host.share_sudo(sudo)
        gate = Approvals(place, journal, ask_there, settings, workspace.home.protected, variables, queue)
        store, images = workspace.store, settings.before_images
        context = Context(place, host, journal, store, gate, ask_there, redactor, variables, secrets, images)
        return Toolbox(context, prompts.describe)

    if not info.hosts:
        return toolbox(SessionHost(name="", target=info.host, cwd=info.cwd), opened.get(""))
    own = toolbox(SessionHost(name="", target=LOCAL_HOST), no_host())
    for place in info.hosts:
        own.join(toolbox(place, opened.get(place.name)))
    return own


async def _ask_on(host: str, ask: Ask, question: Question) -> Answer:
    if host and not question.hosts:
        question = question.model_copy(update={"hosts": (host,), "phrase": question.phrase.on(host)})
    return await ask(question)
