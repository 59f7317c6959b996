-- BM25 with k1 = 1.2 and b = 0.75, as in Weaviate. Marking the query's terms first spares unnesting the others.
SELECT post_id, score.bm25, score.terms
FROM search_posts, LATERAL (
    SELECT array_agg(lexeme) AS terms, sum(
        (%(weights)s::float8[])[array_position(%(terms)s::text[], lexeme)] * cardinality(positions)
        / (cardinality(positions) + 1.2::float8 * (0.25 + 0.75 * length / %(mean_length)s::float8))
    ) AS bm25
    FROM unnest(ts_filter(setweight(search_posts.terms, 'A', %(terms)s::text[]), '{a}'))
) score
WHERE post_id = ANY(%(ids)s) AND score.terms IS NOT NULL
ORDER BY posted_at DESC
