-- The as-of functions, and the analysts' role.
-- Each function is one SELECT on the views of schema xbook. Postgres therefore inlines it, so that a caller's
-- filter reaches the indexes, and it needs no privilege beyond the caller's own.
-- `(SELECT as_of)` hides the time from the planner. Superseded rows are open-ended, so its statistics say that
-- half of history holds at any time, and it would pass over the index.

CREATE FUNCTION xbook.theme_named(words text) RETURNS bigint LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT themes.theme_id FROM xbook.theme_aliases aliases JOIN xbook.themes USING (theme_id)
    WHERE strpos(lower(aliases.name), lower(words)) > 0
    ORDER BY lower(aliases.name) = lower(words) DESC, posts DESC, themes.theme_id LIMIT 1;
END;
COMMENT ON FUNCTION xbook.theme_named IS 'The theme of this name, else the largest whose name holds these words.';

CREATE FUNCTION xbook.account_on_theme(account text, theme bigint, days integer DEFAULT 30, as_of timestamptz DEFAULT now())
RETURNS TABLE (
    handle text, day_start timestamptz, followed boolean, post_id text, posted_at timestamptz, kind text, text text,
    sentiment text, stances jsonb, engagement bigint, url text
) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT named.handle, day_start,
        coalesce((
            SELECT valid_to >= day_end FROM xbook.followed read
            WHERE read.account_id = named.account_id AND valid_from <= day_start ORDER BY valid_from DESC LIMIT 1
        ), false),
        post_id, posted_at, kind, text, sentiment,
        (SELECT jsonb_object_agg(claim_id, stance) FROM xbook.post_stances taken WHERE taken.post_id = post.post_id),
        engagement, url
    FROM (
        SELECT account_id, handle FROM xbook.accounts
        WHERE lower(handle) = lower(ltrim(account, '@')) AND valid_to IS NULL
    ) named
    CROSS JOIN (
        SELECT as_of - back * interval '24 hours', as_of - (back - 1) * interval '24 hours'
        FROM generate_series(1, days) back
    ) slice (day_start, day_end)
    LEFT JOIN LATERAL (
        SELECT posts.* FROM xbook.post_themes themed JOIN xbook.posts USING (post_id)
        WHERE themed.account_id = named.account_id
            AND themed.theme_id = (SELECT theme_id FROM xbook.theme_aliases WHERE alias_id = theme)
            AND themed.posted_at > day_start AND themed.posted_at <= day_end
        OFFSET 0  -- one look-up a day, never a scan of the account's whole history
    ) post ON true
    ORDER BY day_start, posted_at, post_id;
END;
COMMENT ON FUNCTION xbook.account_on_theme IS
    'An account''s posts on a theme over the last days. A day with none has one row, which says if it was followed.';

CREATE FUNCTION xbook.stances_as_of(as_of timestamptz DEFAULT now(), account text DEFAULT NULL, claim text DEFAULT NULL)
RETURNS TABLE (
    handle text, claim_id text, claim_text text, theme_id bigint, stance text, valid_from timestamptz,
    evidence_post_id text, last_evidence_at timestamptz, last_evidence_post_id text, followed_until timestamptz,
    account_id bigint
) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT handle, claim_id, claims.text, theme_id, stance, valid_from, evidence_post_id,
        coalesce(earlier.posted_at, CASE WHEN last_evidence_at <= as_of THEN last_evidence_at ELSE valid_from END),
        coalesce(earlier.post_id, CASE WHEN last_evidence_at <= as_of THEN last_evidence_post_id ELSE evidence_post_id END),
        (
            SELECT least(valid_to, as_of) FROM xbook.followed read
            WHERE read.account_id = held.account_id AND valid_from <= as_of ORDER BY valid_from DESC LIMIT 1
        ),
        account_id
    -- OFFSET 0 keeps the filters below from tempting the planner into an index that spans all of history.
    FROM (SELECT * FROM xbook.stances WHERE tstzrange(valid_from, valid_to) @> (SELECT as_of) OFFSET 0) held
    JOIN xbook.claims USING (claim_id)
    LEFT JOIN LATERAL (
        -- Where the view was stated again after as_of, its latest evidence until then.
        SELECT post_id, posted_at FROM xbook.post_stances taken
        WHERE held.last_evidence_at > as_of AND posted_at BETWEEN held.valid_from AND as_of AND confidence > 0.5
            AND (taken.account_id, taken.claim_id, taken.stance) = (held.account_id, held.claim_id, held.stance)
        ORDER BY posted_at DESC, length(post_id) DESC, post_id DESC LIMIT 1
    ) earlier ON true
    WHERE (account IS NULL OR lower(handle) = lower(ltrim(account, '@')))
        AND (claim IS NULL OR claim_id = (SELECT aliases.claim_id FROM xbook.claim_aliases aliases WHERE alias_id = claim));
