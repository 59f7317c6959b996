"""Derives valid-from/to intervals from observations. The result never depends on their order of arrival.

Every function here needs the memory lock.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime, timedelta
from itertools import groupby
from typing import Any

from xbook.memory.accounts import PROFILE_FIELDS
from xbook.memory.stance.intervals import Observation, derive_intervals
from xbook.storage.database import Database, query
from xbook.storage.writes import Scope, believe

MEMORY_LOCK = "memory"
THEME_LAPSES_AFTER = timedelta(days=7)

_VALID = ("valid_from", "valid_to")
_STANCE = (
    "account_id",
    "claim_id",
    "stance",
    *_VALID,
    "evidence_post_id",
    "last_evidence_post_id",
    "last_evidence_at",
)
_RELATION = ("account_a", "account_b", "claim_id", "relation", *_VALID, "post_a", "post_b")


def derive_profiles(db: Database, account_ids: Collection[int]) -> None:
    """A field that a source leaves out keeps its last known value."""
    select = "SELECT * FROM profile_observations WHERE account_id = ANY(%s) ORDER BY account_id, observed_at"
    rows: list[tuple[Any, ...]] = []
    for account_id, seen in groupby(db.rows(select, [list(account_ids)]), key=lambda row: row.account_id):
        versions: list[tuple[datetime, tuple[Any, ...]]] = []
        known = dict.fromkeys(PROFILE_FIELDS)
        for row in seen:
            known |= {name: value for name in PROFILE_FIELDS if (value := getattr(row, name)) is not None}
            if not versions or versions[-1][1] != tuple(known.values()):
                versions.append((row.observed_at, tuple(known.values())))
        ends = [*(start for start, _ in versions[1:]), None]
        rows += [(account_id, *fields, start, end) for (start, fields), end in zip(versions, ends, strict=True)]
    columns = ("account_id", *PROFILE_FIELDS, *_VALID)
    believe(db, Scope("profiles", columns, "account_id = ANY(%s)", [list(account_ids)]), rows)


def derive_followed(db: Database, account_ids: Collection[int]) -> None:
    """The time over which all of an account's posts were read."""
    rows = db.rows(
        "SELECT account_id, lower(span), upper(span) FROM ("
        "SELECT account_id, unnest(range_agg(tstzrange(window_start, window_end))) AS span "
        "FROM analyses JOIN editions USING (edition) "
        "WHERE account_id = ANY(%s) AND status IN ('ok', 'quiet') GROUP BY account_id) spans",
        [list(account_ids)],
    )
    scope = Scope("followed", ("account_id", *_VALID), "account_id = ANY(%s)", [list(account_ids)])
    believe(db, scope, map(tuple, rows))


def derive_account_themes(db: Database, changed: Collection[tuple[int, int]]) -> None:
    """For the changed pairs of account and theme, and for any that the newest edition has outlived."""
    horizon = db.value("SELECT max(window_end) FROM editions WHERE themed_posts IS NOT NULL")
    still_open = db.rows(
        "SELECT account_id, theme_id FROM account_themes WHERE recorded_to IS NULL AND valid_to IS NULL"
    )
    pairs = sorted({*changed, *map(tuple, still_open)})
    parameters = [[pair[0] for pair in pairs], [pair[1] for pair in pairs]]
    condition = "(account_id, theme_id) IN (SELECT * FROM unnest(%s::bigint[], %s::bigint[]))"
    times = db.rows(
        "SELECT account_id, theme_id, array_agg(posted_at ORDER BY posted_at) FROM post_themes "
        f"WHERE recorded_to IS NULL AND {condition} GROUP BY account_id, theme_id",
        parameters,
    )
    believe(
        db,
        Scope("account_themes", ("account_id", "theme_id", *_VALID), condition, parameters),
        ((account, theme, *spell) for account, theme, posted in times for spell in spells(posted, horizon)),
    )


def spells(times: list[datetime], horizon: datetime) -> Iterator[tuple[datetime, datetime | None]]:
    """From a first post until a week after the last. One that the horizon falls in is still open."""
    start = None
    for time, following in zip(times, [*times[1:], None], strict=True):
        start, lapse = start or time, time + THEME_LAPSES_AFTER
        if following is None or following > lapse:
            yield start, lapse if lapse <= horizon or following else None
            start = None


def observations(rows: Iterable[Any]) -> dict[tuple[int, str], list[Observation]]:
    """Rows of standing_observations, by account and claim."""
    grouped = defaultdict(list)
    for row in rows:
        observation = Observation(row.post_id, row.posted_at, row.stance, row.confidence, row.text_key)
        grouped[row.account_id, row.claim_id].append(observation)
    return grouped


def derive_stances(db: Database, claim_ids: Collection[str]) -> None:
    """Each account's stances on these claims, the relations that follow, and each claim's theme."""
    # A merged claim loses its stances, and its survivor takes over the observations.
    survivors = db.column(
        "SELECT merged_into FROM claims WHERE claim_id = ANY(%s) AND merged_into IS NOT NULL", [list(claim_ids)]
    )
    claims = [[*claim_ids, *survivors]]
    observed = observations(db.rows("SELECT * FROM standing_observations WHERE claim_id = ANY(%s)", claims))
    changed = believe(
        db,
        Scope("stances", _STANCE, "claim_id = ANY(%s)", claims),
        (
            (*pair, *(getattr(interval, column) for column in _STANCE[2:]))
            for pair, evidence in observed.items()
            for interval in derive_intervals(evidence)
        ),
    )
    if moved := [list({row[1] for row in changed})] if changed else None:
        relations = map(tuple, db.rows(query("relations_of_claims"), moved))
        believe(db, Scope("relations", _RELATION, "claim_id = ANY(%s)", moved), relations)
    db.execute(query("place_claims_in_themes"), claims)


def claims_observed_in(db: Database, post_ids: Collection[str]) -> list[str]:
    """Superseded observations count too, since their stances may have to go."""
    return db.column("SELECT DISTINCT claim_id FROM post_stances WHERE post_id = ANY(%s)", [list(post_ids)])
