-- Schema xbook: what we now believe, and in the *_history views what we once did.
-- A name without a schema is a private table, in xbook_store.
CREATE SCHEMA IF NOT EXISTS xbook;
COMMENT ON SCHEMA xbook IS 'What xbook knows, as views and functions. Intervals are [from, to); NULL is "still holds".';

-- Comments on a view and its columns. A column that means the same everywhere needs no entry in `columns`,
-- and a *_history view takes those of the view that it extends.
CREATE PROCEDURE document(view text, about text, key text, columns jsonb DEFAULT '{}') LANGUAGE plpgsql AS $$
DECLARE
    common constant jsonb := '{
        "account_id": "The account''s permanent id.",
        "handle": "The account''s current handle, with no leading @.",
        "post_id": "The post''s id on its network.",
        "posted_at": "When the post was made.",
        "theme_id": "The theme; after a merge, the survivor.",
        "claim_id": "The claim; after a merge, the survivor.",
        "recorded_theme_id": "The theme as it was recorded, which may since have been merged.",
        "recorded_claim_id": "The claim as it was recorded, which may since have been merged.",
        "edition": "The edition: its date, as text.",
        "window_start": "The first moment that the edition covers.",
        "window_end": "The first moment after those that the edition covers.",
        "valid_from": "When this began to hold.",
        "valid_to": "When this ceased to hold; NULL if it still does.",
        "version_id": "The id of this version of the row.",
        "recorded_from": "When we began to believe this.",
        "recorded_to": "When a correction superseded this; NULL if we still believe it.",
        "updated_at": "When this row last changed."
    }';
    extended constant regclass := to_regclass('xbook.' || regexp_replace(view, '_history$', ''));
    name text;
BEGIN
    EXECUTE format('COMMENT ON VIEW xbook.%I IS %L', view, format('%s Key: %s.', about, key));
    FOR name IN SELECT attname FROM pg_attribute WHERE attrelid = ('xbook.' || view)::regclass LOOP
        EXECUTE format('COMMENT ON COLUMN xbook.%I.%I IS %L', view, name, coalesce(
            columns ->> name,
            (SELECT col_description(extended, attnum) FROM pg_attribute WHERE attrelid = extended AND attname = name),
            common ->> name
        ));
    END LOOP;
END $$;

CREATE VIEW xbook.accounts AS
SELECT account_id, handle, display_name, bio, follower_count, following_count, valid_from, valid_to, network,
    network_id, greatest(recorded_from, updated_at) AS updated_at
FROM profiles JOIN accounts USING (account_id) WHERE recorded_to IS NULL;
CALL document('accounts', 'Each version of an account''s profile.', 'account_id, valid_from', '{
    "display_name": "The name on the profile.",
    "bio": "The description on the profile.",
    "follower_count": "Its followers; NULL where no source gave them.",
    "following_count": "The accounts that it follows; NULL where no source gave them.",
    "network": "The network that the account is on, such as x.",
    "network_id": "That network''s id for the account, where the source gave one."
}');

CREATE VIEW xbook.accounts_history AS
SELECT account_id, handle, display_name, bio, follower_count, following_count, valid_from, valid_to, network,
    network_id, row_id AS version_id, recorded_from, recorded_to,
    greatest(recorded_from, recorded_to, updated_at) AS updated_at
FROM profiles JOIN accounts USING (account_id);
CALL document('accounts_history', 'Every profile version that we ever believed.', 'version_id');

CREATE VIEW xbook.followed AS
SELECT handle, valid_from, valid_to, account_id, greatest(recorded_from, updated_at) AS updated_at
FROM followed JOIN accounts USING (account_id) WHERE recorded_to IS NULL;
CALL document('followed', 'When all of an account''s posts were read. At other times its silence means nothing.',
    'account_id, valid_from', '{"valid_to": "The end of the last window read in this unbroken run."}');

