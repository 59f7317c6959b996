-- Empties the posts from before the oldest edition that has not expired, unless something still needs their words.
WITH boundary AS (
    SELECT min(window_start) AS moment FROM editions WHERE NOT expired AND is_daily(edition)
), needed (post_id) AS (
    SELECT unnest(post_ids) FROM revisions
    UNION SELECT unnest(ARRAY[evidence_post_id, last_evidence_post_id]) FROM stances
    -- Expired editions have no snapshots. The others quote older posts when they are run again.
    UNION SELECT unnest(post_ids) FROM snapshots
    -- Linking threads again reads the day before an edition.
    UNION SELECT head.post_id FROM posts head, boundary
    WHERE head.posted_at >= moment - interval '24 hours' AND head.posted_at < moment
        AND coalesce(head.thread_id, head.post_id) IN (SELECT thread_id FROM posts WHERE posted_at >= moment)
)
UPDATE posts SET
    text = NULL,
    embedded = embedded - 'text' - 'quoted',
    parent = parent - 'text' - 'quoted',
    subject_hash = NULL,
    updated_at = now()
WHERE text IS NOT NULL AND posted_at < (SELECT moment FROM boundary)
    AND NOT EXISTS (SELECT FROM needed WHERE needed.post_id = posts.post_id)
