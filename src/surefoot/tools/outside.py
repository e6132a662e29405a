"""Tools from Python or an MCP server. They pass the same gate and redaction as the built-in ones."""

import asyncio
import inspect
import json
from collections.abc import Awaitable, Callable
from typing import Any, get_type_hints

from pydantic import RootModel, create_model

from surefoot.actions.base import Context, Halt, Operation, Outcome, Petition, Tool
from surefoot.actions.output import OutputSink
from surefoot.actions.run import refuse_placeholders
from surefoot.core.events import CallStatus, Category
from surefoot.core.messages import Call, ToolSpec
from surefoot.core.values import phrase
from surefoot.policy.gate import CallTool

JsonObject = RootModel[dict[str, Any]]
_OPENINGS = {"$ref", "allOf", "anyOf", "oneOf", "patternProperties"}
"""Keywords by which a schema may take arguments that its `properties` do not list."""


class ToolFailed(Exception):
    """The tool's own account of why it failed."""


class OutsideTool(Tool[JsonObject]):
    arguments = JsonObject

    def __init__(self, spec: ToolSpec, handler: Callable[[dict[str, Any]], Awaitable[str]], *, read_only: bool) -> None:
        self.name, self.description = spec.name, spec.description
        self.category = Category.EXPLORATION if read_only else Category.ACTION
        self._spec, self._handler, self._read_only = spec, handler, read_only

    def spec(self) -> ToolSpec:
        return self._spec

    def intent(self, arguments: JsonObject) -> CallTool:
        return CallTool(self.name, json.dumps(arguments.root, ensure_ascii=False, sort_keys=True), self._read_only)

    async def prepare(self, context: Context, call: Call, arguments: JsonObject) -> Operation:
        intent, schema = self.intent(arguments), self._spec.parameters
        is_closed = "properties" in schema and not (schema.get("additionalProperties") or _OPENINGS & schema.keys())
        if is_closed and (unknown := arguments.root.keys() - schema["properties"].keys()):
            raise Halt(CallStatus.INVALID, phrase("tool.bad_arguments", detail=f"{min(unknown)}: No such argument"))
        refuse_placeholders(intent.arguments)

        async def perform() -> Outcome:
            try:
                status, text = CallStatus.OK, await self._handler(arguments.root)
            except ToolFailed as error:
                status, text = CallStatus.FAILED, str(error)
            except Exception as error:  # Someone else's code: whatever it raises is the call's result.
                status, text = CallStatus.FAILED, f"{type(error).__name__}: {error}"
            sink = OutputSink(context.redactor)
            sink.feed(text.encode(errors="replace"))
            return Outcome(status, sink.finish())

        return Operation(perform, Petition(intent, {"command": f"{self.name} {intent.arguments}"}))


def tool(function: Callable[..., Any], *, read_only: bool = False) -> OutsideTool:
    """Makes a tool of a typed function, plain or async. It counts as a change unless declared read-only."""
    hints = get_type_hints(function, include_extras=True)
    fields: dict[str, Any] = {
        name: (hints.get(name, Any), ... if parameter.default is parameter.empty else parameter.default)
        for name, parameter in inspect.signature(function).parameters.items()
    }
    arguments = create_model(function.__name__, **fields)

    async def handler(values: dict[str, Any]) -> str:
        checked = dict(arguments.model_validate(values))
        if inspect.iscoroutinefunction(function):
            result = await function(**checked)
        else:
            result = await asyncio.to_thread(function, **checked)
        return result if isinstance(result, str) else json.dumps(result, ensure_ascii=False, default=str)

    description = inspect.getdoc(function) or ""
    spec = ToolSpec(name=function.__name__, description=description, parameters=arguments.model_json_schema())
    return OutsideTool(spec, handler, read_only=read_only)
