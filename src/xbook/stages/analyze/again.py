"""Reads an account's stored posts again. Its stored analysis stays, since the edition's fingerprint covers that."""

from dataclasses import replace
from functools import partial

from xbook.config.accounts import Account
from xbook.llm.models import Models
from xbook.memory.analyses import AccountDay
from xbook.memory.claims import claims_to_judge, observe_stances
from xbook.memory.plans import Plan
from xbook.posts import Post
from xbook.stages.analyze import judge_by_examples
from xbook.stages.analyze.model import Analyzer, Findings
from xbook.storage.database import Database


def read_again(
    db: Database, plan: Plan, models: Models | None, account: Account, day: AccountDay, posts: list[Post]
) -> AccountDay:
    """Supersedes the observations on the plan's claims, and returns the day with the model's new reading."""
    if day.account_id is None:
        return day
    taught = {claim_id: judge_by_examples(db, plan, key, posts) for claim_id, key in plan.classifiers.items()}
    claims = claims_to_judge(db, plan.config, posts)
    findings = Analyzer(models, account, posts, claims).analyze() if models else Findings()
    observe = partial(observe_stances, db, account_id=day.account_id)
    with db.transaction(lock=f"account {day.account_id}"):
        for claim_id, found in taught.items():
            observe(claim_id=claim_id, source="examples", judged_by="examples", posts=posts, found=found)
        if models is None:
            return day
        model = models.name_for("analyzer")
        for claim_id, found in findings.verdicts.items():
            read = [post for post in posts if post.post_id in found]
            observe(claim_id=claim_id, source="model", judged_by=model, posts=read, found=found, afresh=True)
        db.execute(
            "UPDATE posts SET sentiment = mood, updated_at = now() FROM unnest(%s::text[], %s::text[]) new (id, mood) "
            "WHERE post_id = id AND sentiment IS DISTINCT FROM mood",
            [list(findings.sentiment), list(findings.sentiment.values())],
        )
    return replace(day, analysis=day.analysis.model_copy(update={"reading": findings.reading}))
