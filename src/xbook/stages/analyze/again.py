"""Reads an account's stored posts again. Its stored analysis stays, since the edition's fingerprint covers that."""

from dataclasses import replace

from xbook.config.accounts import Account
from xbook.llm.models import Models
from xbook.memory.analyses import AccountDay
from xbook.memory.claims import claims_to_judge
from xbook.memory.plans import Plan
from xbook.posts import Post
from xbook.stages.analyze.model import Analyzer
from xbook.stages.analyze.stances import judge_by_examples, record_stances
from xbook.storage.database import Database


def read_again(
    db: Database, plan: Plan, models: Models | None, account: Account, day: AccountDay, posts: list[Post]
) -> AccountDay:
    """Supersedes the observations on the plan's claims, and returns the day with the model's new reading."""
    if day.account_id is None:
        return day
    taught = judge_by_examples(db, plan, posts)
    findings = Analyzer(models, account, posts, claims_to_judge(db, plan.config, posts)).analyze() if models else None
    with db.transaction(lock=f"account {day.account_id}"):
        record_stances(db, day.account_id, posts, taught, findings, afresh=True)
        if findings is None:
            return day
        db.execute(
            "UPDATE posts SET sentiment = mood, updated_at = now() FROM unnest(%s::text[], %s::text[]) new (id, mood) "
            "WHERE post_id = id AND sentiment IS DISTINCT FROM mood",
            [list(findings.sentiment), list(findings.sentiment.values())],
        )
    return replace(day, analysis=day.analysis.model_copy(update={"reading": findings.reading}))