CREATE VIEW xbook.followed_history AS
SELECT handle, valid_from, valid_to, account_id, row_id AS version_id, recorded_from, recorded_to,
    greatest(recorded_from, recorded_to, updated_at) AS updated_at
FROM followed JOIN accounts USING (account_id);
CALL document('followed_history', 'Every span of following that we ever believed.', 'version_id');

CREATE VIEW xbook.posts AS
SELECT post_id, handle, posted_at, kind, text, coalesce(thread_id, post_id) AS thread_id, engagement, sentiment, url,
    likes, reposts, replies, quotable, account_id, recorded_at,
    greatest(posts.updated_at, accounts.updated_at) AS updated_at
FROM posts JOIN accounts USING (account_id);
CALL document('posts', 'Every post that was read.', 'post_id', '{
    "kind": "post, reply, quote or repost.",
    "text": "The account''s own words: empty for a repost, and NULL once retention has removed them.",
    "thread_id": "The first post of its thread; its own id where it continues none.",
    "engagement": "Likes, reposts and replies together, as last read; NULL where the source has no counts.",
    "sentiment": "negative, neutral or positive; NULL for a post with no words of its own.",
    "url": "Its address on the web, if known.",
    "likes": "Its likes, as last read.",
    "reposts": "Its reposts, as last read.",
    "replies": "The replies to it, as last read.",
    "quotable": "Whether it has a passage that stands alone.",
    "recorded_at": "When it was first stored."
}');

CREATE VIEW xbook.responses AS
SELECT post_id, parent_post_id AS target_post_id, 'reply' AS kind, parent ->> 'handle' AS target_handle,
    posted_at, recorded_at, updated_at
FROM posts WHERE parent_post_id IS NOT NULL
UNION ALL
SELECT post_id, embedded_post_id, CASE kind WHEN 'repost' THEN 'repost' ELSE 'quote' END, embedded ->> 'handle',
    posted_at, recorded_at, updated_at
FROM posts WHERE embedded_post_id IS NOT NULL;
CALL document('responses', 'Which post answers, quotes or reposts which, where the source names the target.',
    'post_id, kind', '{
    "target_post_id": "The post responded to. It is in posts only if its author is followed.",
    "kind": "reply, quote or repost.",
    "target_handle": "The target''s author, as the source named it.",
    "recorded_at": "When the responding post was first stored."
}');

CREATE VIEW xbook.themes AS
SELECT theme_id, name, description, first_seen, last_seen, size AS posts, updated_at
FROM themes WHERE merged_into IS NULL;
CALL document('themes', 'Stories that keep their identity from day to day.', 'theme_id', '{
    "name": "The name that it had on its busiest day.",
    "description": "What its posts were about on that day.",
    "first_seen": "The time of its first post.",
    "last_seen": "The time of its latest post.",
    "posts": "How many posts it holds; 0 if a corrected edition emptied it."
}');

CREATE VIEW xbook.theme_aliases AS
SELECT theme_id AS alias_id, coalesce(merged_into, theme_id) AS theme_id, merged_into IS NOT NULL AS is_merged,
    name, updated_at
FROM themes;
CALL document('theme_aliases', 'Every theme id ever given out, and the theme that it now means.', 'alias_id', '{
    "alias_id": "A theme id, current or merged.",
    "is_merged": "Whether it was merged into another theme.",
    "name": "The last name under this id."
}');

-- Merging supersedes a duplicate's current rows, so only the history views have ids to resolve.
CREATE VIEW xbook.post_themes AS
SELECT post_id, theme_id, edition, account_id, posted_at, recorded_from AS updated_at
FROM post_themes WHERE recorded_to IS NULL;
CALL document('post_themes', 'Each post''s theme. A post in no theme has no row.', 'post_id');

CREATE VIEW xbook.post_themes_history AS
SELECT post_id, coalesce(merged_into, theme_id) AS theme_id, edition, account_id, posted_at,
    theme_id AS recorded_theme_id, row_id AS version_id, recorded_from, recorded_to,
    greatest(recorded_from, recorded_to, CASE WHEN merged_into IS NOT NULL THEN updated_at END) AS updated_at
