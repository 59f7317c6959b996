-- The private tables. Only xbook reads them; schema xbook is the interface.
CREATE EXTENSION IF NOT EXISTS btree_gist WITH SCHEMA xbook_store;

CREATE TABLE settings (
    name text PRIMARY KEY,
    value text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- A daily edition is named by its date, and an anthology by its range: 2020-10-01_2020-10-31.
CREATE FUNCTION is_daily(edition text) RETURNS boolean IMMUTABLE RETURN length(edition) = 10;
CREATE FUNCTION last_day(edition text) RETURNS text IMMUTABLE
    RETURN CASE WHEN is_daily(edition) THEN edition ELSE substr(edition, 12, 10) END;

CREATE TABLE editions (
    edition text PRIMARY KEY,
    window_start timestamptz NOT NULL,
    window_end timestamptz NOT NULL CHECK (window_start < window_end),
    plan jsonb NOT NULL,
    embargo_until timestamptz,  -- the publish time of a scheduled run
    themed_posts text,          -- a hash of the posts that its themes were found in
    snapshot_id text,
    draft text NOT NULL DEFAULT '',  -- set by a run with refresh, whose model requests then miss the stored replies
    lost_draft boolean NOT NULL DEFAULT false,  -- `xbook forget` took its draft, and no run has outlined it since
    expired boolean NOT NULL DEFAULT false,     -- retention has removed its text
    -- What it learned from, kept so that a rerun learns nothing more.
    inherited_feedback bigint[] NOT NULL DEFAULT '{}',  -- given on earlier editions
    corrections bigint[] NOT NULL DEFAULT '{}',         -- reviewers' rows of post_stances
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON editions (window_end);

CREATE TABLE runs (
    edition text REFERENCES editions,
    run_id text,
    scheduled boolean NOT NULL,
    backfill boolean NOT NULL DEFAULT false,
    started_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, run_id)
);

-- Input files, parsed once and split by account for the edition's scrape tasks.
CREATE TABLE file_scans (
    edition text,
    handle_key text,  -- empty for what concerns every account
    signature text NOT NULL,
    body text NOT NULL,
    PRIMARY KEY (edition, handle_key)
);

CREATE TABLE accounts (
    account_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    network text NOT NULL,
    network_id text,
    handle text NOT NULL,
    handle_seen_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    UNIQUE (network, network_id)
);
CREATE INDEX ON accounts (lower(handle));

CREATE TABLE profile_observations (
    account_id bigint REFERENCES accounts,
    observed_at timestamptz,
    display_name text,
    bio text,
    follower_count bigint,
    following_count bigint,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (account_id, observed_at)
);

CREATE TABLE analyses (
    edition text REFERENCES editions,
    handle_key text,
    account_id bigint REFERENCES accounts,  -- NULL for an account that was never found
    status text NOT NULL
        CHECK (status IN ('ok', 'quiet', 'partial', 'rate_limited', 'private', 'not_found')),
    post_ids text[] NOT NULL,
    analysis jsonb NOT NULL,  -- points at spans of posts, and holds none of their text
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, handle_key)
);
CREATE INDEX ON analyses (account_id);

CREATE TABLE account_failures (
    edition text REFERENCES editions,
    handle_key text,
    stage text,
    message text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, handle_key, stage)
);

