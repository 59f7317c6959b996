"""What a reanalysis would read and spend. It writes nothing, and calls no model."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from math import ceil
from typing import NamedTuple

from xbook.agents.showing import Shown
from xbook.config.settings import Config
from xbook.errors import XbookError
from xbook.llm import Models, Role, estimate_tokens
from xbook.llm.json_text import compact_json
from xbook.memory.plans import load_plan
from xbook.posts import Post
from xbook.stages.synthesize.day import Day, load_day
from xbook.storage.store import Store

# What a call holds beside its prompt and posts: the shared wording, the schema and the claims.
_FRAMING_TOKENS = 600
_ANALYZED_A_CALL, _SORTED_A_CALL = 80, 60
# Allowances for replies, which cannot be known beforehand.
_ANALYSIS_TOKENS, _THEMES_TOKENS, _TOKENS_A_VERDICT = 500, 800, 25


class _Work(NamedTuple):
    role: Role
    prompt: str
    calls: int
    material_tokens: int
    output_tokens: int


@dataclass
class Estimate:
    editions: list[str] = field(default_factory=list)
    skipped: dict[str, str] = field(default_factory=dict)
    """The reason, by edition."""
    posts: int = 0
    calls: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0
    """None unless every model has a price."""


def estimate_reanalysis(store: Store, config: Config, first: str, last: str) -> Estimate:
    db, estimate, models = store.db, Estimate(), Models(store, config, "estimate")
    prices = {price.model: price for price in config.model.prices}
    select = "SELECT edition, expired FROM editions WHERE edition BETWEEN %s AND %s AND is_daily(edition) ORDER BY 1"
    for edition, expired in db.rows(select, [first, last]):
        try:
            day = None if expired else load_day(db, load_plan(db, edition))
        except XbookError:
            day = None
        if day is None or not day.posts:
            estimate.skipped[edition] = "it is past memory.retention_days" if expired else "it has no stored posts"
            continue
        estimate.editions.append(edition)
        estimate.posts += len(day.posts)
        for work in _work_on(day) if config.model.name else ():
            each = estimate_tokens(models.prompt_text(work.role, work.prompt)) + _FRAMING_TOKENS
            input_tokens, price = work.calls * each + work.material_tokens, prices.get(models.name_for(work.role))
            estimate.calls += work.calls
            estimate.input_tokens += input_tokens
            estimate.output_tokens += work.output_tokens
            if price is None or estimate.cost is None:
                estimate.cost = None
            else:
                estimate.cost += (input_tokens * price.input + work.output_tokens * price.output) / 1_000_000
    return estimate


def _work_on(day: Day) -> Iterator[_Work]:
    analyses = 0
    for account in day.accounts.values():
        posts = [day.posts[post_id] for post_id in account.post_ids if post_id in day.posts]
        if any(post.text for post in posts):
            calls = ceil(len(posts) / _ANALYZED_A_CALL)
            analyses += calls * _ANALYSIS_TOKENS
            yield _Work("analyzer", "analyzer", calls, _tokens(posts), calls * _ANALYSIS_TOKENS)
    if own := [post for post in day.posts.values() if post.text]:
        yield _Work("synthesizer", "themes", 1, analyses, _THEMES_TOKENS)
        # Only posts in the leading themes are sorted, but some are read again for a second look or an older claim.
        yield _Work(
            "synthesizer", "stances", ceil(len(own) / _SORTED_A_CALL) + 1, _tokens(own), _TOKENS_A_VERDICT * len(own)
        )


def _tokens(posts: Iterable[Post]) -> int:
    return sum(estimate_tokens(compact_json(item.full)) for item in Shown(posts).items(authors=False))
