"""A langchain chat model whose calls go down a Line. Importing this module loads langchain."""

from collections.abc import Sequence
from typing import Any

import langsmith
from langchain_core.callbacks import CallbackManagerForLLMRun
from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, convert_to_openai_messages
from langchain_core.messages.tool import tool_call
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool

from xbook.llm.ledger import Purpose
from xbook.llm.line import Budget, Call, Line
from xbook.llm.piece import SMALLER_MAY_DO
from xbook.llm.request import Role, Unanswered


class MeteredChat(BaseChatModel):
    line: Line
    role: Role
    limit: int
    attempts: int

    def model_post_init(self, context: Any) -> None:
        super().model_post_init(context)
        # For the whole process, since the agent round this model would send its tools' posts to LangSmith too.
        langsmith.configure(enabled=False)

    @property
    def _llm_type(self) -> str:
        return "xbook"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: str | None = None, strict: bool | None = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        described = [convert_to_openai_tool(tool, strict=strict) for tool in tools]
        return self.bind(tools=described or None, tool_choice=_in_openai_form(tool_choice), **kwargs)

    def _generate(
        self,
        messages: list[BaseMessage],
        stop: list[str] | None = None,
        run_manager: CallbackManagerForLLMRun | None = None,
        **kwargs: Any,
    ) -> ChatResult:
        options = {name: value for name, value in {"stop": stop, **kwargs}.items() if value is not None}
        purpose = Purpose(self.role, self.line.model, "chat", "primary", post_ids=None)
        call = Call(purpose, convert_to_openai_messages(messages), options)
        if call.input_tokens > self.limit:
            raise Unanswered("the conversation has outgrown the role's entry in context_limits", "too_long")
        budget = Budget(self.attempts)
        while (reply := self.line.call(call, budget)).outcome == "unsupported":
            continue
        if reply.outcome != "ok" or reply.message is None:
            raise Unanswered(reply.problem, SMALLER_MAY_DO.get(reply.outcome, "bad_reply"))
        message = reply.message.model_copy(
            update={"content": reply.text, "tool_calls": _tool_calls(reply.message), "invalid_tool_calls": []}
        )
        return ChatResult(generations=[ChatGeneration(message=message)])


def _tool_calls(message: AIMessage) -> list[ToolCall]:
    """Langchain answers a call whose arguments are not JSON but drops it from the history, which endpoints reject."""
    emptied = (tool_call(name=call["name"] or "", args={}, id=call["id"]) for call in message.invalid_tool_calls)
    return [*message.tool_calls, *emptied]


def _in_openai_form(tool_choice: str | None) -> object:
    if tool_choice in (None, "auto", "none", "required"):
        return tool_choice
    return "required" if tool_choice == "any" else {"type": "function", "function": {"name": tool_choice}}
