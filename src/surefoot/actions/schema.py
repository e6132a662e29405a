"""Tool arguments: small schemas out, clear complaints back."""

from collections.abc import Collection
from typing import Any

from pydantic import ValidationError
from pydantic_core import from_json

# Every request pays for the schemas, and some providers reject references.
_KEPT = ("type", "description", "enum", "required", "minItems", "maxItems")


def plain_schema(schema: dict[str, Any], hidden: Collection[str] = ()) -> dict[str, Any]:
    definitions = schema.get("$defs", {})

    def plain(node: dict[str, Any]) -> dict[str, Any]:
        if "$ref" in node:
            return plain(definitions[node["$ref"].rpartition("/")[2]])
        result = {key: node[key] for key in _KEPT if key in node}
        choices = [plain(c) for c in node.get("anyOf") or node.get("oneOf", ()) if c.get("type") != "null"]
        if choices := [choice for choice in choices if not set(choice.get("required", ())) & set(hidden)]:
            result |= choices[0] if len(choices) == 1 else {"anyOf": choices}
        if "items" in node:
            result["items"] = plain(node["items"])
        if "properties" in node:
            result.pop("description", None)  # A class docstring, written for programmers.
            result["properties"] = {k: plain(v) for k, v in node["properties"].items() if k not in hidden}
        return result

    return plain(schema)


def exact_json(text: str) -> Any:
    """A model's JSON. Unlike `json.loads`, this raises only `ValueError`, and lets no half surrogate in."""
    return from_json(text.encode(errors="replace"))


def read_json(text: str) -> Any:
    return _without_nulls(exact_json(text))


def _without_nulls(value: Any) -> Any:
    """Models often send `null` for an argument that they mean to leave out."""
    if isinstance(value, dict):
        return {key: _without_nulls(item) for key, item in value.items() if item is not None}
    return [_without_nulls(item) for item in value] if isinstance(value, list) else value


def complaint(error: ValueError) -> str:
    if not isinstance(error, ValidationError):
        return str(error)
    problems = error.errors()[:5]
    return "; ".join(f"{'.'.join(map(str, p['loc']))}: {p['msg']}".removeprefix(": ") for p in problems)
