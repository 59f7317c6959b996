"""Holds requests and replies to one of X's OpenAPI files."""

import json
import re
from datetime import datetime

from jsonschema import Draft4Validator


class Spec:
    def __init__(self, path):
        self._spec = json.loads(path.read_text())
        self.vocabulary = "new" if "Post" in self._spec["components"]["schemas"] else "old"

    def request_faults(self, path, query):
        declared = {entry["name"]: entry for entry in map(self._resolved, self._operation(path)["parameters"])}
        allowed = {name: entry for name, entry in declared.items() if entry["in"] == "query"}
        faults = [
            f"`{name}` is required" for name, entry in allowed.items() if entry.get("required") and name not in query
        ]
        for name, text in query.items():
            if name not in allowed:
                faults.append(f"The query parameter [{name}] is not one of [{','.join(allowed)}]")
                continue
            schema = self._resolved(allowed[name]["schema"])
            if schema.get("format") == "date-time":
                datetime.strptime(text, "%Y-%m-%dT%H:%M:%S%z")
            value = {"array": text.split(","), "integer": int(text) if text.isdigit() else text}.get(
                schema["type"], text
            )
            faults += [f"`{name}`: {fault}" for fault in self._faults(schema, value)]
        return faults

    def reply_faults(self, path, body):
        return self._faults(self._operation(path)["responses"]["200"]["content"]["application/json"]["schema"], body)

    def _operation(self, path):
        return self._spec["paths"][re.sub(r"(?<=s/)\d+", "{id}", path)]["get"]

    def _faults(self, schema, value):
        validator = Draft4Validator({"allOf": [schema], "components": self._spec["components"]})
        return [f"{error.json_path}: {error.message[:200]}" for error in validator.iter_errors(value)]

    def _resolved(self, entry):
        while "$ref" in entry:
            _, _, section, name = entry["$ref"].split("/")
            entry = self._spec["components"][section][name]
        return entry