FROM post_themes JOIN themes USING (theme_id);
CALL document('post_themes_history', 'Every theme that we ever believed a post to be in.', 'version_id');

CREATE VIEW xbook.account_themes AS
SELECT handle, theme_id, valid_from, valid_to, account_id, greatest(recorded_from, updated_at) AS updated_at
FROM account_themes JOIN accounts USING (account_id) WHERE recorded_to IS NULL;
CALL document('account_themes', 'When an account was active in a theme: from a post until a week passes with none.',
    'account_id, theme_id, valid_from');

CREATE VIEW xbook.account_themes_history AS
SELECT handle, coalesce(merged_into, theme_id) AS theme_id, valid_from, valid_to, account_id,
    theme_id AS recorded_theme_id, row_id AS version_id, recorded_from, recorded_to,
    greatest(
        recorded_from, recorded_to, accounts.updated_at, CASE WHEN merged_into IS NOT NULL THEN themes.updated_at END
    ) AS updated_at
FROM account_themes JOIN accounts USING (account_id) JOIN themes USING (theme_id);
CALL document('account_themes_history', 'Every spell in a theme that we ever believed.', 'version_id');

CREATE VIEW xbook.claims AS
SELECT claim_id, theme_id, text, origin, updated_at FROM claims WHERE merged_into IS NULL;
CALL document('claims', 'Statements that an account can be for or against.', 'claim_id', '{
    "theme_id": "The theme that holds most of the posts on it; NULL while none is in a theme.",
    "text": "The statement.",
    "origin": "config, or model for one that a model found."
}');

CREATE VIEW xbook.claim_aliases AS
SELECT claim_id AS alias_id, coalesce(merged_into, claim_id) AS claim_id, merged_into IS NOT NULL AS is_merged,
    text, updated_at
FROM claims;
CALL document('claim_aliases', 'Every claim id ever given out, and the claim that it now means.', 'alias_id', '{
    "alias_id": "A claim id, current or merged.",
    "is_merged": "Whether it was merged into another claim.",
    "text": "The wording under this id."
}');

-- An observation stands for as long as it is believed and none that outranks it is.
CREATE VIEW xbook.post_stances_history AS
SELECT post_id, claim_id, stance, judged_by, source, confidence, account_id, posted_at, recorded_claim_id,
    lower(stood) AS recorded_from, upper(stood) AS recorded_to,
    greatest(lower(stood), upper(stood), merged_at) AS updated_at
FROM ranked_observations observed,
    unnest(multirange(tstzrange(recorded_from, recorded_to)) - (
        SELECT coalesce(range_agg(tstzrange(other.recorded_from, other.recorded_to)), '{}')
        FROM ranked_observations other
        WHERE (other.post_id, other.claim_id) = (observed.post_id, observed.claim_id) AND other.rank > observed.rank
    )) stood
WHERE stance <> 'none';

CREATE VIEW xbook.post_stances AS
SELECT post_id, claim_id, stance, judged_by, source, confidence, account_id, posted_at, updated_at
FROM xbook.post_stances_history WHERE recorded_to IS NULL;
CALL document('post_stances', 'The side that a post takes: by a reviewer, else a model, else the examples.',
    'post_id, claim_id', '{
    "stance": "for or against.",
    "judged_by": "Who said so: examples, or the name of a model or a reviewer.",
    "source": "examples, model or reviewer.",
    "confidence": "The chance that the stance is right, from 0 to 1."
}');
CALL document('post_stances_history', 'Every judgement of a post that ever stood.', 'post_id, claim_id, recorded_from');

CREATE VIEW xbook.stances AS
SELECT handle, claim_id, stance, valid_from, valid_to, evidence_post_id, last_evidence_at, last_evidence_post_id,
    account_id, greatest(recorded_from, updated_at) AS updated_at
