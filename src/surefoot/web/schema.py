"""`python -m surefoot.web.schema` prints the OpenAPI schema, from which the page's types are generated."""

import json

from pydantic.json_schema import models_json_schema

from surefoot.web.app import create_api
from surefoot.web.routes.terminal import Control, TerminalMessage

if __name__ == "__main__":
    schema = create_api().openapi()
    # OpenAPI has no place for a socket, so the terminal's messages are added by hand.
    _, messages = models_json_schema(
        [(TerminalMessage, "serialization"), (Control, "validation")], ref_template="#/components/schemas/{model}"
    )
    schema["components"]["schemas"] = messages["$defs"] | schema["components"]["schemas"]
    print(json.dumps(schema))
