-- A claim belongs to the theme that holds most of the posts for or against it.
-- With no such post, a found claim stays where it was found, and a configured one is in none.
UPDATE claims SET theme_id = placed.theme_id, updated_at = now()
FROM unnest(%s::text[]) chosen (claim_id), LATERAL (
    SELECT mode() WITHIN GROUP (ORDER BY themed.theme_id) AS theme_id
    FROM standing_observations observed
    JOIN post_themes themed ON themed.post_id = observed.post_id AND themed.recorded_to IS NULL
    WHERE observed.claim_id = chosen.claim_id
) placed
WHERE claims.claim_id = chosen.claim_id AND claims.theme_id IS DISTINCT FROM placed.theme_id
    AND (placed.theme_id IS NOT NULL OR claims.origin = 'config')
