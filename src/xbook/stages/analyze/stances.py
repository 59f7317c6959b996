"""An account's stances on the configured claims, as the examples and the model judge them."""

from collections.abc import Mapping
from functools import partial

from xbook.memory.claims import Verdict, observe_stances
from xbook.memory.plans import Plan
from xbook.memory.stance.classifier import Classifier
from xbook.memory.vectors import vectors_for
from xbook.posts import Post
from xbook.stages.analyze.model import Findings
from xbook.storage.database import Database


def judge_by_examples(db: Database, plan: Plan, posts: list[Post]) -> dict[str, dict[str, Verdict]]:
    """By claim id, then post id. Only an account's own words can carry its stance."""
    own = [post for post in posts if post.text]
    embed = partial(vectors_for, db, plan.config.embedding.model)

    def judged_by(classifier_id: str) -> dict[str, Verdict]:
        weights = db.value("SELECT weights FROM classifiers WHERE classifier_id = %s", [classifier_id])
        found = Classifier.from_bytes(bytes(weights)).judge([post.text for post in own], embed)
        return {post.post_id: (seen.stance, seen.confidence) for post, seen in zip(own, found, strict=True) if seen}

    return {claim_id: judged_by(classifier_id) if own else {} for claim_id, classifier_id in plan.classifiers.items()}


def record_stances(
    db: Database,
    account_id: int,
    posts: list[Post],
    taught: Mapping[str, Mapping[str, Verdict]],
    findings: Findings | None,
    *,
    afresh: bool = False,
) -> None:
    """A post that the model did not read keeps what a model said of it before. `afresh` replaces second looks too."""
    observe = partial(observe_stances, db, account_id=account_id)
    for claim_id, found in taught.items():
        observe(claim_id=claim_id, source="examples", judged_by="examples", posts=posts, found=found)
    if findings:
        for claim_id, found in findings.verdicts.items():
            read = [post for post in posts if post.post_id in found]
            observe(claim_id=claim_id, source="model", judged_by=findings.model, posts=read, found=found, afresh=afresh)
