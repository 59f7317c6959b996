"""Adds a day to memory: threads, themes and intervals, under the memory lock."""

from xbook.book.wording import series
from xbook.embedding.text import subject_text
from xbook.errors import XbookError
from xbook.memory import facts
from xbook.memory.linking import find_themes
from xbook.memory.themes import FoundTheme, known_themes, save_themes
from xbook.memory.threads import link_threads
from xbook.memory.vectors import stored_model
from xbook.stages.synthesize.day import Day, fingerprint
from xbook.stages.synthesize.titles import story_title

_PHRASES_DESCRIBED = 5


def remember(day: Day) -> None:
    db, plan, account_ids = day.db, day.plan, list(day.account_ids.values())
    posts = fingerprint([(post_id, subject_text(post)) for post_id, post in day.posts.items()])
    with db.transaction(lock=facts.MEMORY_LOCK):
        if (model := stored_model(db)) != day.model:
            raise XbookError(f"The vectors were rebuilt with {model} after this edition was planned. Clear plan.")
        changed: set[tuple[int, int]] = set()
        if db.value("SELECT themed_posts FROM editions WHERE edition = %s", [plan.edition]) != posts:
            changed = save_themes(db, plan.edition, _themes(day))
            db.execute("UPDATE editions SET themed_posts = %s WHERE edition = %s", [posts, plan.edition])
        link_threads(db, account_ids, plan.window)
        facts.derive_profiles(db, account_ids)
        facts.derive_followed(db, account_ids)
        facts.derive_account_themes(db, changed)


def derive_positions(day: Day) -> None:
    """Apart from the rest, so that a change of mind gets its second look before any query can see it."""
    # By time, since a post that a corrected source dropped is no longer among the day's.
    select = "SELECT post_id FROM posts WHERE posted_at >= %s AND posted_at < %s"
    post_ids = day.db.column(select, [day.plan.window.start, day.plan.window.end])
    facts.derive_stances(day.db, facts.claims_observed_in(day.db, post_ids))


def _themes(day: Day) -> list[FoundTheme]:
    post_ids = list(day.vectors)
    if not post_ids:
        return []
    themes = []
    for theme in find_themes(day.matrix(post_ids), known_themes(day.db)):
        members = [post_ids[index] for index in theme.members]
        posts = [day.posts[post_id] for post_id in members]
        names = day.namer.phrases(posts, day.relevance_to(members))
        about = series([name.text for name in names[:_PHRASES_DESCRIBED]])
        themes.append(
            FoundTheme(
                theme_id=theme.theme_id,
                name=story_title(names, posts),
                description=f"Posts about {about}." if about else "Posts with similar wording.",
                post_ids=members,
                total=day.matrix(members).sum(axis=0),
            )
        )
    return themes
