-- For each two claims, how many posts take the same side on both, and how many opposite sides.
SELECT a.claim_id AS claim_a, b.claim_id AS claim_b,
    count(*) FILTER (WHERE a.stance = b.stance) AS alike,
    count(*) FILTER (WHERE a.stance <> b.stance) AS opposed
FROM standing_observations a JOIN standing_observations b ON b.post_id = a.post_id AND b.claim_id > a.claim_id
GROUP BY a.claim_id, b.claim_id
