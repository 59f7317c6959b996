"""A backfill's worst order: every day's posts are stored before any is synthesized, and books are made backwards."""

from datetime import date

from tests.pipeline import make_edition

from xbook.cli.running import SAMPLE_EDITIONS
from xbook.memory.plans import Run
from xbook.stages.analyze import analyze_account
from xbook.stages.plan import plan_edition
from xbook.stages.scrape import scrape_account
from xbook.stages.synthesize import synthesize_edition

FACTS = (
    "SELECT (handle, claim_id, stance, valid_from, valid_to, evidence_post_id)::text FROM xbook.stances",
    "SELECT (handle, theme_id, valid_from, valid_to)::text FROM xbook.account_themes",
    "SELECT (least(handle_a, handle_b), greatest(handle_a, handle_b), relation, valid_from, valid_to)::text "
    "FROM xbook.relations",
    "SELECT (post_id, thread_id, theme_id)::text FROM xbook.posts LEFT JOIN xbook.post_themes USING (post_id)",
)


def backfill(store, config, editions):
    for edition in reversed(editions):
        for handle in reversed(plan_edition(store, config, date.fromisoformat(edition), Run("test")).handles):
            scrape_account(store, edition, handle)
            analyze_account(store, edition, handle)
    for edition in editions:
        synthesize_edition(store, edition)
    for edition in reversed(editions):
        make_edition(store, config, edition)


def test_it_makes_the_facts_and_books_of_one_day_after_another(store, sample_store, sample_config):
    backfill(store, sample_config, SAMPLE_EDITIONS)
    for facts in FACTS:
        assert set(store.db.column(facts)) == set(sample_store.db.column(facts)) != set()
    for key in (f"books/{edition}/book.md" for edition in SAMPLE_EDITIONS):
        assert store.artifacts.read(key).decode() == sample_store.artifacts.read(key).decode()
