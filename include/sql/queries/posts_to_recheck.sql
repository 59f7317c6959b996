-- The posts that a book cites and those that they embed, the longest unchecked first. An id from a file is asked
-- for only where its address shows it to be X's, since X would call any other id deleted.
WITH cited AS (
    SELECT posts.* FROM posts
    WHERE post_id IN (SELECT unnest(post_ids) FROM revisions UNION SELECT unnest(post_ids) FROM drafts)
        AND (source <> 'files' OR url ~* ('^https?://(\w+\.)?(x|twitter)\.com/.+/status(es)?/\d')
            AND substring(url FROM '/status(?:es)?/(\d+)') IN (post_id, embedded_post_id))
), shown AS (
    SELECT post_id, posted_at FROM cited
    WHERE source <> 'files' OR substring(url FROM '/status(?:es)?/(\d+)') = post_id
    UNION ALL
    SELECT other ->> 'post_id', posted_at FROM cited, unnest(ARRAY[embedded, embedded -> 'quoted', parent]) other
    WHERE other ->> 'text' IS NOT NULL
)
SELECT post_id FROM shown LEFT JOIN post_checks USING (post_id)
WHERE post_id ~ '^(\d{1,19}|at://[^/]+/app\.bsky\.feed\.post/[^/]+)$'
    AND (checked_at IS NULL OR checked_at < %(today)s)
GROUP BY post_id, checked_at
ORDER BY checked_at NULLS FIRST, max(posted_at) DESC, post_id
LIMIT %(most)s
