"""memory_tool's questions. Each is fixed SQL on the public schema, and a model only supplies its values."""

from datetime import datetime
from typing import Annotated, Any, Literal

from pydantic import Field

from xbook.book.wording import local
from xbook.errors import InputError
from xbook.posts import Handle
from xbook.tools.desk import Desk
from xbook.tools.face import Arguments, Limit, Phrase, needed
from xbook.tools.reply import PAST_THE_LIMIT, Reply

About = Literal["themes", "stances", "stance_history", "disagreements", "account_on_theme", "quotable_posts", "facts"]

# A column whose name ends in "post" holds a post's id.
_QUERIES: dict[About, str] = {
    "themes": """
        SELECT theme_id AS theme, name, count(*) AS posts, min(posted_at) AS first_seen, max(posted_at) AS last_seen
        FROM xbook.themes JOIN xbook.post_themes USING (theme_id)
        WHERE posted_at <= %(as_of)s AND (%(account_id)s IS NULL OR account_id = %(account_id)s)
            AND (%(theme)s IS NULL OR theme_id = %(theme)s)
        GROUP BY theme_id, name ORDER BY posts DESC, theme_id""",
    "stances": """
        SELECT '@' || handle AS account, stance, claim_text AS claim, claim_id, theme_id AS theme,
            evidence_post_id AS first_post, last_evidence_post_id AS latest_post
        FROM xbook.stances_as_of(%(as_of)s, %(handle)s, %(claim)s)
        WHERE %(theme)s IS NULL OR theme_id = %(theme)s ORDER BY last_evidence_at DESC, handle, claim_id""",
    "stance_history": """
        SELECT '@' || handle AS account, stance, text AS claim, claim_id, valid_from,
            CASE WHEN valid_to <= %(as_of)s THEN valid_to END AS valid_to, evidence_post_id AS first_post,
            CASE WHEN last_evidence_at <= %(as_of)s THEN last_evidence_post_id END AS latest_post
        FROM xbook.stances JOIN xbook.claims USING (claim_id)
        WHERE valid_from <= %(as_of)s AND (%(account_id)s IS NULL OR account_id = %(account_id)s)
            AND (%(claim)s IS NULL OR claim_id = %(claim)s) AND (%(theme)s IS NULL OR theme_id = %(theme)s)
        ORDER BY count(*) OVER (PARTITION BY account_id, claim_id) DESC, handle, claim_id, valid_from""",
    "disagreements": """
        SELECT claim_text AS claim, '@' || handle_a AS a, stance_a, post_a AS a_post,
            '@' || handle_b AS b, stance_b, post_b AS b_post
        FROM xbook.disagreement_network(%(theme)s, %(as_of)s)
        WHERE (%(handle)s IS NULL OR lower(%(handle)s) IN (lower(handle_a), lower(handle_b)))
            AND (%(claim)s IS NULL OR claim_id = %(claim)s)
        ORDER BY valid_from DESC, handle_a, handle_b, claim_id""",
    "account_on_theme": """
        SELECT post_id AS post, sentiment, stances
        FROM xbook.account_on_theme(%(handle)s, %(theme)s, %(days)s, %(as_of)s)
        WHERE post_id IS NOT NULL ORDER BY posted_at DESC, post_id""",
    "quotable_posts": """
        SELECT post_id AS post, engagement FROM xbook.quotable_posts(%(theme)s, 0, %(as_of)s, %(days)s)
        WHERE %(handle)s IS NULL OR lower(handle) = lower(%(handle)s)""",
    # Properties are left out: they name an edge's latest evidence, which may be later than as_of.
    "facts": """
        SELECT subject, predicate, object, valid_from FROM xbook.facts_as_of(%(as_of)s, coalesce(%(known_at)s, now()))
        WHERE lower(%(handle)s) IN (lower(subject), lower(object)) AND 'post' NOT IN (subject_type, object_type)
        ORDER BY valid_from DESC, fact_id""",
}
_NEEDS: dict[About, tuple[str, ...]] = {
    "disagreements": ("theme",),
    "account_on_theme": ("handle", "theme"),
    "quotable_posts": ("theme",),
    "facts": ("handle",),
}


class Question(Arguments):
    about: About | None = None
    handle: Handle | None = None
    theme: Annotated[int, Field(ge=1, lt=10**18)] | Phrase | None = Field(None, description="Its id, or its name.")
    claim: Phrase | None = Field(None, description="Its claim_id, or its exact text.")
    days: int = Field(30, ge=1, le=3660, description="How far back account_on_theme and quotable_posts look.")
    as_of: Phrase | None = Field(None, description="An ISO date or time. Default: the end of the newest edition.")
    known_at: Phrase | None = Field(None, description="For facts: as they were believed at this time.")
    limit: Limit = 20


def query_memory(desk: Desk, call: Question, *notes: str) -> Reply:
    db, about = desk.store.db, needed(call.about, "about")
    for name in _NEEDS.get(about, ()):
        needed(getattr(call, name), name)
    if call.known_at and about != "facts":
        raise InputError("known_at applies only to facts. Use as_of, or ask about facts.")
    asked = [desk.moment("as_of", call.as_of), desk.as_of]
    values = {
        "as_of": min(filter(None, asked), default=None)
        or db.value("SELECT max(window_end) FROM editions WHERE is_daily(edition)"),
        "known_at": desk.moment("known_at", call.known_at),
        "handle": call.handle,
        "account_id": desk.account_id(call.handle) if call.handle else None,
        "theme": _theme_id(desk, str(call.theme)) if call.theme else None,
        "claim": claim_id_named(desk, call.claim) if call.claim else None,
        "days": call.days,
        "limit": call.limit + 1,
    }
    rows = [row._asdict() for row in db.rows(f"{_QUERIES[about]} LIMIT %(limit)s", values)]
    more = [PAST_THE_LIMIT] if len(rows) > call.limit else []
    reply = Reply(desk, *notes, *more)
    posts = desk.posts([value for row in rows for name, value in row.items() if name.endswith("post") and value])
    for row in rows[: call.limit]:
        reply.add({name: posts.get(v) if name.endswith("post") else _shown(desk, v) for name, v in row.items()})
    return reply


def claim_id_named(desk: Desk, name: str) -> str:
    select = (
        "SELECT claim_id FROM xbook.claim_aliases WHERE alias_id = %s OR lower(rtrim(text, '.')) = lower(%s) ORDER BY 1"
    )
    if claim_id := desk.store.db.value(select, [name, name.strip().rstrip(".")]):
        return str(claim_id)
    raise InputError(f"No claim is called {name!r}. Query stances with no claim, and use a claim_id from there.")


def _theme_id(desk: Desk, name: str) -> int:
    select = (
        "SELECT coalesce((SELECT theme_id FROM xbook.theme_aliases WHERE alias_id::text = %s), xbook.theme_named(%s))"
    )
    if theme_id := desk.store.db.value(select, [name, None if name.isdigit() else name]):
        return int(theme_id)
    raise InputError(f"No theme is called {name!r}. Query themes with no theme, and use an id from there.")


def _shown(desk: Desk, value: Any) -> Any:
    return f"{local(value, desk.config.schedule.timezone):%Y-%m-%dT%H:%M}" if isinstance(value, datetime) else value