FROM stances JOIN accounts USING (account_id) WHERE recorded_to IS NULL;
CALL document('stances', 'The side that an account held on a claim, and when.', 'account_id, claim_id, valid_from', '{
    "stance": "for or against.",
    "evidence_post_id": "The first post of this view.",
    "last_evidence_at": "When the account last stated this view.",
    "last_evidence_post_id": "The post in which it did."
}');

CREATE VIEW xbook.stances_history AS
SELECT handle, coalesce(merged_into, claim_id) AS claim_id, stance, valid_from, valid_to, evidence_post_id,
    last_evidence_at, last_evidence_post_id, account_id, claim_id AS recorded_claim_id, row_id AS version_id,
    recorded_from, recorded_to,
    greatest(recorded_from, recorded_to, accounts.updated_at, claims.updated_at) AS updated_at
FROM stances JOIN accounts USING (account_id) JOIN claims USING (claim_id);
CALL document('stances_history', 'Every stance that we ever believed.', 'version_id');

-- The table orders a pair by account id, which depends on who was read first. Handles do not.
CREATE VIEW xbook.relations_history AS
SELECT
    CASE WHEN swapped THEN b.handle ELSE a.handle END AS handle_a,
    CASE WHEN swapped THEN a.handle ELSE b.handle END AS handle_b,
    relation, survivor.claim_id, survivor.theme_id, valid_from, valid_to,
    CASE WHEN swapped THEN post_b ELSE post_a END AS post_a,
    CASE WHEN swapped THEN post_a ELSE post_b END AS post_b,
    CASE WHEN swapped THEN account_b ELSE account_a END AS account_id_a,
    CASE WHEN swapped THEN account_a ELSE account_b END AS account_id_b,
    relations.claim_id AS recorded_claim_id, row_id AS version_id, recorded_from, recorded_to,
    greatest(recorded_from, recorded_to, a.updated_at, b.updated_at, claims.updated_at, survivor.updated_at)
        AS updated_at
FROM relations
JOIN accounts a ON a.account_id = account_a
JOIN accounts b ON b.account_id = account_b
JOIN claims ON claims.claim_id = relations.claim_id
JOIN claims survivor ON survivor.claim_id = coalesce(claims.merged_into, claims.claim_id),
LATERAL (SELECT lower(a.handle) COLLATE "C" > lower(b.handle) AS swapped) pair;

CREATE VIEW xbook.relations AS
SELECT handle_a, handle_b, relation, claim_id, theme_id, valid_from, valid_to, post_a, post_b, account_id_a,
    account_id_b, updated_at
FROM xbook.relations_history WHERE recorded_to IS NULL;
CALL document('relations', 'Two accounts agree or disagree on a claim while their stances overlap. One row a pair.',
    'account_id_a, account_id_b, claim_id, valid_from', '{
    "handle_a": "The handle that sorts first in lower case.",
    "handle_b": "The other handle.",
    "relation": "agrees_with or disagrees_with.",
    "theme_id": "The claim''s theme, if it has one.",
    "post_a": "The first post of the view that handle_a held.",
    "post_b": "The first post of the view that handle_b held.",
    "account_id_a": "The permanent id of handle_a.",
    "account_id_b": "The permanent id of handle_b."
}');
CALL document('relations_history', 'Every agreement and disagreement that we ever believed.', 'version_id');

CREATE VIEW xbook.editions AS
SELECT edition, window_start, window_end, expired, updated_at FROM editions;
CALL document('editions', 'Every edition that was planned, published or not.', 'edition', '{
    "expired": "Whether retention has removed its raw files and uncited text."
}');

CREATE VIEW xbook.runs AS
SELECT edition, run_id, scheduled, started_at, started_at AS updated_at FROM runs;
CALL document('runs', 'Every run that planned an edition, those of xbook run included.', 'edition, run_id', '{
    "run_id": "Airflow''s id for the run.",
    "scheduled": "Whether the scheduler started it.",
    "started_at": "When it stored its plan."
}');

