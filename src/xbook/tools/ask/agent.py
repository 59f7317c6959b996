"""A langchain agent over the read-only tools, within a context limit and a step limit."""

import json
from collections.abc import Callable, Sequence
from typing import Any

from langchain_core.messages import AnyMessage, HumanMessage, SystemMessage, ToolMessage, convert_to_openai_messages
from langchain_core.utils.function_calling import convert_to_openai_tool

from xbook.llm import Models, Unanswered
from xbook.llm.context import COMPACT_ABOVE
from xbook.llm.json_text import compact_json
from xbook.llm.tokens import estimate_tokens, tokens_in
from xbook.tools.desk import Desk
from xbook.tools.memory import memory_tool
from xbook.tools.writing import writing_tool
from xbook.tools.x_data import x_data_tool

MOST_STEPS = 8
"""The turns in which the model may call tools."""


class Agent:
    def __init__(self, models: Models, desk: Desk) -> None:
        from langchain.agents import create_agent
        from langchain.agents.middleware import wrap_model_call

        tools = [tool(desk, read_only=True) for tool in (x_data_tool, memory_tool, writing_tool)]
        system = SystemMessage(models.prompt_text("orchestrator", "ask"))
        self._last_step = HumanMessage(models.prompt_text("orchestrator", "ask/last_step"))
        self._limit = models.limit_for("orchestrator")
        schemas = compact_json([convert_to_openai_tool(tool) for tool in tools])
        self._overhead = estimate_tokens(schemas) + _tokens([system, self._last_step])
        self._messages: list[Any] = []
        self._steps = 0

        @wrap_model_call
        def bounded(request: Any, call_model: Callable[[Any], Any]) -> Any:
            return self._step(request, call_model)

        self._graph = create_agent(models.chat_model(), tools, system_prompt=system, middleware=[bounded])

    @property
    def has_looked(self) -> bool:
        return any(isinstance(message, ToolMessage) and message.status != "error" for message in self._messages)

    def reply_to(self, text: str) -> str:
        """Goes on from the earlier turns. Raises Unanswered."""
        # One tool at a time, so that posts get their short ids in the order of the calls.
        state = self._graph.invoke({"messages": [*self._messages, HumanMessage(text)]}, {"max_concurrency": 1})
        self._messages = state["messages"]
        return str(self._messages[-1].text)

    def _step(self, request: Any, call_model: Callable[[Any], Any]) -> Any:
        comfortable, most = int(COMPACT_ABOVE * self._limit) - self._overhead, self._limit - self._overhead
        request = request.override(messages=compacted(request.messages, comfortable, most))
        is_last = self._steps >= MOST_STEPS
        if is_last:
            request = request.override(messages=[*request.messages, self._last_step], tool_choice="none")
        response = call_model(request)
        if response.result[-1].tool_calls:
            if is_last:
                raise Unanswered(f"it was still calling tools after {MOST_STEPS} steps")
            self._steps += 1
        return response


def compacted(messages: Sequence[AnyMessage], comfortable: int, most: int) -> list[AnyMessage]:
    """Oldest first. Results that the model has yet to read are cut only where they would pass `most`."""
    kept, size = list(messages), _tokens(messages)
    last_turn = max((index for index, message in enumerate(kept) if message.type == "ai"), default=0)
    for index, message in enumerate(messages):
        if isinstance(message, ToolMessage) and size > (comfortable if index < last_turn else most):
            brief = message.model_copy(update={"content": _ids_only(message)})
            if (saved := _tokens([message]) - _tokens([brief])) > 0:
                kept[index], size = brief, size - saved
    return kept


def _ids_only(result: ToolMessage) -> str:
    posts = [] if result.status == "error" else json.loads(result.text).get("posts", [])
    ids: dict[str, list[str]] = {}
    for post in posts:
        ids.setdefault(post["by"], []).append(post["id"])
    return compact_json({"shortened": "Call the tool again to read it.", "post_ids": ids})


def _tokens(messages: Sequence[AnyMessage]) -> int:
    return tokens_in(convert_to_openai_messages(messages))