CREATE TABLE posts (
    post_id text PRIMARY KEY,
    account_id bigint NOT NULL REFERENCES accounts,
    posted_at timestamptz NOT NULL,
    kind text NOT NULL CHECK (kind IN ('post', 'reply', 'quote', 'repost')),
    source text NOT NULL DEFAULT 'files' CHECK (source IN ('files', 'x', 'bluesky')),
    text text,  -- the account's own words; NULL once retention has removed them
    embedded jsonb,
    parent jsonb,
    embedded_post_id text,
    parent_post_id text,
    url text,
    likes bigint,
    reposts bigint,
    replies bigint,
    engagement bigint GENERATED ALWAYS AS (likes + reposts + replies) STORED,
    sentiment text CHECK (sentiment IN ('negative', 'neutral', 'positive')),
    quotable boolean NOT NULL DEFAULT false,
    subject_hash text,  -- the key of its vector; NULL for a post with no words
    thread_id text,     -- the first post of its thread; NULL where that is the post itself
    recorded_at timestamptz NOT NULL DEFAULT now(),
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON posts (account_id, posted_at);
CREATE INDEX ON posts (posted_at);
CREATE INDEX ON posts (embedded_post_id) WHERE embedded_post_id IS NOT NULL;
CREATE INDEX ON posts (parent_post_id) WHERE parent_post_id IS NOT NULL;
CREATE INDEX ON posts (thread_id) WHERE thread_id IS NOT NULL;
CREATE INDEX ON posts (post_id) WHERE source = 'x';

CREATE TABLE vectors (
    model text,
    text_hash text,
    vector bytea NOT NULL,  -- little-endian float32
    PRIMARY KEY (model, text_hash)
);

CREATE TABLE themes (
    theme_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    name text NOT NULL DEFAULT '',
    description text NOT NULL DEFAULT '',
    size integer NOT NULL DEFAULT 0,
    total bytea,  -- the sum of its posts' vectors
    first_seen timestamptz,
    last_seen timestamptz,
    merged_into bigint REFERENCES themes,  -- always a theme that is not itself merged
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE theme_days (
    edition text REFERENCES editions,
    theme_id bigint REFERENCES themes,
    name text NOT NULL,
    description text NOT NULL,
    size integer NOT NULL,
    total bytea NOT NULL,
    first_seen timestamptz NOT NULL,
    last_seen timestamptz NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, theme_id)
);
CREATE INDEX ON theme_days (theme_id);

CREATE TABLE claims (
    claim_id text PRIMARY KEY,
    text text NOT NULL,
    origin text NOT NULL CHECK (origin IN ('config', 'model')),
    theme_id bigint REFERENCES themes,
    merged_into text REFERENCES claims,  -- always a claim that is not itself merged
    is_withheld boolean NOT NULL DEFAULT false,  -- X's terms bar storing stances on it for posts from its API
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON claims (theme_id);
CREATE INDEX ON claims ((coalesce(merged_into, claim_id)));

CREATE TABLE classifiers (
    classifier_id text PRIMARY KEY,  -- a hash of the claim, its examples, the model and the method
    weights bytea NOT NULL
);

-- History tables. A row is believed over [recorded_from, recorded_to); a correction closes it and adds
-- another. They hold ids, never post text.
CREATE TABLE history_row (
    row_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    recorded_from timestamptz NOT NULL,
    recorded_to timestamptz,
    CONSTRAINT recorded_range_not_empty CHECK (recorded_from < recorded_to)
);

-- An exclusion constraint accepts empty ranges, so a check forbids them.
CREATE TABLE interval_row (
    LIKE history_row INCLUDING ALL,
    valid_from timestamptz NOT NULL,
    valid_to timestamptz,
    CONSTRAINT valid_range_not_empty CHECK (valid_from < valid_to)
);

CREATE TABLE post_themes (
    LIKE history_row INCLUDING ALL,
    post_id text NOT NULL REFERENCES posts,
    theme_id bigint NOT NULL REFERENCES themes,
    edition text NOT NULL REFERENCES editions,
    account_id bigint NOT NULL REFERENCES accounts,
    posted_at timestamptz NOT NULL
);
CREATE UNIQUE INDEX ON post_themes (post_id) WHERE recorded_to IS NULL;
CREATE INDEX ON post_themes (edition) WHERE recorded_to IS NULL;
CREATE INDEX ON post_themes (post_id);
CREATE INDEX ON post_themes (posted_at);
CREATE INDEX ON post_themes (theme_id, posted_at);
CREATE INDEX ON post_themes (account_id, theme_id, posted_at);

CREATE TABLE post_stances (
    LIKE history_row INCLUDING ALL,
    post_id text NOT NULL REFERENCES posts,
    claim_id text NOT NULL REFERENCES claims,
    source text NOT NULL CHECK (source IN ('examples', 'model', 'reviewer')),
    judged_by text NOT NULL,
    stance text NOT NULL CHECK (stance IN ('for', 'against', 'none')),
    confidence double precision NOT NULL CHECK (confidence BETWEEN 0 AND 1),
    account_id bigint NOT NULL REFERENCES accounts,
    posted_at timestamptz NOT NULL,
    text_key text NOT NULL  -- a hash of its words, since repeating them is no fresh evidence
);
CREATE UNIQUE INDEX ON post_stances (post_id, claim_id, source) WHERE recorded_to IS NULL;
CREATE INDEX ON post_stances (post_id);
CREATE INDEX ON post_stances (claim_id, account_id);
CREATE INDEX ON post_stances (account_id, posted_at);
CREATE INDEX ON post_stances (posted_at);

-- A merge leaves observations as they were made, since an edition's fingerprint covers them. Here they pass
-- to the surviving claim. A reviewer outranks a model, and a model the examples; ties go to the survivor's own.
CREATE VIEW ranked_observations AS
SELECT row_id, recorded_from, recorded_to, post_id, coalesce(merged_into, claim_id) AS claim_id, source, judged_by,
    stance, confidence, account_id, posted_at, text_key, claim_id AS recorded_claim_id,
    CASE WHEN merged_into IS NOT NULL THEN claims.updated_at END AS merged_at,
    ARRAY[array_position('{examples,model,reviewer}', source)::text, (merged_into IS NULL)::text, claim_id] AS rank
FROM post_stances JOIN claims USING (claim_id);

-- The observation that counts for each post and claim.
CREATE VIEW standing_observations AS
SELECT row_id, recorded_from, recorded_to, post_id, claim_id, source, judged_by, stance, confidence, account_id,
    posted_at, text_key
FROM ranked_observations observed
WHERE recorded_to IS NULL AND stance <> 'none' AND NOT EXISTS (
    SELECT FROM ranked_observations other
    WHERE (other.post_id, other.claim_id) = (observed.post_id, observed.claim_id)
        AND other.recorded_to IS NULL AND other.rank > observed.rank
);

CREATE TABLE profiles (
    LIKE interval_row INCLUDING ALL,
    account_id bigint NOT NULL REFERENCES accounts,
    display_name text,
    bio text,
    follower_count bigint,
    following_count bigint,
    EXCLUDE USING gist (
        account_id WITH =, tstzrange(valid_from, valid_to) WITH &&, tstzrange(recorded_from, recorded_to) WITH &&
    )
);
CREATE INDEX ON profiles (account_id, valid_to) WHERE recorded_to IS NULL;

CREATE TABLE followed (
    LIKE interval_row INCLUDING ALL,
    account_id bigint NOT NULL REFERENCES accounts,
    EXCLUDE USING gist (
        account_id WITH =, tstzrange(valid_from, valid_to) WITH &&, tstzrange(recorded_from, recorded_to) WITH &&
    )
);
CREATE INDEX ON followed (account_id, valid_from) WHERE recorded_to IS NULL;

CREATE TABLE account_themes (
    LIKE interval_row INCLUDING ALL,
    account_id bigint NOT NULL REFERENCES accounts,
    theme_id bigint NOT NULL REFERENCES themes,
    EXCLUDE USING gist (
        account_id WITH =, theme_id WITH =,
        tstzrange(valid_from, valid_to) WITH &&, tstzrange(recorded_from, recorded_to) WITH &&
    )
);
CREATE INDEX ON account_themes (account_id, theme_id) WHERE recorded_to IS NULL;
CREATE INDEX ON account_themes (account_id) WHERE recorded_to IS NULL AND valid_to IS NULL;
CREATE INDEX ON account_themes USING gist (tstzrange(valid_from, valid_to), tstzrange(recorded_from, recorded_to));

CREATE TABLE stances (
    LIKE interval_row INCLUDING ALL,
    account_id bigint NOT NULL REFERENCES accounts,
    claim_id text NOT NULL REFERENCES claims,
    stance text NOT NULL CHECK (stance IN ('for', 'against')),
    evidence_post_id text NOT NULL REFERENCES posts,
    last_evidence_post_id text NOT NULL REFERENCES posts,
    last_evidence_at timestamptz NOT NULL,
    EXCLUDE USING gist (
        account_id WITH =, claim_id WITH =,
        tstzrange(valid_from, valid_to) WITH &&, tstzrange(recorded_from, recorded_to) WITH &&
    )
);
CREATE INDEX ON stances (claim_id, account_id) WHERE recorded_to IS NULL;
CREATE INDEX ON stances USING gist (tstzrange(valid_from, valid_to)) WHERE recorded_to IS NULL;
CREATE INDEX ON stances USING gist (tstzrange(valid_from, valid_to), tstzrange(recorded_from, recorded_to));

CREATE TABLE relations (
    LIKE interval_row INCLUDING ALL,
    account_a bigint NOT NULL REFERENCES accounts,
    account_b bigint NOT NULL REFERENCES accounts CHECK (account_a < account_b),
    claim_id text NOT NULL REFERENCES claims,
    relation text NOT NULL CHECK (relation IN ('agrees_with', 'disagrees_with')),
    post_a text NOT NULL REFERENCES posts,
    post_b text NOT NULL REFERENCES posts,
    EXCLUDE USING gist (
        account_a WITH =, account_b WITH =, claim_id WITH =,
        tstzrange(valid_from, valid_to) WITH &&, tstzrange(recorded_from, recorded_to) WITH &&
    )
);
CREATE INDEX ON relations (claim_id);
CREATE INDEX ON relations USING gist (tstzrange(valid_from, valid_to), tstzrange(recorded_from, recorded_to));

DROP TABLE history_row, interval_row;

-- From snapshot to published book. `post_ids` lists the posts that a row names.
CREATE TABLE snapshots (
    edition text REFERENCES editions,
    fingerprint text,
    snapshot_id text NOT NULL,
    body text NOT NULL,
    post_ids text[] NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, fingerprint)
);

-- A snapshot's time becomes its book's known_at, so it must follow all that the snapshot read. now() would be
-- the start of the transaction: before the wait for the lock, and before the stances derived under it.
CREATE FUNCTION stamp_with_clock() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
    NEW.updated_at := clock_timestamp();
    RETURN NEW;
END $$;
CREATE TRIGGER known_at BEFORE INSERT OR UPDATE ON snapshots FOR EACH ROW EXECUTE FUNCTION stamp_with_clock();

CREATE TABLE chapter_drafts (
    edition text REFERENCES editions,
    number integer,
    -- The extractive chapter is kept beside a model's, for the editor to fall back to.
    stage text CHECK (stage IN ('extractive', 'written', 'edited')),
    snapshot_id text NOT NULL,
    body text NOT NULL,
    post_ids text[] NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, number, stage)
);

