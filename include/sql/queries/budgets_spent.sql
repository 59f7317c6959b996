-- For each edition that spent lately: its X reads, and its latest revision's tokens, beside its plan's ceilings.
WITH reads AS (
    SELECT edition, sum(posts) AS spent FROM source_reads WHERE reserved_by IS NULL
    GROUP BY edition HAVING max(updated_at) > %(since)s
), by_revision AS (
    SELECT edition, sum(input_tokens + output_tokens) AS spent, max(started_at) AS latest FROM model_calls
    WHERE edition IN (SELECT edition FROM model_calls WHERE started_at > %(since)s)
    GROUP BY edition,
        (SELECT count(*) FROM revisions WHERE edition = model_calls.edition AND published_at < started_at)
), tokens AS (
    SELECT DISTINCT ON (edition) edition, spent FROM by_revision ORDER BY edition, latest DESC
)
SELECT edition, 'source.x.max_posts_per_edition' AS setting, 'X reads' AS unit, spent::bigint,
    (plan #>> '{config,source,x,max_posts_per_edition}')::bigint AS ceiling, 0::bigint AS next_needs
FROM reads JOIN editions USING (edition)
UNION ALL
-- A call is refused unless there is room for its longest reply.
SELECT edition, 'model.max_tokens_per_revision', 'model tokens', spent::bigint,
    (plan #>> '{config,model,max_tokens_per_revision}')::bigint, (plan #>> '{config,model,max_output_tokens}')::bigint
FROM tokens JOIN editions USING (edition)
ORDER BY edition DESC, setting
