-- Every published edition with its chapters, the newest first. It reads no book, and is one statement so that it
-- sees one moment.
SELECT edition, revision, content_hash, revisions.title, revisions.word_count, window_end,
    coalesce((
        SELECT json_agg(json_build_array(chapter, chapters.title, coalesce(merged_into, theme_id)) ORDER BY chapter)
        FROM chapters LEFT JOIN themes USING (theme_id)
        WHERE (chapters.edition, chapters.revision) = (revisions.edition, revisions.revision)
    ), '[]') AS chapters
FROM revisions JOIN editions USING (edition)
WHERE is_current
ORDER BY window_end DESC, edition
