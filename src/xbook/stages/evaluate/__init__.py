"""Assembles the book, scores it, and says whether a person must see it."""

from xbook.book.checks import check_blocks
from xbook.book.edition import Book, Cost, Evaluation
from xbook.book.snapshot import Material
from xbook.config.settings import Config
from xbook.embedding.embedder import Vectors
from xbook.embedding.text import subject_text
from xbook.llm.ledger import usage_of
from xbook.llm.models import Models
from xbook.llm.request import Unanswered
from xbook.memory.drafts import draft_as_seen, published_book, save_draft, standing
from xbook.memory.edits import Edit, as_edited, edits_of, save_edit
from xbook.memory.plans import load_plan
from xbook.memory.snapshots import current_snapshot, edition_lock, load_chapter, material_for, require_current
from xbook.memory.vectors import vectors_for
from xbook.render.files import write_book
from xbook.stages.evaluate.assembly import assemble
from xbook.stages.evaluate.edited import edit_reasons, retitled
from xbook.stages.evaluate.model import judged
from xbook.stages.evaluate.revising import as_revision
from xbook.stages.evaluate.rubric import WEIGHTS, Score, score_book
from xbook.stages.evaluate.short import with_short_editions
from xbook.stages.evaluate.triggers import Subject, content_reasons, model_reasons, score_reasons, subjects_of
from xbook.storage.artifacts import draft_folder
from xbook.storage.database import Database
from xbook.storage.store import Store


def evaluate_edition(store: Store, edition: str, edit: Edit | None = None) -> None:
    """A reviewer's new `edit` is stored with the draft that it makes, or not at all."""
    while not _evaluate(store, edition, edit):
        pass


def _evaluate(store: Store, edition: str, edit: Edit | None) -> bool:
    """False if a reviewer made an edit meanwhile, which this draft would undo."""
    db = store.db
    config = load_plan(db, edition).config
    snapshot, snapshot_id, known_at = current_snapshot(db, edition)
    material = material_for(db, snapshot)
    stored = edits_of(db, edition)
    edits = [*stored, edit] if edit else stored
    chapters = [load_chapter(db, edition, plan.number, "edited") for plan in snapshot.outline.chapters]
    edited = as_edited(chapters, edits, snapshot_id)
    book = assemble(retitled(material, chapters, edited), edited)
    measured = score_book(book, material, cited_vectors(db, book, material))
    book = with_short_editions(store, config, book, material)
    if snapshot.models:
        book, measured = _with_judge(Models(store, config, edition, draft=snapshot.draft), book, material, measured)
        calls, input_tokens, output_tokens, dollars = usage_of(db, edition, only_kept=True)
        cost = Cost(model_calls=calls, input_tokens=input_tokens, output_tokens=output_tokens, dollars=dollars)
        book = book.model_copy(update={"cost": cost})
    subjects = subjects_of(book, material, config)
    evaluation = _evaluation(book, material, measured, config, subjects)
    reasons = (*edit_reasons(edits, snapshot_id), *evaluation.review_reasons)
    evaluation = evaluation.model_copy(update={"review_reasons": reasons})
    with db.transaction(lock=edition_lock(edition)):
        require_current(db, edition, snapshot_id)
        if edits_of(db, edition) != stored:
            return False
        if edit:
            draft_as_seen(store, edition, edit.seen)
            require_current(db, edition, edit.snapshot_id)
            save_edit(db, edition, edit)
        book = as_revision(book, published_book(db, edition)).model_copy(update={"evaluation": evaluation})
        save_draft(db, book, snapshot_id, [subject.key for subject in subjects], known_at)
        if standing(store, edition).state in ("passed", "published"):
            store.artifacts.delete(draft_folder(edition))
        else:
            write_book(store.artifacts, draft_folder(edition), book)
    return True


def _with_judge(
    models: Models, book: Book, material: Material, measured: dict[str, Score]
) -> tuple[Book, dict[str, Score]]:
    try:
        return book, judged(models, book, material, measured) if book.chapters else measured
    except Unanswered as failure:
        return book.model_copy(update={"fallbacks": (*book.fallbacks, f"the scores ({failure.reason})")}), measured


def _evaluation(
    book: Book, material: Material, measured: dict[str, Score], config: Config, subjects: list[Subject]
) -> Evaluation:
    scores = {name: round(score.value, 3) for name, score in measured.items()}
    overall = round(sum(WEIGHTS[name] * value for name, value in scores.items()), 3)
    reasons = [
        *(f"A check failed: {fault}." for fault in check_blocks(book.checked_blocks, material).faults),
        *model_reasons(book),
        *score_reasons(overall, scores, config.quality_thresholds),
        *content_reasons(subjects, material),
    ]
    return Evaluation(
        overall=overall,
        passed=overall >= config.quality_thresholds.min_overall_score,
        scores=scores,
        reasons={name: score.reason for name, score in measured.items()},
        review_reasons=tuple(reasons),
    )


def cited_vectors(db: Database, book: Book, material: Material) -> dict[str, Vectors]:
    posts = (material.posts[source.post_id] for source in book.sources)
    subjects = {post.post_id: text for post in posts if (text := subject_text(post))}
    vectors = vectors_for(db, material.snapshot.embedding_model, list(subjects.values()))
    return dict(zip(subjects, vectors, strict=True))
