"""One request to an OpenAI-compatible endpoint, with whatever happens turned into a Reply."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

from pydantic import SecretStr

from xbook.config.model import ModelSettings
from xbook.errors import InputError
from xbook.llm.http_faults import FILTERED, PROMPT_TOO_LONG, rejected_parameter, reply_to_error
from xbook.llm.reply import Reply, Tokens
from xbook.llm.tokens import Message, fewest_tokens, looks_cut
from xbook.posts import storable
from xbook.storage.endpoints import Endpoint

if TYPE_CHECKING:
    from langchain_core.messages import AIMessage

OPENAI_URL = "https://api.openai.com/v1"

_TRUNCATED = "its reply ran past model.max_output_tokens"
_LONGEST_ERROR = 500
# Local servers take any key, and a short one such as "ollama" may well be a word of the reply.
_SHORTEST_REAL_KEY = 12


class Client:
    def __init__(self, endpoint: Endpoint, model: str, settings: ModelSettings) -> None:
        url = _checked_url(endpoint, model)
        self.host = urlsplit(url).netloc.rpartition("@")[2]
        self.unsupported: set[str] = set()
        """The parameters that this server has rejected, and is no longer sent."""
        if url == OPENAI_URL:
            self.unsupported.add("max_tokens")
        self._model, self._settings, self._secret = model, settings, endpoint.secret or ""

        from langchain_openai import ChatOpenAI

        # The address and key are always given, or the library would look in the environment for its own.
        self._chat = ChatOpenAI(
            model=model,
            base_url=url,
            api_key=SecretStr(endpoint.secret or "none"),
            timeout=settings.timeout_seconds,
            temperature=None,
            max_retries=0,
            use_responses_api=False,
            disable_streaming=True,
            output_version="v0",
            cache=False,
        )

    def send(self, messages: Sequence[Message], options: Mapping[str, Any]) -> Reply:
        """`options` are further fields of the request, such as response_format or tools."""
        reply = self._attempt(messages, self._parameters(options))
        reply = replace(reply, text=storable(reply.text))
        if len(self._secret) >= _SHORTEST_REAL_KEY:
            reply = replace(reply, text=reply.text.replace(self._secret, "[key]"))
        if reply.outcome == "ok" and reply.tokens and looks_cut(messages, reply.tokens.input):
            return replace(reply, outcome="too_long", problem=PROMPT_TOO_LONG)
        return reply

    def _parameters(self, options: Mapping[str, Any]) -> dict[str, Any]:
        # Some servers know only the older name for the cap, and ignore the newer.
        caps = dict.fromkeys(("max_completion_tokens", "max_tokens"), self._settings.max_output_tokens)
        wanted = {**caps, "temperature": self._settings.temperature, **options}
        return {name: value for name, value in wanted.items() if value is not None and name not in self.unsupported}

    def _attempt(self, messages: Sequence[Message], parameters: dict[str, Any]) -> Reply:
        import openai
        from langsmith import tracing_context

        try:
            # As extra_body they are sent as they stand. Otherwise langchain renames max_tokens, and the SDK
            # turns a truncated or filtered reply into an exception.
            with tracing_context(enabled=False):
                message = self._chat.invoke([dict(message) for message in messages], extra_body=parameters)
        except openai.APIStatusError as error:
            return self._after_error(error.status_code, error.response.text, error.response.headers, parameters)
        except openai.APITimeoutError:
            return Reply("unavailable", problem="the endpoint was silent for model.timeout_seconds", tokens=None)
        except openai.APIConnectionError:
            return Reply("unavailable", problem="the endpoint could not be reached")
        except (openai.OpenAIError, ValueError, TypeError, LookupError, AttributeError) as error:
            # Langchain has no one exception for a 200 that holds a proxy's page, an error or no choices.
            return Reply("unavailable", self._excerpt(repr(error)), "the endpoint's answer was not a chat completion")
        return self._read(message)

    def _after_error(self, status: int, body: str, headers: Mapping[str, str], sent: Mapping[str, Any]) -> Reply:
        text = self._excerpt(body)
        if parameter := rejected_parameter(status, text, sent):
            self.unsupported.add(parameter)
            return Reply("unsupported", text, f"the endpoint does not take {parameter}")
        return reply_to_error(status, text, headers, self._model)

    def _excerpt(self, error: str) -> str:
        if self._secret:
            error = re.sub(rf"(?<!\w){re.escape(self._secret)}(?!\w)", "[key]", error)
        return " ".join(error.split())[:_LONGEST_ERROR]

    def _read(self, message: "AIMessage") -> Reply:
        reply = Reply("ok", str(message.text), tokens=_tokens_of(message), message=message)
        finish = message.response_metadata.get("finish_reason")
        if refusal := message.additional_kwargs.get("refusal"):
            return replace(reply, outcome="refused", text=str(refusal), problem="the model refused")
        if finish == "content_filter":
            return replace(reply, outcome="refused", problem=FILTERED)
        if finish == "length" or self._ignored_the_cap(reply):
            return replace(reply, outcome="truncated", problem=_TRUNCATED)
        return reply

    def _ignored_the_cap(self, reply: Reply) -> bool:
        """By the text, since the reported count includes hidden reasoning."""
        return fewest_tokens(reply.text) > 2 * self._settings.max_output_tokens


def _tokens_of(message: "AIMessage") -> Tokens | None:
    usage = message.usage_metadata
    if not usage or usage["input_tokens"] <= 0:
        return None
    details: Mapping[str, Any] = usage.get("input_token_details", {})
    cached = sum(count for name, count in details.items() if name.endswith("cache_read"))
    return Tokens(usage["input_tokens"], max(0, usage["output_tokens"]), min(cached, usage["input_tokens"]))


def _checked_url(endpoint: Endpoint, model: str) -> str:
    if not endpoint.url and not endpoint.secret:
        raise InputError(
            f"The model {model!r} is named, but there is no endpoint for it. Set OPENAI_API_KEY for OpenAI, "
            "OPENAI_BASE_URL for another server, or the Airflow connection xbook_openai."
        )
    if endpoint.secret and not re.fullmatch(r"[!-~]+", endpoint.secret):
        raise InputError("The model endpoint's key holds a space, a line break or a non-ASCII sign. Copy it again.")
    url = (endpoint.url or OPENAI_URL).rstrip("/")
    try:
        parts = urlsplit(url)
        usable = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
    except ValueError:
        usable = False
    if not usable:
        raise InputError("The model endpoint's address is malformed. Write it as http://localhost:11434/v1.")
    return url
