"""The researcher: a brief for each chapter, from memory and search. It writes nothing, and calls no model."""

import logging
from datetime import timedelta
from pathlib import Path

from xbook.book.snapshot import Brief, ChapterPlan, Debate, Snapshot, Voice
from xbook.config.model import ModelSettings
from xbook.embedding.text import subject_text
from xbook.errors import InputError, XbookError
from xbook.language.sentences import word_count
from xbook.memory.posts import load_posts
from xbook.memory.recall import WEEK
from xbook.memory.search import Filters, search
from xbook.memory.vectors import vectors_for
from xbook.posts import Post
from xbook.stages.synthesize.day import Day
from xbook.storage.store import Store

# The writer gets about this many words of posts for each word that it is to write.
_EVIDENCE_A_WORD = 2.2
_MOST_REPOSTS = 3
_MOST_EARLIER = 3
_POSITIONS_A_SIDE = 4
_SAID_BEFORE_COSINE = 0.8
_THIN_WORDS = 110
_STYLE_GUIDE_CHARACTERS = 20_000

log = logging.getLogger(__name__)


def voice_of(settings: ModelSettings) -> Voice:
    guide = None
    if settings.style_guide:
        try:
            guide = Path(settings.style_guide).read_text(encoding="utf-8-sig").strip()
        except (OSError, UnicodeDecodeError) as error:
            raise InputError(f"Cannot read model.style_guide: {error}. Name a UTF-8 text file.") from None
        if len(guide) > _STYLE_GUIDE_CHARACTERS:
            raise InputError(f"model.style_guide is over {_STYLE_GUIDE_CHARACTERS:,} characters. Shorten it.")
    return Voice(audience=settings.audience, tone=settings.tone, language=settings.language, style_guide=guide)


def research(store: Store, day: Day, snapshot: Snapshot, plan: ChapterPlan) -> Brief:
    debates = snapshot.debates_of(plan)
    stating = on_claims(debates)
    evidence = _evidence(day, snapshot, plan, [post_id for post_id in stating if post_id in day.posts])
    earlier = load_posts(day.db, [post_id for post_id in stating if post_id not in day.posts])
    earlier |= _earlier_posts(store, day, plan)
    own = [day.posts[post_id] for post_id in evidence if day.posts[post_id].text]
    return Brief(
        plain_title=plan.title,
        evidence=tuple(reversed(evidence)),
        earlier=tuple(earlier),
        earlier_titles=tuple(_earlier_titles(day, plan)),
        freshness=_freshness(day, own, list(earlier.values())),
        is_thin=sum(word_count(post.text) for post in own) < _THIN_WORDS,
        must_not=tuple(must_not(snapshot, debates, own)),
    )


def on_claims(debates: list[Debate]) -> list[str]:
    post_ids = []
    for debate in debates:
        post_ids += [side.post_id for turn in debate.reversals for side in (turn.before, turn.after)]
        for stance in ("for", "against"):
            post_ids += [held.post_id for held in debate.positions if held.stance == stance][:_POSITIONS_A_SIDE]
    return post_ids


def _evidence(day: Day, snapshot: Snapshot, plan: ChapterPlan, stating: list[str]) -> list[str]:
    """Most important first: the outline's choices and the positions, then the story's other posts as words allow."""
    chosen = [*([plan.lead.post_id] if plan.lead else []), *(excerpt.passage.post_id for excerpt in plan.excerpts)]
    evidence = dict.fromkeys([*chosen, *stating])
    direction = day.direction(plan.post_ids)
    rest = sorted(plan.post_ids, key=lambda post_id: -float(day.vectors[post_id] @ direction))
    words = sum(word_count(day.posts[post_id].text) for post_id in evidence)
    for post in (day.posts[post_id] for post_id in rest if post_id not in evidence):
        if post.text and words < _EVIDENCE_A_WORD * plan.word_target:
            evidence[post.post_id] = None
            words += word_count(f"{post.text} {post.context[:200]}")
    # What the accounts passed on often tells what happened, which their own posts take for granted.
    reposts = {day.posts[post_id].context: post_id for post_id in rest if _passes_on(day, day.posts[post_id])}
    return [*evidence, *list(reposts.values())[:_MOST_REPOSTS]]


def _passes_on(day: Day, post: Post) -> bool:
    return post.kind == "repost" and post.embedded is not None and post.embedded.post_id not in day.posts


def _earlier_posts(store: Store, day: Day, plan: ChapterPlan) -> dict[str, Post]:
    filters = Filters(theme_id=plan.theme_id, until=day.plan.window.start)
    try:
        hits = search(store, day.plan.config, plan.title, filters, limit=5 * _MOST_EARLIER)
    except XbookError as error:
        log.warning("Chapter %d is briefed without earlier posts: %s", plan.number, error)
        return {}
    posts = load_posts(day.db, [hit.post_id for hit in hits])
    found = (posts[hit.post_id] for hit in hits if hit.post_id in posts)
    own = [post for post in found if word_count(post.text) >= 12 and post.handle in day.accounts]
    return {post.post_id: post for post in own[:_MOST_EARLIER]}


def _earlier_titles(day: Day, plan: ChapterPlan) -> list[str]:
    return day.db.column(
        "SELECT title FROM xbook.chapters WHERE theme_id = %s AND edition >= %s AND edition < %s "
        "AND is_daily(edition) ORDER BY edition, chapter",
        [plan.theme_id, str(day.present.day - timedelta(days=WEEK)), day.plan.edition],
    )


def _freshness(day: Day, own: list[Post], earlier: list[Post]) -> float:
    today = [post.post_id for post in own if post.post_id in day.vectors]
    texts = [text for post in earlier if (text := subject_text(post))]
    if not today or not texts:
        return 1.0
    nearest = (day.matrix(today) @ vectors_for(day.db, day.model, texts).T).max(axis=1)
    return round(float((nearest < _SAID_BEFORE_COSINE).mean()), 2)


def must_not(snapshot: Snapshot, debates: list[Debate], own: list[Post]) -> list[str]:
    rules = []
    if not any(debate.reversals for debate in debates):
        rules.append("say that anyone changed position")
    if len({post.handle for post in own}) < 2:
        rules.append("present this as a discussion: it has one voice")
    if any(entry.status not in ("ok", "quiet") for entry in snapshot.coverage):
        rules.append("say that anyone kept silent: some accounts were not read")
    return rules
