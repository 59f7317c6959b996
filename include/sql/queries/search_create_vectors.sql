-- Narrow rows, so that the posts of a filter are quick to scan.
CREATE TABLE search_vectors (
    post_id text COLLATE "C" PRIMARY KEY,
    account_id bigint NOT NULL,
    theme_id bigint,
    posted_at timestamptz NOT NULL,
    signs bit(%(dimension)s) NOT NULL
);
CREATE INDEX ON search_vectors (posted_at);
CREATE INDEX ON search_vectors (account_id, posted_at);
CREATE INDEX ON search_vectors (theme_id, posted_at)
