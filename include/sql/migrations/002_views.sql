-- Schema xbook: what we now believe. docs/sql.md gives each view's key.
CREATE SCHEMA IF NOT EXISTS xbook;

CREATE VIEW xbook.posts AS
SELECT post_id, handle, posted_at, kind, text, coalesce(thread_id, post_id) AS thread_id, engagement, sentiment, url,
    account_id, greatest(p.updated_at, a.updated_at) AS updated_at
FROM xbook_store.posts p JOIN xbook_store.accounts a USING (account_id);

CREATE VIEW xbook.post_themes AS
SELECT post_id, theme_id, recorded_from AS updated_at FROM xbook_store.post_themes WHERE recorded_to IS NULL;
