"""A model's reading of one account's day."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from pydantic import BaseModel

from xbook.agents.precedents import with_precedents
from xbook.agents.showing import Shown, fallback
from xbook.agents.sorting import Taken, verdict_on
from xbook.book.snapshot import Fallback
from xbook.config.accounts import Account
from xbook.llm.models import Models
from xbook.llm.request import Item, Request, Unanswered
from xbook.memory.analyses import Point, Reading
from xbook.memory.claims import Verdict
from xbook.posts import Post, Sentiment, Text

_POSTS_A_CALL = 80
_POINT_CHARACTERS = 400
# Enough to single out one refused post. Past that, the fault is the model's and not some post's.
_MOST_SPLITS = {"refused": 8, "truncated": 1}


class Noted(BaseModel):
    text: Text
    posts: list[str]


class TakenIn(Taken):
    post: str


class AccountAnalysis(BaseModel):
    insights: list[Noted]
    thread_arcs: list[Noted]
    controversies: list[Noted]
    claims: list[Noted]
    positive: list[str]
    negative: list[str]
    stances: list[TakenIn]


@dataclass
class Findings:
    """For the posts that the model read, by post id."""

    model: str
    reading: Reading = field(default_factory=Reading)
    sentiment: dict[str, Sentiment] = field(default_factory=dict)
    verdicts: dict[str, dict[str, Verdict]] = field(default_factory=dict)
    """On the configured claims, by claim id."""


class Analyzer:
    def __init__(self, models: Models, account: Account, posts: Sequence[Post], claims: Mapping[str, str]) -> None:
        self._models, self._account, self._shown = models, account, Shown(posts)
        self._claims = {f"c{number}": claim for number, claim in enumerate(claims.items(), start=1)}
        self._findings = Findings(models.name_for("analyzer"))
        self._failures: list[Unanswered] = []
        self._splits: Counter[str] = Counter()

    def analyze(self) -> Findings:
        """A long day is read in parts, and a part that is refused is halved until only the cause is left."""
        aliases = list(self._shown.posts)
        if any(post.text for post in self._shown.posts.values()):
            for batch in self._models.batches("analyzer", self._request(aliases), AccountAnalysis, most=_POSTS_A_CALL):
                part, aliases = aliases[: len(batch)], aliases[len(batch) :]
                self._read(part)
        self._findings.reading = self._findings.reading.model_copy(update={"fallback": self._fallback()})
        return self._findings

    def _fallback(self) -> Fallback | None:
        if not self._failures:
            return None
        part = "part of " if self._findings.sentiment else ""
        return fallback(f"{part}the analysis of @{self._account.handle}", self._failures[-1])

    def _read(self, aliases: list[str]) -> None:
        try:
            reply = self._models.ask("analyzer", self._request(aliases), AccountAnalysis, self._faults)
        except Unanswered as failure:
            if len(aliases) > 1 and self._splits[failure.cause] < _MOST_SPLITS.get(failure.cause, 0):
                self._splits[failure.cause] += 1
                self._read(aliases[: len(aliases) // 2])
                self._read(aliases[len(aliases) // 2 :])
            else:
                self._failures.append(failure)
        else:
            self._keep(reply, [alias for alias in aliases if self._shown.posts[alias].text])

    def _request(self, aliases: list[str]) -> Request:
        config = {"follow_claims": {alias: text for alias, (_, text) in self._claims.items()}}
        task = {"account": f"@{self._account.handle}", "interests": self._account.themes_of_interest}
        request = Request(
            prompt="analyzer",
            post_ids=self._shown.post_ids(aliases),
            config=config if self._claims else {},
            task={key: value for key, value in task.items() if value},
            material=[self._item(alias) for alias in aliases],
        )
        return with_precedents(request, self._models, {key: alias for alias, (key, _) in self._claims.items()})

    def _item(self, alias: str) -> Item:
        """A repost only shows what the account attended to, so its start is enough."""
        item = self._shown.item(alias, authors=False)
        return item if self._shown.posts[alias].text else Item(item.brief, item.brief)

    def _faults(self, reply: AccountAnalysis) -> list[str]:
        named = [alias for noted in (*reply.insights, *reply.claims) for alias in noted.posts]
        unknown = [alias for alias in named if alias not in self._shown.posts]
        return [f"{unknown[0]} is not the id of a post given."] if len(unknown) > len(named) / 2 else []

    def _keep(self, reply: AccountAnalysis, own: list[str]) -> None:
        found, shown = self._findings, self._shown
        points = {
            kind: (*getattr(found.reading, kind), *self._points(getattr(reply, kind), own))
            for kind in ("insights", "thread_arcs", "controversies", "claims")
        }
        found.reading = Reading(**points)
        for alias in own:
            post_id = shown.aliases[alias]
            is_positive, is_negative = alias in reply.positive, alias in reply.negative
            mood: Sentiment = "positive" if is_positive else "negative"
            found.sentiment[post_id] = "neutral" if is_positive == is_negative else mood
            taken = [entry for entry in reply.stances if entry.post == alias]
            for claim, (claim_id, _) in self._claims.items():
                found.verdicts.setdefault(claim_id, {})[post_id] = verdict_on(claim, taken)

    def _points(self, noted: list[Noted], own: list[str]) -> list[Point]:
        """A point must rest on the account's own words."""
        return [
            Point(text=entry.text[:_POINT_CHARACTERS], post_ids=post_ids)
            for entry in noted
            if (post_ids := self._shown.post_ids(alias for alias in entry.posts if alias in own))
        ]
