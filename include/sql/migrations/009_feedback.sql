-- What a reviewer said of a chapter's story. An undone row stays, since a published edition may have heeded it.
CREATE TABLE feedback (
    feedback_id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    edition text NOT NULL REFERENCES editions,
    chapter integer NOT NULL,
    title text NOT NULL,
    kind text NOT NULL CHECK (kind IN ('never', 'not_today')),
    theme_id bigint NOT NULL REFERENCES themes,
    post_ids text[] NOT NULL,  -- the story's, in that edition
    words text[] NOT NULL,     -- the stems that told it from the rest of its day
    model text NOT NULL,
    direction bytea NOT NULL,  -- its meaning under that model, which outlives the posts' text
    reviewer text NOT NULL,
    note text,
    given_at timestamptz NOT NULL DEFAULT now(),
    undone_at timestamptz
);

CREATE VIEW xbook.feedback AS
SELECT feedback_id, edition, chapter, title, kind, coalesce(merged_into, theme_id) AS theme_id, reviewer, note,
    given_at, undone_at, greatest(given_at, undone_at, themes.updated_at) AS updated_at
FROM xbook_store.feedback JOIN xbook_store.themes USING (theme_id);
CALL document('feedback', 'Each request not to show a chapter''s story.', 'feedback_id', '{
    "feedback_id": "The id that `xbook feedback undo` takes.",
    "chapter": "The chapter''s number when the feedback was given.",
    "title": "The chapter''s title.",
    "kind": "never, from that edition on; or not_today, for that edition only.",
    "reviewer": "Who gave it.",
    "note": "Why; NULL if they did not say.",
    "given_at": "When it was given.",
    "undone_at": "When it was undone; NULL if it stands."
}');
