"""Filters as SQL, for either table of the Postgres back end."""

from xbook.memory.search.index import Scope


def condition(scope: Scope) -> str:
    """Its parameters are `vars(scope)`."""
    parts = (
        (scope.account_ids, _one_of("account_id", scope.account_ids)),
        (scope.theme_ids, _one_of("theme_id", scope.theme_ids)),
        (scope.since, "posted_at >= %(since)s"),
        (scope.until, "posted_at < %(until)s"),
    )
    return " AND ".join(sql for value, sql in parts if value) or "true"


def _one_of(column: str, ids: list[int]) -> str:
    # Only under plain equality does Postgres read an index in time order.
    return f"{column} = (%({column}s)s)[1]" if len(ids) == 1 else f"{column} = ANY(%({column}s)s)"
