"""Choosing a model, for someone who has set none."""

from surefoot.api import models
from surefoot.cli.invocation import Invocation
from surefoot.cli.keyboard import Choice, Quit, Stop
from surefoot.cli.layout import Line, line, write
from surefoot.core.values import UsageError


async def pick_model(invocation: Invocation) -> None:
    app, words = invocation.app, invocation.words
    offers = await models.offered_models()
    write(invocation.console, [line((words("cli.pick_model"), "bold"), lead="? ", tone="bold yellow")])
    choices = [Choice(str(n), offer.name, _label(invocation, offer)) for n, offer in enumerate(offers, 1)]
    while True:
        try:
            name = await invocation.keyboard.choose(choices, one_a_line=True)
            offer = next(offer for offer in offers if offer.name == name)
            key = (
                None if offer.ready else await invocation.keyboard.secret(words("cli.api_key", provider=offer.provider))
            )
            await models.choose_model(app, key, model=name)
            break
        except (Stop, Quit):
            raise UsageError("model.not_set") from None
        except UsageError as error:
            invocation.complain(error)
    invocation.say("cli.model_saved", model=name, file=str(app.home.config_file))
    write(invocation.console, [Line()])


def _label(invocation: Invocation, offer: models.Choice) -> str:
    if offer.key_variable is None:
        return invocation.words("cli.model_is_local", name=offer.name, provider=offer.provider)
    code = "cli.model_has_key" if offer.ready else "cli.model_needs_key"
    return invocation.words(code, name=offer.name, variable=offer.key_variable)
