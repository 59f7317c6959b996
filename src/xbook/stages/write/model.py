"""A model's first draft of a chapter."""

from xbook.agents.writer import Writer
from xbook.book.edition import Chapter
from xbook.book.snapshot import ChapterPlan, Material
from xbook.llm.models import Models
from xbook.llm.request import Unanswered
from xbook.memory.snapshots import save_round
from xbook.storage.database import Database


def draft_with_model(
    db: Database, models: Models, plan: ChapterPlan, material: Material, extractive: Chapter
) -> Chapter:
    writer = Writer(models, material, plan)
    try:
        read = writer.write()
    except Unanswered as failure:
        return extractive.model_copy(update={"fallback": failure.reason})
    save_round(db, material, plan.number, 0, read.draft, None)
    return writer.chapter(read)
