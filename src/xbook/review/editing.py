"""A reviewer's changes to a draft. Each makes a new draft, which waits for a verdict of its own."""

from xbook.agents.drafts import Draft, DraftParagraph
from xbook.agents.showing import Shown
from xbook.book.edition import Book, Chapter
from xbook.book.prose import Unsupported
from xbook.book.snapshot import Brief, Material
from xbook.book.text import Heading, lines_in
from xbook.errors import InputError
from xbook.memory.drafts import draft_as_seen
from xbook.memory.edits import Edit, EditKind, edits_of, standing_edits
from xbook.memory.snapshots import current_snapshot, edition_lock, material_for
from xbook.review.pieces import as_typed, pieces_of, sentences_of
from xbook.review.retyping import retyped
from xbook.stages.edit import rewrite_chapter
from xbook.stages.evaluate import evaluate_edition
from xbook.storage.store import Store

NOT_REWRITTEN = (
    "No model writes this edition, so the chapter is unchanged. The edition is held, and shows your note: "
    "edit or drop the chapter, or approve it as it is."
)

_EDITED = "A reviewer edited its text."
_LONGEST_NOTE = 2000


class OpenDraft:
    """One change by one reviewer, to the draft whose hash starts with `content`."""

    def __init__(self, store: Store, edition: str, reviewer: str, content: str | None) -> None:
        self.store, self.edition, self.reviewer = store, edition, reviewer
        with store.db.transaction(lock=edition_lock(edition)):
            self.book: Book = draft_as_seen(store, edition, content).book
            self.snapshot, self.snapshot_id, _ = current_snapshot(store.db, edition)

    def drop(self, number: int) -> None:
        self._chapter(number)
        if len(self.book.chapters) == 1:
            raise InputError("That is the only chapter. Reject the edition instead.")
        self._save("drop", number)

    def drop_story(self, theme_id: int) -> None:
        """All its chapters, even the book's last: the draft is then held with what is left."""
        for number in [chapter.number for chapter in self.book.chapters if chapter.theme_id == theme_id]:
            self._save("drop", number)
            self.book = draft_as_seen(self.store, self.edition, None).book

    def restore(self, number: int) -> None:
        """Undoes every edit of the chapter."""
        if number not in standing_edits(edits_of(self.store.db, self.edition), self.snapshot_id):
            raise InputError(f"No reviewer has changed chapter {number} of edition {self.edition}.")
        self._save("restore", number)

    def edit(self, key: str, text: str) -> None:
        """Empty text cuts the piece."""
        places = {piece.key: (chapter, piece) for chapter in self.book.chapters for piece in pieces_of(chapter)}
        if key not in places:
            raise InputError(f"No chapter has a piece {key}. `xbook review show {self.edition}` numbers them.")
        chapter, piece = places[key]
        try:
            edited = retyped(self.book, chapter, piece, text, material_for(self.store.db, self.snapshot))
        except Unsupported as fault:
            raise InputError(f"The edit of {key} was refused. {fault}") from None
        if edited == chapter:
            raise InputError(f"That is what {key} already says.")
        self._save("text", chapter.number, edited if _EDITED in edited.editor_notes else _noted(edited, _EDITED), key)

    def send_back(self, number: int, note: str) -> bool:
        """Whether the chapter was rewritten, which takes a model. Without one, the edition is held with the note."""
        chapter, plan = self._chapter(number), self.snapshot.chapter(number)
        if not 0 < len(note.strip()) <= _LONGEST_NOTE:
            raise InputError(f"Say what should change, in up to {_LONGEST_NOTE:,} characters.")
        if not (self.snapshot.models and plan and plan.brief):
            self._save("send_back", number, _noted(chapter, "A reviewer sent it back. No model rewrote it."), note)
            return False
        material = material_for(self.store.db, self.snapshot, plan)
        rewritten = rewrite_chapter(self.store, material, plan, _as_draft(chapter, plan.brief, material), note)
        self._save("send_back", number, _noted(rewritten, "A model rewrote it on a reviewer's note."), note)
        return True

    def _chapter(self, number: int) -> Chapter:
        chapters = {chapter.number: chapter for chapter in self.book.chapters}
        if number not in chapters:
            present = ", ".join(map(str, chapters)) or "none"
            raise InputError(f"Edition {self.edition} has no chapter {number}. Its chapters: {present}.")
        return chapters[number]

    def _save(self, kind: EditKind, number: int, chapter: Chapter | None = None, note: str | None = None) -> None:
        edit = Edit(
            snapshot_id=self.snapshot_id,
            seen=self.book.content_hash,
            kind=kind,
            reviewer=self.reviewer,
            number=number,
            chapter=chapter,
            note=note,
        )
        evaluate_edition(self.store, self.edition, edit)


def _noted(chapter: Chapter, note: str) -> Chapter:
    return chapter.model_copy(update={"editor_notes": (*chapter.editor_notes, note)})


def _as_draft(chapter: Chapter, brief: Brief, material: Material) -> Draft:
    """The chapter as it now stands, earlier edits included, in the form and with the ids that the writer uses."""
    posts = (material.posts[post_id] for post_id in (*brief.earlier, *brief.evidence))
    aliases = Shown(posts, material.snapshot.timezone).alias_of
    paragraphs = [
        DraftParagraph(
            heading=before.text if isinstance(before, Heading) else None,
            sentences=[as_typed(sentence, aliases) for line in lines_in([block]) for sentence in sentences_of(line)],
        )
        for before, block in zip([None, *chapter.blocks], chapter.blocks, strict=False)
        if not isinstance(block, Heading)
    ]
    return Draft(paragraphs=paragraphs, summary=as_typed(chapter.summary, aliases))
