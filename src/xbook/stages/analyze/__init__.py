"""Reads one account's raw file, and stores its posts, vectors, sentiment, stances and analysis."""

from xbook.config.accounts import Account
from xbook.embedding.text import subject_text
from xbook.errors import TransientError, XbookError
from xbook.language.passages import QUOTABLE, best_passage
from xbook.language.sentiment import sentiment_of
from xbook.llm.models import Models
from xbook.memory.accounts import observe_account
from xbook.memory.analyses import AccountDay, recording_failure, save_account_day
from xbook.memory.claims import claims_to_judge, withdraw_stances
from xbook.memory.plans import Plan, draft_of, load_plan
from xbook.memory.posts import ReadPost, refuse_reused_ids, save_posts
from xbook.memory.tombstones import load_tombstones
from xbook.memory.vectors import begin_vectors_for, vectors_for
from xbook.posts import Post
from xbook.sources.raw import RawFile
from xbook.stages.analyze.extractive import Feed, analyze_feed
from xbook.stages.analyze.model import Analyzer, Findings
from xbook.stages.analyze.stances import judge_by_examples, record_stances
from xbook.storage.artifacts import raw_key
from xbook.storage.database import Database
from xbook.storage.store import Store


def analyze_account(store: Store, edition: str, handle: str) -> None:
    plan = load_plan(store.db, edition)
    account = plan.account(handle)
    if account is None:
        return  # A later run planned the edition without it.
    with recording_failure(store.db, edition, handle, "analyze"):
        raw = _raw_file(store, edition, account.handle)
        _analyze(store, plan, account, raw.without(load_tombstones(store.db)))


def begin_analysis(store: Store, edition: str, handle: str) -> None:
    """For a process that will also analyse the account: an idle core embeds its posts meanwhile."""
    plan = load_plan(store.db, edition)
    if account := plan.account(handle):
        subjects = map(subject_text, _raw_file(store, edition, account.handle).posts)
        begin_vectors_for(store.db, plan.config.embedding.model, list(filter(None, subjects)))


def _raw_file(store: Store, edition: str, handle: str) -> RawFile:
    key = raw_key(handle, edition)
    try:
        return RawFile.model_validate_json(store.artifacts.read(key) or b"")
    except ValueError:
        raise XbookError(
            f"{store.artifacts.location(key)} is missing or damaged. Clear this account's scrape task. "
            "Where workers share no disk, first set storage.location to a bucket."
        ) from None


def _analyze(store: Store, plan: Plan, account: Account, raw: RawFile) -> None:
    db, posts = store.db, list(raw.posts)
    feed, findings = _read(db, plan, posts), _ask_model(store, plan, account, raw)
    if findings:
        feed.sentiment.update(findings.sentiment)
    analysis = analyze_feed(feed, plan.config.schedule.timezone)
    analysis = analysis.model_copy(update={"reading": findings.reading if findings else None})
    taught = judge_by_examples(db, plan, posts)
    account_id = observe_account(db, raw.profile, plan.window.start) if raw.profile else None
    with db.transaction(lock=f"account {account_id}"):
        if raw.without(load_tombstones(db)) != raw:
            raise TransientError("Some of this account's posts were forgotten while they were analysed. Run it again.")
        if account_id:
            reads = (ReadPost(post, feed.sentiment.get(post.post_id), post.post_id in feed.passages) for post in posts)
            refuse_reused_ids(db, account_id, posts, plan.window)
            save_posts(db, account_id, reads, raw.source)
            if raw.status in ("ok", "quiet"):
                withdraw_stances(db, account_id, plan.window, kept=[post.post_id for post in posts])
            record_stances(db, account_id, posts, taught, findings)
        day = AccountDay(account_id, raw.status, [post.post_id for post in posts], analysis)
        save_account_day(db, plan.edition, raw.handle, day)


def _ask_model(store: Store, plan: Plan, account: Account, raw: RawFile) -> Findings | None:
    if not plan.config.model.name:
        return None
    models = Models(store, plan.config, plan.edition, draft=draft_of(store.db, plan.edition))
    return Analyzer(models, account, raw.posts, claims_to_judge(store.db, plan.config, raw.posts, raw.source)).analyze()


def _read(db: Database, plan: Plan, posts: list[Post]) -> Feed:
    subjects = {post.post_id: text for post in posts if (text := subject_text(post))}
    vectors = vectors_for(db, plan.config.embedding.model, list(subjects.values()))
    passages = (best_passage(post) for post in posts)
    return Feed(
        posts=posts,
        vectors=dict(zip(subjects, vectors, strict=True)),
        sentiment={post.post_id: sentiment_of(post.text) for post in posts if post.text},
        passages={passage.post_id: passage for passage in passages if passage and passage.quality >= QUOTABLE},
    )
