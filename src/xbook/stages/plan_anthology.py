"""Names an anthology, and stores its config for its other tasks."""

from datetime import date

import numpy as np

from xbook.config.anthology import anthology_name
from xbook.config.calendar import Window, publish_moment, window_of
from xbook.config.settings import Config
from xbook.embedding.embedder import embedder_for
from xbook.errors import InputError, NothingToPublish
from xbook.language.naming import roots_in
from xbook.memory.plans import Plan, Run, first_window, refuse_expired, save_plan
from xbook.memory.storylines import remembered_editions, storylines
from xbook.memory.vectors import require_stored_embedding
from xbook.storage.database import Database
from xbook.storage.migrations import require_current_schema
from xbook.storage.store import Store

_ON_THE_THEME = 0.4
# Of the stories that fit a description almost equally, the largest is meant.
_ALMOST_AS_NEAR = 0.8
_MOST_SUGGESTED = 5


def plan_anthology(store: Store, config: Config, first: date, last: date, theme: str | None, run: Run) -> Plan:
    db = store.db
    require_current_schema(db)
    if run.scheduled and not remembered_editions(db, first, last):
        raise NothingToPublish(f"Memory holds no edition from {first} to {last}.")
    name = name_from_memory(db, config, first, last, theme)
    if not run.refresh:
        refuse_expired(db, name)
    start, end = (first_window(db, str(day)) or window_of(day, config.schedule) for day in (first, last))
    window = first_window(db, name) or Window(start=start.start, end=end.end)
    plan = Plan(edition=name, window=window, config=config, accounts=(), classifiers={})
    save_plan(db, plan, run, publish_moment(last, config.schedule))
    return plan


def name_from_memory(db: Database, config: Config, first: date, last: date, theme: str | None) -> str:
    """`theme` is a theme's id or name, or words for it."""
    name = anthology_name(first, last)
    require_stored_embedding(db, config.embedding.model)
    if not remembered_editions(db, first, last):
        raise InputError(f"Memory holds no edition from {first} to {last}. Make them first, as `xbook run` does.")
    return anthology_name(first, last, _theme_id(db, config, first, last, theme.strip())) if theme else name


def _theme_id(db: Database, config: Config, first: date, last: date, theme: str) -> int:
    select = (
        "SELECT coalesce(merged_into, theme_id) FROM themes WHERE (theme_id::text = %s OR lower(name) = lower(%s)) "
        "AND coalesce(merged_into, theme_id) IN (SELECT theme_id FROM theme_days WHERE edition BETWEEN %s AND %s) "
        "ORDER BY theme_id::text = %s DESC, size DESC, theme_id"
    )
    if named := db.value(select, [theme, theme, str(first), str(last), theme]):
        return int(named)
    stories = storylines(db, first, last, config.schedule.timezone)
    if stories and roots_in(theme) and not theme.isdigit():
        cosines = (
            np.stack([story.direction for story in stories]) @ embedder_for(config.embedding.model).embed([theme])[0]
        )
        for story, cosine in zip(stories, cosines, strict=True):
            if roots_in(theme) <= roots_in(story.name) or cosine >= max(_ON_THE_THEME, _ALMOST_AS_NEAR * cosines.max()):
                return story.theme_id
    largest = "; ".join(f"{story.theme_id} ({story.name})" for story in stories[:_MOST_SUGGESTED])
    raise InputError(
        f"No story from {first} to {last} matches the theme {theme[:60]!r}. "
        f"Give a theme_id or a name from xbook.themes.{f' The largest are {largest}.' if largest else ''}"
    )