CREATE VIEW xbook.coverage AS
SELECT editions.edition, coalesce(accounts.handle, planned.handle) AS handle,
    coalesce(
        analyses.status, CASE WHEN failure.stage IS NULL AND themed_posts IS NULL THEN 'pending' ELSE 'failed' END
    ) AS status,
    coalesce(cardinality(post_ids), 0) AS posts, failure.stage AS failed_stage, failure.message AS error,
    planned.handle AS planned_handle, accounts.account_id,
    greatest(editions.updated_at, analyses.updated_at, failure.updated_at, accounts.updated_at) AS updated_at
FROM editions
CROSS JOIN jsonb_to_recordset(plan -> 'accounts') planned (handle text)
LEFT JOIN analyses ON (analyses.edition, handle_key) = (editions.edition, lower(planned.handle))
LEFT JOIN accounts USING (account_id)
LEFT JOIN LATERAL (
    -- A failed scrape explains the failed analysis that follows it.
    SELECT * FROM account_failures
    WHERE (account_failures.edition, account_failures.handle_key) = (editions.edition, lower(planned.handle))
    ORDER BY stage = 'scrape' DESC LIMIT 1
) failure ON true;
CALL document('coverage', 'What became of each account in each edition.', 'edition, planned_handle', '{
    "status": "ok, quiet, partial, rate_limited, private, not_found or failed; pending until it has been read.",
    "posts": "How many of its posts the edition holds.",
    "failed_stage": "The task whose last try failed, if any. An earlier good reading still counts.",
    "error": "What that task reported.",
    "planned_handle": "The handle under which the edition asked for the account.",
    "account_id": "The account''s permanent id; NULL where it was not read."
}');

CREATE VIEW xbook.account_analyses AS
SELECT edition, handle, status, cardinality(post_ids) AS posts, analysis, handle_key AS planned_handle, account_id,
    greatest(analyses.updated_at, accounts.updated_at) AS updated_at
FROM analyses JOIN accounts USING (account_id);
CALL document('account_analyses', 'What an account did in an edition.', 'edition, planned_handle', '{
    "status": "How fully it was read, as in coverage.",
    "posts": "How many of its posts the edition holds.",
    "analysis": "Its kinds of post, topics, hours, insights, quotes, threads and debates, pointing at posts by id.",
    "planned_handle": "The handle under which the edition asked for the account, in lower case."
}');