END;
COMMENT ON FUNCTION xbook.stances_as_of IS 'The stances that held at a time: all, or those of one account or claim.';

CREATE FUNCTION xbook.disagreement_network(theme bigint, as_of timestamptz DEFAULT now())
RETURNS TABLE (
    handle_a text, stance_a text, handle_b text, stance_b text, claim_id text, claim_text text,
    valid_from timestamptz, post_a text, post_b text
) LANGUAGE sql STABLE
BEGIN ATOMIC
    WITH held AS MATERIALIZED (
        SELECT handle, stance, claim_id, text, valid_from, evidence_post_id, account_id
        FROM xbook.stances JOIN xbook.claims USING (claim_id)
        WHERE theme_id = (SELECT theme_id FROM xbook.theme_aliases WHERE alias_id = theme)
            AND tstzrange(valid_from, valid_to) @> (SELECT as_of)
    )
    SELECT a.handle, a.stance, b.handle, b.stance, claim_id, a.text, greatest(a.valid_from, b.valid_from),
        a.evidence_post_id, b.evidence_post_id
    FROM held a JOIN held b USING (claim_id)
    WHERE a.stance <> b.stance AND (lower(a.handle) COLLATE "C", a.account_id) < (lower(b.handle), b.account_id);
END;
COMMENT ON FUNCTION xbook.disagreement_network IS 'Who disagreed with whom at a time, on the claims of a theme.';

CREATE FUNCTION xbook.quotable_posts(
    theme bigint, min_engagement bigint DEFAULT 0, as_of timestamptz DEFAULT now(), days integer DEFAULT NULL
)
RETURNS TABLE (post_id text, handle text, posted_at timestamptz, text text, engagement bigint, sentiment text, url text)
LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT post_id, handle, posts.posted_at, text, engagement, sentiment, url
    FROM xbook.post_themes themed JOIN xbook.posts USING (post_id)
    WHERE theme_id = (SELECT theme_id FROM xbook.theme_aliases WHERE alias_id = theme)
        AND themed.posted_at <= as_of AND themed.posted_at > coalesce(as_of - days * interval '24 hours', '-infinity')
        AND quotable AND text IS NOT NULL AND coalesce(engagement, 0) >= coalesce(min_engagement, 0)
    ORDER BY engagement DESC NULLS LAST, posts.posted_at DESC, post_id;
END;
COMMENT ON FUNCTION xbook.quotable_posts IS
    'A theme''s posts that stand alone, most engaging first. Unknown engagement passes only a minimum of 0.';

CREATE FUNCTION xbook.facts_as_of(as_of timestamptz DEFAULT now(), known_at timestamptz DEFAULT now())
RETURNS TABLE (
    subject text, predicate text, object text, properties jsonb, valid_from timestamptz, subject_type text,
    object_type text, fact_id text
) LANGUAGE sql STABLE
BEGIN ATOMIC
    SELECT subject, predicate, object, properties, valid_from, subject_type, object_type, fact_id
    FROM xbook.facts_history
    -- The first test follows from the second. It lets edges that never end use their index on time.
    WHERE valid_from <= as_of AND tstzrange(valid_from, valid_to) @> (SELECT as_of)
        AND tstzrange(recorded_from, recorded_to) @> known_at;
END;
COMMENT ON FUNCTION xbook.facts_as_of IS 'Every edge that held at as_of, as we believed at known_at.';

-- Roles belong to the cluster, so each database has its own: one book's analysts cannot read another.
CREATE PROCEDURE admit_analysts(analysts name DEFAULT NULL) LANGUAGE plpgsql SET search_path = pg_catalog AS $$
DECLARE
    owner constant regrole := (SELECT relowner FROM pg_class WHERE oid = 'xbook.facts'::regclass);
BEGIN
    analysts := coalesce(analysts, concat_ws('_', 'xbook_analyst', nullif(current_database(), 'xbook'))::name);
    IF NOT EXISTS (SELECT FROM pg_roles WHERE rolname = analysts) THEN
        EXECUTE format('CREATE ROLE %I NOLOGIN', analysts);
    END IF;
    EXECUTE format(
        'GRANT USAGE ON SCHEMA xbook TO %1$I;'
        'GRANT SELECT ON ALL TABLES IN SCHEMA xbook TO %1$I;'
        'GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA xbook TO %1$I;'
        'ALTER DEFAULT PRIVILEGES FOR ROLE %2$s IN SCHEMA xbook GRANT SELECT ON TABLES TO %1$I;'
        'ALTER DEFAULT PRIVILEGES FOR ROLE %2$s IN SCHEMA xbook GRANT EXECUTE ON FUNCTIONS TO %1$I',
        analysts, owner
    );
END $$;

DO $$ BEGIN
    CALL admit_analysts();
EXCEPTION WHEN insufficient_privilege THEN
    RAISE NOTICE 'No role for analysts was made. An administrator can run: CALL xbook_store.admit_analysts();';
END $$;
