-- Counts posts into the keyword statistics, or out of them. A word that no post holds any more is not kept.
INSERT INTO search_terms AS stored (term, posts) SELECT * FROM unnest(%(terms)s::text[], %(changes)s::integer[])
ON CONFLICT (term) DO UPDATE SET posts = stored.posts + excluded.posts;

DELETE FROM search_terms WHERE %(posts)s < 0 AND term = ANY(%(terms)s::text[]) AND posts = 0;

UPDATE search_totals SET posts = posts + %(posts)s, length = length + %(length)s
