"""An edition's posts, as its accounts' analyses list them."""

import hashlib
import json
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from xbook.book.edition import Coverage
from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import subject_text
from xbook.errors import NothingToPublish, XbookError
from xbook.language.naming import Namer, Relevance
from xbook.memory.analyses import AccountDay, load_account_days, load_failures
from xbook.memory.plans import Plan
from xbook.memory.posts import as_printed, load_posts
from xbook.memory.recall import Present
from xbook.memory.vectors import vectors_for
from xbook.posts import Post, handle_key
from xbook.sources.files import refuse_oversized
from xbook.storage.database import Database


@dataclass(frozen=True)
class Day:
    db: Database
    plan: Plan
    accounts: dict[str, AccountDay]
    """By the handle that the book prints. An account that failed is left out."""
    posts: dict[str, Post]
    """Oldest first."""

    @cached_property
    def account_ids(self) -> dict[str, int]:
        return {handle: day.account_id for handle, day in self.accounts.items() if day.account_id}

    @cached_property
    def vectors(self) -> dict[str, Vectors]:
        subjects = {post_id: text for post_id, post in self.posts.items() if (text := subject_text(post))}
        return dict(zip(subjects, vectors_for(self.db, self.model, list(subjects.values())), strict=True))

    @cached_property
    def namer(self) -> Namer:
        return Namer(self.posts.values())

    @property
    def model(self) -> str:
        return self.plan.config.embedding.model

    @cached_property
    def present(self) -> Present:
        read = {day.account_id for day in self.accounts.values() if day.account_id and day.status in ("ok", "quiet")}
        handles = {account_id: handle for handle, account_id in self.account_ids.items()}
        return Present(self.plan.edition, self.plan.window, handles, read)

    def matrix(self, post_ids: Iterable[str]) -> Vectors:
        return np.stack([self.vectors[post_id] for post_id in post_ids])

    def direction(self, post_ids: Iterable[str]) -> Vectors:
        total = self.matrix(post_ids).sum(axis=0)
        direction: Vectors = total / np.linalg.norm(total)
        return direction

    def relevance_to(self, post_ids: Iterable[str]) -> Relevance:
        direction = self.direction(post_ids)

        def cosines(phrases: Sequence[str]) -> list[float]:
            return [float(vector @ direction) for vector in embedder_for(self.model).embed(phrases)]

        return cosines

    def coverage(self, topics: dict[str, str]) -> list[Coverage]:
        printed = {handle_key(handle): handle for handle in self.accounts}
        return [
            Coverage(
                handle=handle,
                status=self.accounts[handle].status,
                posts=len(self.accounts[handle].post_ids),
                reposts=self.accounts[handle].analysis.kinds.get("repost", 0),
                topic=topics.get(handle),
            )
            if (handle := printed.get(handle_key(planned)))
            else Coverage(handle=planned, status="failed", posts=0)
            for planned in self.plan.handles
        ]


def fingerprint(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


def load_day(db: Database, plan: Plan) -> Day:
    analysed, failures = load_account_days(db, plan.edition), load_failures(db, plan.edition)
    accounts = {handle: analysed[key] for handle in plan.handles if (key := handle_key(handle)) in analysed}
    failed = [handle for handle in plan.handles if handle not in accounts or handle_key(handle) in failures]
    post_ids = [post_id for day in accounts.values() for post_id in day.post_ids]
    if failed and (len(failed) == len(plan.handles) or not post_ids):
        cause = failures.get(handle_key(failed[0]), "its task did not finish.")
        which = "Every account failed" if len(failed) == len(plan.handles) else "No account that was read has posts"
        raise XbookError(f"{which}, so edition {plan.edition} has no book. @{failed[0]} failed: {cause}")
    refuse_oversized(len(post_ids))
    ids = {handle: day.account_id for handle, day in accounts.items() if day.account_id}
    return Day(db, plan, accounts, as_printed(db, load_posts(db, post_ids), ids))


def no_posts(day: Day) -> XbookError:
    """A day is empty only if its accounts were read. If they could not be, the run fails."""
    window, edition = day.plan.window, day.plan.edition
    gaps = [f"@{handle} ({read.status})" for handle, read in day.accounts.items() if read.status != "quiet"]
    unread = f" Not read: {', '.join(gaps[:10])}{' and others' * (len(gaps) > 10)}." if gaps else ""
    if any(read.status in ("rate_limited", "partial") for read in day.accounts.values()):
        return XbookError(f"Edition {edition} has no posts, so no book.{unread} Clear account.scrape, or run it again.")
    if len(gaps) == len(day.accounts):
        return XbookError(f"None of the accounts was found for edition {edition}.{unread} Check target_accounts.")
    return NothingToPublish(
        f"No posts from {window.start:%Y-%m-%d %H:%M} to {window.end:%Y-%m-%d %H:%M} UTC, "
        f"so edition {edition} has no book.{unread}"
    )
