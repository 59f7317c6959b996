"""Writes the short editions from the assembled book, so that they lose whatever a reviewer took out of it."""

import logging
from typing import get_args

from xbook.book.edition import Book
from xbook.book.short import Form, ShortEdition
from xbook.book.snapshot import Material
from xbook.config.settings import Config
from xbook.llm.models import Models
from xbook.llm.request import Unanswered
from xbook.stages.evaluate.short.extractive import extracted
from xbook.stages.evaluate.short.model import ShortWriter
from xbook.storage.store import Store

log = logging.getLogger(__name__)


def with_short_editions(store: Store, config: Config, book: Book, material: Material) -> Book:
    snapshot = material.snapshot
    models = Models(store, config, book.edition, draft=snapshot.draft) if snapshot.models and book.chapters else None

    def written(form: Form) -> ShortEdition:
        if models is None:
            return extracted(book, form)
        try:
            return ShortWriter(models, book, material, form).edition(config.model.max_revisions)
        except Unanswered as failure:
            log.warning("No model wrote the short edition %s: %s.", form, failure.reason)
            note = f"The extractive engine stood in for the model ({failure.reason})."
            return extracted(book, form).model_copy(update={"editor_notes": (note,)})

    return book.model_copy(update={"short_editions": tuple(map(written, get_args(Form)))})
