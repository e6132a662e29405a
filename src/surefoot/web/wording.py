"""The page's language, and errors as it words them."""

from starlette.requests import HTTPConnection

from surefoot.core.values import Phrase
from surefoot.views.text import visible_output
from surefoot.views.words import Words

# The general wording of these sends the reader to the command line.
_ON_THE_PAGE = {
    "run.plan_in_the_way": "web.plan_in_the_way",
    "model.not_set": "web.model_not_set",
    "fleet.needs_hosts": "rollouts.needs_hosts",
    "fleet.bad_count": "rollouts.bad_count",
    "fleet.bad_batch": "rollouts.bad_batch",
    "fleet.session_unfinished": "rollouts.session_unfinished",
    "fleet.secret_missing": "rollouts.secret_missing",
    "fleet.unknown_rollout": "rollouts.unknown",
}


def explain(why: Phrase, words: Words) -> str:
    return visible_output(words.say(why.model_copy(update={"code": _ON_THE_PAGE.get(why.code, why.code)})))


def words_for(connection: HTTPConnection) -> Words:
    """A browser cannot set headers on a socket, so the language may come in the query."""
    wanted = connection.query_params.get("language") or connection.headers.get("accept-language", "")
    return Words("zh" if wanted.lower().startswith("zh") else "en")
