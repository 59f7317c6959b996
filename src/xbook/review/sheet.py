"""All that a reviewer is shown of one edition, on the page and on the command line."""

import re
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property

from xbook.book.checks import line_faults
from xbook.book.edition import Chapter
from xbook.book.short import ShortEdition
from xbook.book.snapshot import Debate, Material
from xbook.config.anthology import theme_of
from xbook.errors import InputError
from xbook.memory.drafts import Standing, has_draft, previous_draft, published_book, standing, why_no_draft
from xbook.memory.edits import Edit, edits_of, standing_edits
from xbook.memory.posts import load_posts
from xbook.memory.snapshots import current_snapshot, edition_lock, material_for
from xbook.render.short import short_as_text
from xbook.review.changes import Change, changes_between
from xbook.review.pieces import Piece, pieces_in, pieces_of
from xbook.review.verdicts import decisions_on
from xbook.storage.store import Store

_DEEDS = {
    "drop": "dropped chapter {}",
    "restore": "restored chapter {}",
    "text": "edited chapter {}",
    "send_back": "sent chapter {} back",
    "stance": "corrected a stance",
}


@dataclass(frozen=True)
class Section:
    title: str
    pieces: list[Piece]
    chapter: Chapter | None = None
    """None for the parts that code computes, which cannot be edited."""


class Sheet:
    def __init__(self, store: Store, edition: str, *, published: bool = False) -> None:
        db = store.db
        self.material: Material | None = None
        """None where only the published book is shown, as it is past retention."""
        with db.transaction(lock=edition_lock(edition)):
            self._published, snapshot_id = published_book(db, edition), ""
            if has_draft(db, edition) and not (published and self._published):
                draft = standing(store, edition)
                snapshot, snapshot_id, _ = current_snapshot(db, edition)
                self.material = material_for(db, snapshot)
            elif self._published:
                draft = Standing("published", [], self._published)
            else:
                raise InputError(why_no_draft(db, edition))
            self.state, self.reasons, self.book = draft.state, draft.reasons, draft.book
            self._decisions = decisions_on(store, edition)
            # An edit that was carried to a new outline is stored once for each.
            edits = edits_of(db, edition)
            self._edits = list({edit.made_at: edit for edit in edits}.values())
            self.standing_edits: dict[int, Edit] = standing_edits(edits, snapshot_id)
            self._snapshot_id = snapshot_id
            self._previous = previous_draft(db, self.book)
        self.numbers = {source.post_id: source.number for source in self.book.sources}
        self.posts = self.material.posts if self.material else load_posts(db, self.numbers)
        self.decision = next((each for each in self._decisions if each.content_hash == self.book.content_hash), None)

    @property
    def is_of_one_story(self) -> bool:
        return theme_of(self.book.edition) is not None

    @cached_property
    def sections(self) -> list[Section]:
        book = self.book
        computed = [
            Section("What changed", pieces_in(book.changes, "changes")),
            Section("Short items", pieces_in(book.short_items, "items")),
        ]
        chapters = [Section(chapter.title, pieces_of(chapter), chapter) for chapter in book.chapters]
        return [*chapters, *(section for section in computed if section.pieces)]

    @property
    def short_editions(self) -> list[tuple[ShortEdition, str]]:
        """Each with its text, which a verdict releases too."""
        return [(short, short_as_text(self.book, short.form)) for short in self.book.short_editions]

    @property
    def history(self) -> list[tuple[datetime, str, str]]:
        """When, who and what, for every edit and verdict, the latest first."""
        events = [
            (edit.made_at, edit.reviewer, _DEEDS[edit.kind].format(edit.number), edit.note) for edit in self._edits
        ]
        events += [
            (
                each.decided_at,
                each.reviewer,
                f"{each.verdict} draft {each.content_hash[:12]} (verdict {each.verdict_id})",
                each.reason,
            )
            for each in self._decisions
        ]
        dated = [(when, who, f"{what}: {note}" if note else what) for when, who, what, note in events if when]
        return sorted(dated, reverse=True)

    def notes_on(self, number: int) -> list[Edit]:
        """The notes with which the chapter was sent back."""
        sent = (edit for edit in self._edits if edit.kind == "send_back" and edit.snapshot_id == self._snapshot_id)
        return [edit for edit in sent if edit.number == number and number in self.standing_edits]

    @property
    def revises(self) -> bool:
        return self._published is not None and self.state != "published"

    @property
    def dropped(self) -> dict[int, str]:
        """Titles, by number."""
        plans = self.material.snapshot.outline.chapters if self.material else ()
        kept = {chapter.number for chapter in self.book.chapters}
        return {plan.number: plan.title for plan in plans if plan.number not in kept}

    @cached_property
    def flagged(self) -> list[tuple[Section, Piece, list[str]]]:
        """The pieces that the hold is about, each with why."""
        pieces = ((section, piece) for section in self.sections for piece in section.pieces)
        found = ((section, piece, self._flags(section, piece)) for section, piece in pieces)
        return [entry for entry in found if entry[2]] if self.state != "published" else []

    @property
    def stances(self) -> list[tuple[Debate, dict[str, str]]]:
        """Each claim, with the stance read from each post that the book rests a position on."""
        found = []
        for debate in self.material.snapshot.debates if self.material else ():
            read: dict[str, str] = {position.post_id: position.stance for position in debate.positions}
            for turn in debate.reversals:
                read[turn.before.post_id] = "against" if turn.stance == "for" else "for"
                read[turn.after.post_id] = turn.stance
            found.append((debate, read))
        return found

    @cached_property
    def changes(self) -> dict[str, list[Change]]:
        """By what the draft is compared with."""
        books = {"the previous draft": self._previous, "the published revision": self._published}
        distinct = {book.content_hash: (name, book) for name, book in books.items() if book}
        compared = {name: changes_between(book, self.book) for name, book in distinct.values()}
        return {name: changes for name, changes in compared.items() if changes and self.state != "published"}

    def _flags(self, section: Section, piece: Piece) -> list[str]:
        faults = line_faults(piece.spans, self.material) if self.material else []
        flags = [f"A check failed: {fault}." for fault in faults]
        if piece.kind == "title" and section.chapter and section.chapter.doubt:
            flags.append(f"In this chapter, {section.chapter.doubt}.")
        for post_id in piece.post_ids:
            named = re.compile(rf"(?<![\w-]){re.escape(post_id)}(?![\w-])")
            flags += [reason for reason in self.reasons if "post" in reason and named.search(reason)]
            flags += [
                f"It is read as {read[post_id]} “{debate.text}”."
                for debate, read in self.stances
                if post_id in read and any(debate.text in reason for reason in self.reasons)
            ]
        return list(dict.fromkeys(flags))
