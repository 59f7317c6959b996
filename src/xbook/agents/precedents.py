"""Reviewers' corrections, as examples for a model that reads stances on the same claim."""

from collections.abc import Mapping
from dataclasses import replace

from xbook.llm.models import Models
from xbook.llm.request import Request
from xbook.memory.feedback import corrections_before, kept_corrections

_MOST_A_CLAIM, _MOST = 6, 12
_CHARACTERS = 400
_LATEST = """
SELECT claim_id, post_id, text, stance FROM (
    SELECT coalesce(merged_into, claim_id) AS claim_id, post_id, posts.text, stance, row_id,
        row_number() OVER (PARTITION BY coalesce(merged_into, claim_id) ORDER BY row_id DESC) AS place
    FROM post_stances JOIN claims USING (claim_id) JOIN posts USING (post_id)
    WHERE row_id = ANY(%s) AND posts.text <> ''
) corrected WHERE claim_id = ANY(%s) AND place <= %s ORDER BY place, row_id DESC LIMIT %s
"""


def with_precedents(request: Request, models: Models, aliases: Mapping[str, str]) -> Request:
    """`aliases` are the request's, by claim id. An edition is shown the corrections that it was planned with."""
    if not aliases:
        return request
    kept = kept_corrections(models.db, models.edition)
    corrections = corrections_before(models.db) if kept is None else kept
    rows = models.db.rows(_LATEST, [corrections, list(aliases), _MOST_A_CLAIM, _MOST]) if corrections else []
    if not rows:
        return request
    examples = [{"claim": aliases[row.claim_id], "text": row.text[:_CHARACTERS], "stance": row.stance} for row in rows]
    post_ids = [*request.post_ids, *(row.post_id for row in rows)]
    return replace(request, config={**request.config, "corrected": examples}, post_ids=post_ids)
