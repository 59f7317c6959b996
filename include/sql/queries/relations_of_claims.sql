-- Two accounts agree or disagree on a claim exactly while their stances overlap.
SELECT
    a.account_id AS account_a,
    b.account_id AS account_b,
    a.claim_id,
    CASE WHEN a.stance = b.stance THEN 'agrees_with' ELSE 'disagrees_with' END AS relation,
    greatest(a.valid_from, b.valid_from) AS valid_from,
    least(a.valid_to, b.valid_to) AS valid_to,
    a.evidence_post_id AS post_a,
    b.evidence_post_id AS post_b
FROM stances a
JOIN stances b ON b.claim_id = a.claim_id AND b.account_id > a.account_id AND b.recorded_to IS NULL
WHERE a.claim_id = ANY(%s) AND a.recorded_to IS NULL
    AND tstzrange(a.valid_from, a.valid_to) && tstzrange(b.valid_from, b.valid_to)
