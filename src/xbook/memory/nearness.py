"""Who posted on a subject, whichever theme their posts fell in.

Clustering can send a story's posts to a neighbouring theme for a day. A book that called the story new or quiet,
or an account new to it, would then be wrong, so each such statement is first tested against meaning alone.
"""

from dataclasses import dataclass
from datetime import datetime

import numpy as np

from xbook.embedding.embedder import Vectors
from xbook.memory.vectors import unpacked
from xbook.storage.database import Database

_ON_THE_SUBJECT = 0.55
_MOST_POSTS = 30_000


@dataclass(frozen=True)
class EmbeddedPosts:
    authors: list[int]
    times: list[datetime]
    vectors: Vectors

    def near(self, total: Vectors, cosine: float = _ON_THE_SUBJECT) -> list[tuple[int, datetime]]:
        """The account and time of each post on the subject that `total`, a sum of vectors, points to."""
        if not self.authors:
            return []
        close = np.flatnonzero(self.vectors @ total >= cosine * np.linalg.norm(total))
        return [(self.authors[index], self.times[index]) for index in close]


def posts_between(db: Database, start: datetime, end: datetime, account_ids: list[int] | None = None) -> EmbeddedPosts:
    rows = db.rows(
        "SELECT account_id, posted_at, vector FROM posts JOIN vectors ON text_hash = subject_hash "
        "AND model = (SELECT value FROM settings WHERE name = 'embedding_model') "
        "WHERE posted_at >= %s AND posted_at < %s AND coalesce(account_id = ANY(%s), true) "
        "ORDER BY posted_at DESC, post_id LIMIT %s",
        [start, end, account_ids, _MOST_POSTS],
    )
    vectors = np.array([unpacked(row.vector) for row in rows], dtype=np.float32)
    return EmbeddedPosts([row.account_id for row in rows], [row.posted_at for row in rows], vectors)