-- The rule of xbook.memory.drafts.standing. Only the few drafts without a verdict or a revision are parsed.
CREATE VIEW xbook.review_queue AS
WITH undecided AS MATERIALIZED (
    SELECT edition, content_hash, book::jsonb AS body, updated_at FROM drafts
    WHERE (edition, content_hash) NOT IN (SELECT edition, content_hash FROM verdicts)
        AND (edition, content_hash) NOT IN (SELECT edition, content_hash FROM revisions WHERE is_current)
)
SELECT edition, body ->> 'title' AS title, content_hash,
    (body #>> '{evaluation,overall}')::double precision AS overall_score, reasons, updated_at
FROM undecided, coalesce(
    nullif(ARRAY(SELECT jsonb_array_elements_text(body #> '{evaluation,review_reasons}')), '{}'),
    (
        SELECT ARRAY[format('%s %s an earlier draft of this edition.', reviewer, verdict)] FROM verdicts
        WHERE verdicts.edition = undecided.edition AND NOT EXISTS (
            SELECT FROM revisions WHERE revisions.edition = verdicts.edition AND published_at > decided_at
        )
        ORDER BY verdict_id DESC LIMIT 1
    )
) reasons
WHERE reasons IS NOT NULL;
CALL document('review_queue', 'The drafts that wait for a person.', 'edition', '{
    "title": "The draft''s title.",
    "content_hash": "The hash that a verdict on it binds to.",
    "overall_score": "Its evaluation, from 0 to 1.",
    "reasons": "Why it is held."
}');

CREATE VIEW xbook.verdicts AS
SELECT verdict_id, edition, content_hash, verdict, reviewer, reason, decided_at, decided_at AS updated_at FROM verdicts;
CALL document('verdicts', 'Every decision of a reviewer. The latest on a draft counts.', 'verdict_id', '{
    "verdict_id": "Higher for a later verdict.",
    "content_hash": "The hash of the draft that it was made on.",
    "verdict": "approved or rejected.",
    "reviewer": "Who decided.",
    "reason": "Why, if they said.",
    "decided_at": "When they decided."
}');

CREATE VIEW xbook.revisions AS
SELECT edition, revision, is_current, title, engine, word_count, overall_score, content_hash,
    ARRAY(SELECT jsonb_array_elements_text(book::jsonb #> '{revision,changes}')) AS changes,
    known_at, published_at, replaced_at, coalesce(replaced_at, published_at) AS updated_at
FROM revisions;
CALL document('revisions', 'Every published revision of every edition.', 'edition, revision', '{
    "revision": "Counts from 1 within the edition.",
    "is_current": "Whether it is the one that readers get.",
    "title": "The book''s title.",
    "engine": "The engine that made it.",
    "word_count": "Its length in words.",
    "overall_score": "Its evaluation, from 0 to 1.",
    "content_hash": "The hash of its content, as in verdicts.",
    "changes": "How it differs from the revision before.",
    "known_at": "When it read the memory: the known time at which to ask what it believed.",
    "published_at": "When it was published.",
    "replaced_at": "When the next revision was; NULL for the current one."
}');

CREATE VIEW xbook.books AS
SELECT edition, title, word_count, revision, engine, overall_score, window_start, window_end, known_at, published_at,
    length(edition) > 10 AS is_anthology, published_at AS updated_at
FROM revisions JOIN editions USING (edition) WHERE is_current;
CALL document('books', 'Each published edition, in its current revision.', 'edition', '{
    "title": "The book''s title.",
    "word_count": "Its length in words.",
    "revision": "The number of the current revision.",
    "is_anthology": "Whether it follows stories through a range of daily editions.",
    "engine": "The engine that made it.",
    "overall_score": "Its evaluation, from 0 to 1.",
    "known_at": "When it read the memory: the known time at which to ask what it believed.",
    "published_at": "When this revision was published."
}');

CREATE VIEW xbook.chapters AS
SELECT edition, chapter, chapters.title, chapters.word_count, coalesce(merged_into, theme_id) AS theme_id,
    greatest(published_at, CASE WHEN merged_into IS NOT NULL THEN themes.updated_at END) AS updated_at
FROM chapters JOIN revisions USING (edition, revision) LEFT JOIN themes USING (theme_id) WHERE is_current;
CALL document('chapters', 'The chapters of each book.', 'edition, chapter', '{
    "chapter": "Its number, from 1.",
    "title": "The chapter''s title.",
    "word_count": "Its length in words."
}');

CREATE VIEW xbook.chapter_sources AS
SELECT edition, chapter, post_id, published_at AS updated_at
FROM chapters JOIN revisions USING (edition, revision), unnest(chapters.post_ids) post_id WHERE is_current;
CALL document('chapter_sources', 'The posts that each chapter cites.', 'edition, chapter, post_id', '{
    "chapter": "The chapter''s number, from 1."
}');

-- Every branch has the same column types, so that Postgres passes a filter down to each one's indexes.
CREATE VIEW xbook.facts_history AS
SELECT handle AS subject, 'posted' AS predicate, post_id AS object, jsonb_build_object('kind', kind) AS properties,
    posted_at AS valid_from, NULL::timestamptz AS valid_to, 'account' AS subject_type, 'post' AS object_type,
    concat_ws(' ', 'posted', post_id) AS fact_id,
    recorded_at AS recorded_from, NULL::timestamptz AS recorded_to, updated_at
FROM xbook.posts
UNION ALL
SELECT post_id, 'responds_to', target_post_id, jsonb_build_object('kind', kind),
    posted_at, NULL, 'post', 'post', concat_ws(' ', 'response', post_id, kind),
    recorded_at, NULL, updated_at
FROM xbook.responses
UNION ALL
SELECT post_id, 'discusses', theme_id::text, jsonb_build_object('sentiment', sentiment),
    edge.posted_at, NULL, 'post', 'theme', concat_ws(' ', 'post_theme', post_id),
    recorded_from, recorded_to, greatest(edge.updated_at, posts.updated_at)
FROM xbook.post_themes_history edge JOIN posts USING (post_id)
UNION ALL
SELECT post_id, 'discusses', claim_id,
    jsonb_build_object('sentiment', sentiment, 'stance', stance, 'judged_by', judged_by, 'confidence', confidence),
    edge.posted_at, NULL, 'post', 'claim', concat_ws(' ', 'post_stance', post_id, claim_id),
    recorded_from, recorded_to, greatest(edge.updated_at, posts.updated_at)
FROM xbook.post_stances_history edge JOIN posts USING (post_id)
UNION ALL
SELECT handle, 'active_in', theme_id::text, '{}',
    valid_from, valid_to, 'account', 'theme',
    concat_ws(' ', 'account_theme', account_id, recorded_theme_id, extract(epoch FROM valid_from)),
    recorded_from, recorded_to, updated_at
FROM xbook.account_themes_history
UNION ALL
SELECT handle, 'holds_stance', claim_id, jsonb_build_object('stance', stance, 'evidence_post_id', evidence_post_id),
    valid_from, valid_to, 'account', 'claim', concat_ws(' ', 'stance', evidence_post_id, recorded_claim_id),
    recorded_from, recorded_to, updated_at
FROM xbook.stances_history
UNION ALL
SELECT handle_a, relation, handle_b, jsonb_build_object('claim_id', claim_id, 'post_a', post_a, 'post_b', post_b),
    valid_from, valid_to, 'account', 'account', concat_ws(' ', 'relation', post_a, post_b, recorded_claim_id),
    recorded_from, recorded_to, updated_at
FROM xbook.relations_history
UNION ALL
SELECT edition, 'contains', edition || '/' || chapter,
    jsonb_build_object('title', chapters.title, 'theme_id', coalesce(merged_into, theme_id)),
    window_end, NULL, 'book', 'chapter', concat_ws(' ', 'chapter', edition, chapter),
    published_at, replaced_at,
    greatest(published_at, replaced_at, CASE WHEN merged_into IS NOT NULL THEN themes.updated_at END)
FROM chapters JOIN revisions USING (edition, revision) JOIN editions USING (edition) LEFT JOIN themes USING (theme_id)
UNION ALL
SELECT edition || '/' || chapter, 'sources', post_id, '{}',
    window_end, NULL, 'chapter', 'post', concat_ws(' ', 'source', edition, chapter, post_id),
    published_at, replaced_at, greatest(published_at, replaced_at)
FROM chapters JOIN revisions USING (edition, revision) JOIN editions USING (edition), unnest(chapters.post_ids) post_id;

CREATE VIEW xbook.facts AS
SELECT subject, predicate, object, properties, valid_from, valid_to, subject_type, object_type, fact_id, updated_at
FROM xbook.facts_history WHERE recorded_to IS NULL;
CALL document('facts', 'Every edge of the graph.', 'fact_id', '{
    "subject": "Where the edge starts: a handle, a post id, an edition, or edition/chapter.",
    "predicate": "posted, responds_to, discusses, active_in, holds_stance, agrees_with, disagrees_with, contains or sources.",
    "object": "Where the edge ends: a handle, the id of a post, theme or claim, or edition/chapter.",
    "properties": "What else is known of the edge, such as its sentiment, stance or evidence.",
    "subject_type": "account, post, book or chapter.",
    "object_type": "account, post, theme, claim or chapter.",
    "fact_id": "An opaque id, which the edge keeps when its interval closes."
}');
CALL document('facts_history', 'Every edge that we ever believed.', 'fact_id, recorded_from');