CREATE TABLE drafts (
    edition text PRIMARY KEY REFERENCES editions,
    snapshot_id text NOT NULL,
    content_hash text NOT NULL,
    book text NOT NULL,
    post_ids text[] NOT NULL,
    subjects text[] NOT NULL,  -- its accounts, sensitive topics and disputes
    known_at timestamptz NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now()
);

CREATE TABLE verdicts (
    verdict_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL REFERENCES editions,
    content_hash text NOT NULL,
    verdict text NOT NULL CHECK (verdict IN ('approved', 'rejected')),
    reviewer text NOT NULL,
    reason text,
    decided_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON verdicts (edition, content_hash);

CREATE TABLE revisions (
    edition text REFERENCES editions,
    revision integer,
    is_current boolean NOT NULL,
    content_hash text NOT NULL,
    book text NOT NULL,
    title text NOT NULL,
    engine text NOT NULL,
    word_count integer NOT NULL,
    overall_score double precision NOT NULL,
    post_ids text[] NOT NULL,
    subjects text[] NOT NULL,  -- once published, these hold no later edition for review
    known_at timestamptz NOT NULL,
    published_at timestamptz NOT NULL DEFAULT now(),
    replaced_at timestamptz CHECK (is_current = (replaced_at IS NULL)),
    PRIMARY KEY (edition, revision)
);
CREATE UNIQUE INDEX ON revisions (edition) WHERE is_current;

CREATE TABLE chapters (
    edition text,
    revision integer,
    chapter integer,
    title text NOT NULL,
    theme_id bigint REFERENCES themes,
    word_count integer NOT NULL,
    post_ids text[] NOT NULL,
    PRIMARY KEY (edition, revision, chapter),
    FOREIGN KEY (edition, revision) REFERENCES revisions
);
