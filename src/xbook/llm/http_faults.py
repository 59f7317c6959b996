"""What an endpoint's error response means. Servers agree on little but the status, so the rest goes by wording."""

import re
from collections.abc import Collection, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime

from xbook.llm.reply import Reply

PROMPT_TOO_LONG = (
    "the server's context is too small for the prompt: lower the role's entry in context_limits, "
    "or enlarge the server's context and run with refresh"
)
FILTERED = "the endpoint's content filter blocked it"

_SPENT_QUOTA = re.compile(r"insufficient.quota|billing.hard.limit|credit balance|budget.exceeded")
_UNKNOWN_MODEL = re.compile(r"model_not_found|(?:invalid|unknown) model|not a valid model")
_FILTER = re.compile(r"content.?(?:filter|policy|management)|invalid_prompt|moderation")
_OVERFLOW = re.compile(r"context.?(?:length|window|size)|(?:prompt|input) is too long|request too large")
_PARAMETER_NAMES = {
    "response_format": r"response.format|json.schema|structured.output",
    "temperature": r"temperature",
    "max_tokens": r"max_tokens",
    "max_completion_tokens": r"max_completion_tokens",
}


def reply_to_error(status: int, text: str, headers: Mapping[str, str], model: str) -> Reply:
    said = text.lower()
    if status == 401:
        # The server's message may repeat a part of the key.
        return Reply("failed", problem="rejected the key. Correct OPENAI_API_KEY, or the connection xbook_openai.")
    if status == 402 or _SPENT_QUOTA.search(said):
        return Reply("failed", text, "says that the quota is spent. Add credit, or raise the account's limit.")
    if status == 404 or _UNKNOWN_MODEL.search(said):
        fix = "Check the model's name, and that the address is the API's root, which usually ends in /v1."
        return Reply("failed", text, f"does not know the model {model!r}. {fix}")
    if status == 413 or _OVERFLOW.search(said):
        return Reply("too_long", text, PROMPT_TOO_LONG)
    if status >= 500 or status in (408, 409, 429):
        return Reply("unavailable", text, f"the endpoint answered HTTP {status}", retry_after=_retry_after(headers))
    if _FILTER.search(said):
        return Reply("refused", text, FILTERED)
    if status == 403:
        return Reply("failed", text, f"denied access to {model!r}. Check the key and its permissions.")
    return Reply("failed", text, f"rejected the request (HTTP {status}). Check the config's model section.")


def rejected_parameter(status: int, text: str, sent: Collection[str]) -> str | None:
    """The one named first, as in "max_tokens is not supported, use max_completion_tokens"."""
    said = text.lower()
    if status not in (400, 422, 501) or _OVERFLOW.search(said):
        return None
    named = {
        match.start(): parameter
        for parameter, pattern in _PARAMETER_NAMES.items()
        if parameter in sent and (match := re.search(pattern, said))
    }
    return named[min(named)] if named else None


def _retry_after(headers: Mapping[str, str]) -> float | None:
    value = headers.get("retry-after", "")
    with suppress(ValueError):
        return max(0.0, float(value))
    with suppress(ValueError, TypeError):
        return max(0.0, (parsedate_to_datetime(value) - datetime.now(UTC)).total_seconds())
    return None
