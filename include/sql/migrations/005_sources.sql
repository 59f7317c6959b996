-- Fetching from X and Bluesky. `plan` reads an X list before the edition has a row, so none of these refers to one.

-- Whom a configured handle meant when it was first looked up. It is followed from then on, under any handle.
CREATE TABLE network_ids (
    network text,
    handle_key text,
    network_id text NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (network, handle_key)
);

-- Profiles are paid for, so one request serves many scrape tasks.
CREATE TABLE profile_lookups (
    edition text,
    handle_key text,
    run_id text NOT NULL,
    body jsonb NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, handle_key)
);

CREATE TABLE list_readings (
    edition text,
    list_id text,
    members jsonb NOT NULL,  -- user ids by handle
    next_token text,         -- NULL once the list is read to its end
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, list_id)
);

CREATE TABLE fetches (
    edition text,
    handle_key text,
    handle text NOT NULL,
    network text NOT NULL,
    run_id text NOT NULL,  -- the run that began it
    network_id text,       -- whose timeline it is
    cursor text,
    pages integer NOT NULL DEFAULT 0,
    finished boolean NOT NULL DEFAULT false,  -- the timeline has no more pages
    closed boolean NOT NULL DEFAULT false,    -- its posts are dropped, so it cannot resume
    gap text,              -- why some posts cannot be had, however often we ask
    turn text,             -- the run and clear that `deadline` was set for
    deadline timestamptz,
    status text NOT NULL DEFAULT 'fetching' CHECK (
        status IN ('fetching', 'waiting', 'ok', 'quiet', 'partial', 'rate_limited', 'private', 'not_found', 'failed')
    ),
    reason text,
    retry_at timestamptz,
    wait_seconds integer,
    posts integer NOT NULL DEFAULT 0,
    posted_lately boolean,  -- in the days before the window; asked only when every account is quiet
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, handle_key)
);

-- The pages of an unfinished fetch, a row a post, so that one post can be forgotten.
CREATE TABLE fetched_posts (
    edition text,
    handle_key text,
    post_id text,
    body text NOT NULL,
    post_ids text[] NOT NULL,  -- its own, and those that it embeds or answers
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, handle_key, post_id),
    FOREIGN KEY (edition, handle_key) REFERENCES fetches ON DELETE CASCADE
);

CREATE TABLE circuits (
    network text,
    endpoint text,  -- empty for all of the network
    cause text CHECK (cause IN ('rate_limit', 'outage', 'stop')),
    open_until timestamptz NOT NULL,
    reason text NOT NULL,
    callers text[] NOT NULL,  -- those that met the outage, or were told of the stop
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (network, endpoint, cause)
);

-- A row for each paid request.
CREATE TABLE source_reads (
    read_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL,  -- empty outside an edition
    operation text NOT NULL,
    posts integer NOT NULL,
    users integer NOT NULL DEFAULT 0,
    cost_usd numeric NOT NULL DEFAULT 0,
    reserved_by integer,    -- while the request is under way, its backend; `posts` is then the most it can return
    try_id text DEFAULT current_setting('xbook.try_id', true),  -- the task's try that spent it
    updated_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON source_reads (edition, updated_at);
CREATE INDEX ON source_reads (try_id);

CREATE VIEW xbook.source_costs AS
SELECT edition, (updated_at AT TIME ZONE 'UTC')::date AS read_on, operation, count(*) AS requests,
    sum(posts) AS posts_read, sum(users) AS users_read, sum(cost_usd) AS cost_usd, max(updated_at) AS updated_at
FROM xbook_store.source_reads WHERE reserved_by IS NULL GROUP BY 1, 2, 3;
CALL document('source_costs', 'What was read from the X API, and its estimated cost.', 'edition, read_on, operation', '{
    "edition": "The edition that it was read for. Empty for reads outside any.",
    "read_on": "The UTC day of the requests, by which X bills.",
    "operation": "timeline, posts, search, archive, profiles or list.",
    "requests": "Requests that X answered. Failed ones are free, and not counted.",
    "posts_read": "Posts returned, with those reposted, quoted or answered.",
    "users_read": "Profiles returned, with the authors of posts.",
    "cost_usd": "At the prices configured then. X may charge less, since it bills a post or user once a day.",
    "updated_at": "When the last of these requests was answered."
}');

CREATE VIEW xbook.fetches AS
SELECT edition, handle, network, status, reason, retry_at, wait_seconds, pages, posts, updated_at
FROM xbook_store.fetches;
CALL document('fetches', 'How far each account was fetched from X or Bluesky, and why no further.',
    'edition, handle', '{
    "edition": "The edition that it was fetched for.",
    "handle": "The handle as the config or the X list gives it.",
    "network": "x or bluesky.",
    "status": "fetching or waiting while under way; then ok, quiet, partial, rate_limited, private, not_found or failed.",
    "reason": "Why it waits, is incomplete or failed. NULL otherwise.",
    "retry_at": "When its wait ends. NULL where it met none, or got past it.",
    "wait_seconds": "How long that wait was, from when it was met.",
    "pages": "Pages of its timeline read so far.",
    "posts": "Posts of the window read so far."
}');
