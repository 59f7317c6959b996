"""Takes posts and accounts out of the facts and their history, and derives the intervals again."""

from xbook.embedding.text import subject_text, text_hash
from xbook.memory import facts
from xbook.memory.analyses import Analysis
from xbook.posts import Post
from xbook.storage.database import Database
from xbook.upkeep.forgetting.removal import Removal
from xbook.upkeep.forgetting.scrubbing import Scrubber
from xbook.upkeep.forgetting.tables import tables_with

_FOUND_CLAIMS = """
SELECT claim_id, text, theme_id, claim_id IN (SELECT claim_id FROM post_stances WHERE stance <> 'none'
    UNION SELECT claim_id FROM standing_observations) AS is_held
FROM claims WHERE origin = 'model'
"""
_NEW_THREAD_ROOTS = """
UPDATE posts SET thread_id = nullif(heir.post_id, posts.post_id), updated_at = now()
FROM (SELECT DISTINCT ON (thread_id) thread_id, post_id FROM posts WHERE thread_id = ANY(%s)
    ORDER BY thread_id, posted_at, length(post_id), post_id) heir
WHERE posts.thread_id = heir.thread_id
"""


def remove_facts(db: Database, removal: Removal) -> dict[str, int]:
    """Returns how many of each thing went."""
    named = {"gone": removal.gone, "accounts": removal.account_ids}
    claim_ids = facts.claims_observed_in(db, removal.gone)
    theme_ids = db.column("SELECT DISTINCT theme_id FROM post_themes WHERE post_id = ANY(%s)", [removal.touched])
    _untrain(db, removal)
    observations = db.execute("DELETE FROM post_stances WHERE post_id = ANY(%(gone)s)", named)
    facts.derive_stances(db, claim_ids)
    db.execute(
        "DELETE FROM stances WHERE ARRAY[evidence_post_id, last_evidence_post_id] && %(gone)s::text[];"
        "DELETE FROM relations WHERE ARRAY[post_a, post_b] && %(gone)s::text[] "
        "OR ARRAY[account_a, account_b] && %(accounts)s::bigint[]",
        named,
    )
    _leave_themes(db, removal)
    posts = db.execute("DELETE FROM posts WHERE post_id = ANY(%(gone)s)", named)
    db.execute(_NEW_THREAD_ROOTS, [removal.gone])
    for post in removal.changed.values():
        _rewrite(db, post)
    # The index counts the terms of what it drops, so it must drop its own rows.
    for table in tables_with(db, "account_id"):
        if table != "accounts" and not table.startswith("search_"):
            db.execute(f"DELETE FROM {table} WHERE account_id = ANY(%(accounts)s)", named)
    return {
        "account": db.execute("DELETE FROM accounts WHERE account_id = ANY(%(accounts)s)", named),
        "post": posts,
        "other post": len(removal.changed),
        "stance": observations,
        "claim": _remove_claims(db, removal, claim_ids, theme_ids),
    }


def _untrain(db: Database, removal: Removal) -> None:
    """A corrected post taught its claim's classifier. The next plan teaches it again without."""
    taught = db.rows(
        "SELECT DISTINCT edition, claim_id, plan -> 'classifiers' ->> claim_id AS classifier_id "
        "FROM editions JOIN post_stances ON row_id = ANY(corrections) WHERE post_id = ANY(%s)",
        [removal.gone],
    )
    for row in taught:
        db.execute(
            "DELETE FROM classifiers WHERE classifier_id = %(classifier_id)s;"
            "UPDATE editions SET plan = plan #- ARRAY['classifiers', %(claim_id)s] WHERE edition = %(edition)s",
            row._asdict(),
        )


def _leave_themes(db: Database, removal: Removal) -> None:
    delete = "DELETE FROM post_themes WHERE post_id = ANY(%s) RETURNING account_id, theme_id, posted_at"
    if rows := db.rows(delete, [removal.gone]):
        facts.derive_account_themes(db, {(row.account_id, row.theme_id) for row in rows})
        db.execute_many(
            "DELETE FROM account_themes USING (VALUES %s) gone (account, theme, posted_at) "
            "WHERE (account_id, theme_id, valid_from) = (account, theme, posted_at) AND recorded_to IS NOT NULL",
            rows,
        )


def _rewrite(db: Database, post: Post) -> None:
    subject = subject_text(post)
    db.execute(
        "UPDATE posts SET text = CASE WHEN text IS NOT NULL THEN %(text)s END, "
        "subject_hash = CASE WHEN text IS NOT NULL THEN %(hash)s END, embedded = %(embedded)s, parent = %(parent)s, "
        "embedded_post_id = %(embedded)s::jsonb ->> 'post_id', parent_post_id = %(parent)s::jsonb ->> 'post_id', "
        "updated_at = now() WHERE post_id = %(id)s",
        {
            "id": post.post_id,
            "text": post.text,
            "hash": text_hash(subject) if subject else None,
            "embedded": post.embedded and post.embedded.model_dump_json(),
            "parent": post.parent and post.parent.model_dump_json(),
        },
    )


def _remove_claims(db: Database, removal: Removal, observed: list[str], theme_ids: list[int]) -> int:
    """A found claim goes if it repeats the removed words, or if only they stood behind it."""
    doomed = [
        claim.claim_id
        for claim in db.rows(_FOUND_CLAIMS)
        if removal.shows_in(claim.text)
        or (
            not claim.is_held
            and (claim.claim_id in observed or (claim.theme_id in theme_ids and removal.gave(claim.text)))
        )
    ]
    survivors = db.column(
        "SELECT merged_into FROM claims WHERE claim_id = ANY(%s) AND merged_into IS NOT NULL", [doomed]
    )
    freed = db.column(
        "UPDATE claims SET merged_into = NULL, updated_at = now() WHERE merged_into = ANY(%s) RETURNING claim_id",
        [doomed],
    )
    for table in ("relations", "stances", "post_stances"):
        db.execute(f"DELETE FROM {table} WHERE claim_id = ANY(%s)", [doomed])
    texts = db.column("DELETE FROM claims WHERE claim_id = ANY(%s) RETURNING text", [doomed])
    removal.stale_names.update(text.rstrip(". ") for text in texts)
    facts.derive_stances(db, {*survivors, *freed} - set(doomed))
    return len(texts)


def mend_analyses(db: Database, removal: Removal) -> None:
    scrubber = Scrubber(removal, read_it=True)
    for row in db.rows("SELECT * FROM analyses WHERE post_ids && %s::text[]", [removal.touched]):
        kept = [post_id for post_id in row.post_ids if post_id not in removal.tombstones.post_ids]
        analysis = Analysis.model_validate(row.analysis)
        kinds = dict(db.rows("SELECT kind, count(*) FROM posts WHERE post_id = ANY(%s) GROUP BY 1 ORDER BY 1", [kept]))
        analysis = scrubber.scrubbed(analysis).model_copy(update={"kinds": kinds})
        db.execute(
            "UPDATE analyses SET post_ids = %s, analysis = %s, updated_at = now() "
            "WHERE edition = %s AND handle_key = %s",
            [kept, analysis.model_dump_json(), row.edition, row.handle_key],
        )
