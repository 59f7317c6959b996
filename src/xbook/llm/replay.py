"""How each request ended, stored by request, so that a cleared task makes no call."""

import hashlib
import json
from collections.abc import Collection
from dataclasses import dataclass

from xbook.llm.request import Unanswered
from xbook.storage.database import Database
from xbook.storage.writes import upsert


def request_hash(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()


@dataclass(frozen=True)
class Replay:
    db: Database
    edition: str
    draft: str

    def find(self, request: str) -> str | Unanswered | None:
        stored = self.db.row(
            "SELECT cause, body FROM model_replies WHERE edition = %s AND request_hash = %s",
            [self.edition, request_hash(request, self.draft)],
        )
        if stored is None:
            return None
        return Unanswered(stored.body, stored.cause) if stored.cause else str(stored.body)

    def keep(self, request: str, ending: str | Unanswered, post_ids: Collection[str], call_ids: list[int]) -> None:
        cause, body = (ending.cause, ending.reason) if isinstance(ending, Unanswered) else (None, ending)
        key = {"edition": self.edition, "request_hash": request_hash(request, self.draft)}
        row = key | {"cause": cause, "body": body, "post_ids": sorted(post_ids), "call_ids": call_ids}
        upsert(self.db, "model_replies", list(key), [row])
