"""A pydantic model as the strict JSON Schema that endpoints enforce."""

from functools import cache
from typing import Any

from pydantic import BaseModel

# Strict mode refuses some of these, and local servers unroll lengths into huge grammars. Pydantic still checks them.
_LEFT_OUT = {"title", "default", "discriminator", "minLength", "maxLength", "uniqueItems"}


@cache
def response_format(schema: type[BaseModel]) -> dict[str, Any]:
    name = "".join(filter(str.isalnum, schema.__name__))[:64]
    strict = _strict(schema.model_json_schema())
    return {"type": "json_schema", "json_schema": {"name": name, "strict": True, "schema": strict}}


def _strict(node: dict[str, Any]) -> dict[str, Any]:
    if "$ref" in node:
        reference = {"$ref": node["$ref"]}
        # Strict mode allows nothing beside a reference.
        return {"anyOf": [reference], "description": node["description"]} if "description" in node else reference
    strict: dict[str, Any] = {}
    for keyword, value in node.items():
        if keyword in ("properties", "$defs"):
            strict[keyword] = {name: _strict(child) for name, child in value.items()}
        elif keyword in ("anyOf", "oneOf"):
            strict["anyOf"] = [_strict(child) for child in value]
        elif keyword not in _LEFT_OUT:
            strict[keyword] = _strict(value) if keyword == "items" else value
    if "prefixItems" in node or (node.get("type") == "object" and "properties" not in node):
        raise TypeError("a strict schema holds no dict and no fixed-length tuple: use a list of models")
    if "properties" in node:
        strict |= {"required": list(node["properties"]), "additionalProperties": False}
    return strict
