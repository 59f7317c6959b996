-- The candidates that still have their text, newest first, with their vectors.
SELECT post_id, (SELECT vector FROM vectors WHERE model = %(model)s AND text_hash = subject_hash) AS vector
FROM posts
WHERE post_id = ANY(%(ids)s) AND text IS NOT NULL
ORDER BY posted_at DESC, post_id
