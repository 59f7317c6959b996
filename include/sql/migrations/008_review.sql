-- What reviewers did to a draft. Of a snapshot's rows, the latest on each chapter stands.
CREATE TABLE review_edits (
    edit_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL REFERENCES editions,
    snapshot_id text NOT NULL,
    seen text NOT NULL,  -- the hash of the draft that the reviewer read
    kind text NOT NULL CHECK (kind IN ('drop', 'restore', 'text', 'send_back', 'stance')),
    number integer CHECK ((number IS NULL) = (kind = 'stance')),
    chapter text,        -- the chapter as the edit left it
    note text,
    reviewer text NOT NULL,
    post_ids text[] NOT NULL,
    made_at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ON review_edits (edition);

-- An edition's latest draft and the one before, which outlive their snapshots so that they can be compared.
CREATE TABLE draft_history (
    draft_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL REFERENCES editions,
    content_hash text NOT NULL,
    book text NOT NULL,
    post_ids text[] NOT NULL
);
CREATE INDEX ON draft_history (edition);
