-- What `xbook forget` must keep out. These rows hold ids and hashes, never a handle or a word.
CREATE TABLE forgotten_posts (
    post_id text PRIMARY KEY,
    reason text NOT NULL CHECK (reason IN ('asked', 'deleted', 'protected', 'account', 'repost')),
    pending boolean NOT NULL DEFAULT true,  -- some of it may still be stored
    updated_at timestamptz NOT NULL DEFAULT now()
);

-- Hashes of an account's handles and ids, and of a post's author and first words, for copies that lack its id.
CREATE TABLE forgotten_marks (
    mark text PRIMARY KEY,
    pending boolean NOT NULL DEFAULT true
);

CREATE TABLE post_checks (
    post_id text PRIMARY KEY,
    checked_at timestamptz NOT NULL
);

CREATE VIEW xbook.forgotten_posts AS SELECT post_id, reason, pending, updated_at FROM xbook_store.forgotten_posts;
CALL document('forgotten_posts', 'Each post that was forgotten, so that copies made from these views can follow.',
    'post_id', '{
    "reason": "asked; deleted or protected, as a recheck found; account, with its author; repost, with its original.",
    "pending": "True until its removal has finished."
}');
