"""A row for each call, and the token ceiling that parallel tasks share through those rows."""

from collections.abc import Collection
from dataclasses import asdict, dataclass
from time import sleep
from typing import NamedTuple

from xbook.config.model import ModelSettings
from xbook.llm.reply import Outcome, Tokens
from xbook.llm.request import Role, Unanswered
from xbook.storage.database import Database

_GRACE_SECONDS = 30
_POLL_SECONDS = 0.5

# A killed task's prompt was probably billed, so it stays spent after the rest of its reservation lapses.
_SPENT_AND_HELD = """
SELECT coalesce(sum(input_tokens + output_tokens) FILTER (WHERE NOT running), 0) AS spent,
    coalesce(sum(reserved_tokens) FILTER (WHERE running), 0) AS held
FROM model_calls, LATERAL (SELECT outcome = 'pending' AND reserved_until > clock_timestamp() AS running) state
WHERE edition = %(edition)s
    AND started_at > (SELECT coalesce(max(published_at), '-infinity') FROM revisions WHERE edition = %(edition)s)
"""
_RESERVE = """
INSERT INTO model_calls
    (edition, role, prompt, variant, model, post_ids, input_tokens, cost, reserved_tokens, reserved_until)
VALUES (%(edition)s, %(role)s, %(prompt)s, %(variant)s, %(model)s, %(post_ids)s, %(input)s, %(cost)s, %(reserved)s,
    clock_timestamp() + make_interval(secs => %(seconds)s))
RETURNING call_id
"""
_SETTLE = """
UPDATE model_calls SET outcome = %(outcome)s, input_tokens = %(input)s, output_tokens = %(output)s,
    cached_tokens = %(cached)s, estimated = %(estimated)s, cost = %(cost)s, updated_at = now()
WHERE call_id = %(call_id)s
"""
_IN_OUTAGE = """
SELECT gave_up FROM model_calls
WHERE edition = %s AND model = %s AND updated_at > now() - interval '15 minutes'
    AND (gave_up OR outcome NOT IN ('pending', 'unavailable'))
ORDER BY updated_at DESC LIMIT 1
"""


class Usage(NamedTuple):
    calls: int
    input_tokens: int
    output_tokens: int
    cost: float | None
    """None unless every call had a price."""


@dataclass(frozen=True)
class Purpose:
    role: Role
    model: str
    prompt: str
    variant: str
    post_ids: Collection[str] | None
    """None where tools choose the posts."""


def usage_of(db: Database, edition: str, *, only_kept: bool = False) -> Usage:
    """Over all of the edition's revisions. `only_kept` leaves out what a crash, an outage or a twin run wasted."""
    kept = "AND call_id IN (SELECT unnest(call_ids) FROM model_replies WHERE edition = %(edition)s)" * only_kept
    totals = db.row(
        "SELECT count(*) AS calls, coalesce(sum(input_tokens), 0)::bigint AS input, "
        "coalesce(sum(output_tokens), 0)::bigint AS output, "
        "CASE WHEN count(cost) = count(*) THEN sum(cost)::float END AS cost "
        f"FROM model_calls WHERE edition = %(edition)s {kept}",
        {"edition": edition},
    )
    return Usage(*totals)


@dataclass(frozen=True)
class Ledger:
    db: Database
    settings: ModelSettings
    edition: str

    def reserve(self, purpose: Purpose, input_tokens: int) -> int:
        """Returns the call's id. Waits while only running calls are in the way, as they seldom use all they hold."""
        if self.db.connection.info.transaction_status:
            raise RuntimeError("a model call cannot run in a transaction: it would hold locks, and hide its cost")
        ceiling, needed = self.settings.max_tokens_per_revision, input_tokens + self.settings.max_output_tokens
        row = vars(purpose) | {
            "edition": self.edition,
            "post_ids": None if purpose.post_ids is None else sorted(purpose.post_ids),
            "input": input_tokens,
            "cost": self._cost(purpose.model, Tokens(input_tokens)),
            "reserved": needed,
            "seconds": self.settings.timeout_seconds + _GRACE_SECONDS,
        }
        while True:
            with self.db.transaction(lock=f"model tokens {self.edition}"):
                spent, held = self.db.row(_SPENT_AND_HELD, row)
                if spent + needed > ceiling:
                    raise Unanswered(f"it would pass model.max_tokens_per_revision ({ceiling:,})", "ceiling")
                if spent + held + needed <= ceiling:
                    return int(self.db.value(_RESERVE, row))
            sleep(_POLL_SECONDS)

    def settle(self, call_id: int, model: str, outcome: Outcome, tokens: Tokens) -> None:
        cost = self._cost(model, tokens)
        self.db.execute(_SETTLE, asdict(tokens) | {"call_id": call_id, "outcome": outcome, "cost": cost})

    def note_outage(self, call_id: int) -> None:
        self.db.execute("UPDATE model_calls SET gave_up = true WHERE call_id = %s", [call_id])

    def in_outage(self, model: str) -> bool:
        """Whether some task lately waited for this model in vain, and none has heard from it since."""
        return bool(self.db.value(_IN_OUTAGE, [self.edition, model]))

    def _cost(self, model: str, tokens: Tokens) -> float | None:
        price = next((price for price in self.settings.prices if price.model == model), None)
        if price is None:
            return None
        cached = price.input if price.cached_input is None else price.cached_input
        total = (tokens.input - tokens.cached) * price.input + tokens.cached * cached + tokens.output * price.output
        return round(total / 1_000_000, 10)
