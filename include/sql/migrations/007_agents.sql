-- Every draft that a model wrote, with what the checks and the editor said of it.
CREATE TABLE chapter_rounds (
    edition text REFERENCES editions,
    snapshot_id text,
    number integer,
    round integer,
    draft jsonb NOT NULL,
    critique jsonb,
    post_ids text[] NOT NULL,
    updated_at timestamptz NOT NULL DEFAULT now(),
    PRIMARY KEY (edition, snapshot_id, number, round)
);

CREATE VIEW xbook.chapter_rounds AS
SELECT edition, number AS chapter, round, chapter_rounds.draft, critique, chapter_rounds.updated_at
FROM xbook_store.chapter_rounds JOIN xbook_store.editions USING (edition, snapshot_id);
CALL document('chapter_rounds', 'Each draft that a model wrote from the current outline, before anything was cut.',
    'edition, chapter, round', '{
    "chapter": "The chapter''s number.",
    "round": "0 for the first draft, then one more for each revision.",
    "draft": "The model''s own text, unchecked.",
    "critique": "What the code''s checks and the editor said of it; NULL if no editor read it."
}');
