"""Model calls, budgets and transcripts. docs/model-calls.md is the manual."""

from xbook.llm.batches import Answers
from xbook.llm.ledger import Usage, usage_of
from xbook.llm.models import Models
from xbook.llm.request import Item, Request, Role, Unanswered, no_faults
from xbook.llm.retention import expire, forget_posts
from xbook.llm.tokens import estimate_tokens

__all__ = [
    "Answers",
    "Item",
    "Models",
    "Request",
    "Role",
    "Unanswered",
    "Usage",
    "estimate_tokens",
    "expire",
    "forget_posts",
    "no_faults",
    "usage_of",
]
