"""A Markdown file for each call, so that parallel tasks never write to the same one."""

import re
from collections.abc import Sequence

from xbook.llm.ledger import Purpose
from xbook.llm.reply import Reply, Tokens
from xbook.llm.tokens import Message, text_of
from xbook.posts import storable


def transcript_folder(edition: str) -> str:
    return f"transcripts/{edition}"


def transcript_key(edition: str, role: str, call_id: int, prompt: str) -> str:
    return f"{transcript_folder(edition)}/{role}/{call_id:08}-{prompt.replace('/', '-')}.md"


def transcript(purpose: Purpose, messages: Sequence[Message], reply: Reply, tokens: Tokens) -> bytes:
    facts = {
        "Model": purpose.model,
        "Outcome": f"{reply.outcome}: {reply.problem}" if reply.problem else reply.outcome,
        "Tokens": f"{tokens.input:,} in, {tokens.output:,} out{' (estimated)' if tokens.estimated else ''}",
        "Posts": " ".join(sorted(purpose.post_ids or ())),
    }
    sections = [
        f"# {purpose.prompt} ({purpose.variant})",
        "\n".join(f"- {name}: {value}" for name, value in facts.items() if value),
        *(_section(message["role"], text_of(message)) for message in messages),
        _section("reply", said_in(reply)),
    ]
    if reply.faults:
        sections.append(_section("faults", "\n".join(reply.faults)))
    return storable("\n\n".join(sections) + "\n").encode()


def said_in(reply: Reply) -> str:
    calls = [*reply.message.tool_calls, *reply.message.invalid_tool_calls] if reply.message else None
    return text_of({"content": reply.text, "tool_calls": calls})


def fenced(text: str) -> str:
    """A Markdown code block that the text cannot end."""
    fence = "`" * max([3, *(len(run) + 1 for run in re.findall("`+", text))])
    return f"{fence}text\n{text}\n{fence}"


def _section(title: str, text: str) -> str:
    return f"## {title}\n\n{fenced(text)}"
