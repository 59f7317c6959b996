-- A claim belongs to the theme that holds most of the posts for or against it.
UPDATE claims SET theme_id = placed.theme_id, updated_at = now()
FROM (
    SELECT observed.claim_id, mode() WITHIN GROUP (ORDER BY themed.theme_id) AS theme_id
    FROM standing_observations observed
    JOIN post_themes themed ON themed.post_id = observed.post_id AND themed.recorded_to IS NULL
    WHERE observed.claim_id = ANY(%s)
    GROUP BY observed.claim_id
) placed
WHERE claims.claim_id = placed.claim_id AND claims.theme_id IS DISTINCT FROM placed.theme_id
