"""Turns a function into a langchain tool whose errors say what to do."""

from collections.abc import Callable
from typing import Annotated, Any, TypeVar

from langchain_core.tools import BaseTool, StructuredTool, ToolException
from pydantic import BaseModel, ConfigDict, Field

from xbook.errors import InputError, XbookError
from xbook.llm.json_text import compact_json
from xbook.posts import Text
from xbook.tools.desk import Desk
from xbook.tools.reply import Reply

Phrase = Annotated[Text, Field(max_length=512)]
Limit = Annotated[int, Field(ge=1, le=100)]

V = TypeVar("V")

_MOST_PROBLEMS = 5


class Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid")


A = TypeVar("A", bound=Arguments)


def needed(value: V | None, name: str) -> V:
    if value is None or value in ("", []):
        raise InputError(f"This action needs `{name}`. Call it again with that.")
    return value


def as_tool(desk: Desk, name: str, description: str, schema: type[A], act: Callable[[A], Reply]) -> BaseTool:
    def call(**arguments: Any) -> str:
        try:
            with desk.lock:
                return act(schema.model_validate(arguments)).text()
        except XbookError as error:
            raise ToolException(compact_json({"error": str(error)})) from error

    def explain(error: Any) -> str:
        problems = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}." for fault in error.errors()]
        fix = f"Correct the call. Its arguments are: {', '.join(schema.model_fields)}."
        return compact_json({"error": " ".join([*problems[:_MOST_PROBLEMS], fix])})

    return StructuredTool(
        name=name,
        description=description,
        args_schema=schema,
        func=call,
        handle_tool_error=True,
        handle_validation_error=explain,
    )
