-- The search index, which can always be rebuilt from the posts. Its table of vectors is made on first use,
-- since it needs pgvector and the embedding model's dimension.

-- What the index was built from, and where it is.
CREATE TABLE search_index (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    place text NOT NULL,
    model text,  -- NULL for an index without vectors
    format integer NOT NULL
);

-- Posts that changed since they were indexed. Writers only append, so they never wait for the indexer.
CREATE TABLE search_backlog (
    change_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    post_id text NOT NULL
);

CREATE FUNCTION note_post_for_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO xbook_store.search_backlog (post_id) VALUES (coalesce(NEW.post_id, OLD.post_id));
    RETURN NULL;
END $$;

CREATE FUNCTION note_account_for_search() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    INSERT INTO xbook_store.search_backlog (post_id)
    SELECT post_id FROM xbook_store.posts WHERE account_id = NEW.account_id AND text IS NOT NULL;
    RETURN NULL;
END $$;

CREATE TRIGGER search_presence AFTER INSERT OR DELETE ON posts
FOR EACH ROW EXECUTE FUNCTION note_post_for_search();

CREATE TRIGGER search_content AFTER UPDATE ON posts FOR EACH ROW
WHEN ((OLD.account_id, OLD.posted_at, OLD.text, OLD.embedded)
    IS DISTINCT FROM (NEW.account_id, NEW.posted_at, NEW.text, NEW.embedded))
EXECUTE FUNCTION note_post_for_search();

CREATE TRIGGER search_theme AFTER INSERT OR UPDATE OR DELETE ON post_themes
FOR EACH ROW EXECUTE FUNCTION note_post_for_search();

CREATE TRIGGER search_handle AFTER UPDATE ON accounts FOR EACH ROW
WHEN (OLD.handle <> NEW.handle) EXECUTE FUNCTION note_account_for_search();

-- The rest is the Postgres back end's, and stays empty where Weaviate searches.
CREATE TABLE search_posts (
    post_id text COLLATE "C" PRIMARY KEY,
    account_id bigint NOT NULL,
    theme_id bigint,
    posted_at timestamptz NOT NULL,
    length integer NOT NULL,
    terms tsvector NOT NULL
);
-- With fastupdate, every search would read through the pending list until a vacuum came.
CREATE INDEX ON search_posts USING gin (terms) WITH (fastupdate = off);
CREATE INDEX ON search_posts (posted_at);
CREATE INDEX ON search_posts (account_id, posted_at);
CREATE INDEX ON search_posts (theme_id, posted_at);

-- BM25 needs these counts, which Postgres' own ranking does without.
CREATE TABLE search_terms (
    term text COLLATE "C" PRIMARY KEY,
    posts integer NOT NULL
);

CREATE TABLE search_totals (
    only_row boolean PRIMARY KEY DEFAULT true CHECK (only_row),
    posts bigint NOT NULL DEFAULT 0,
    length bigint NOT NULL DEFAULT 0
);
INSERT INTO search_totals DEFAULT VALUES;
