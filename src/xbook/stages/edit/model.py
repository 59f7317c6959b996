"""A model checks each sentence against the posts that it cites, and sends the chapter back to the writer."""

from typing import Literal

from pydantic import BaseModel

from xbook.agents.drafts import Draft, ReadDraft, Sentence
from xbook.agents.writer import Writer
from xbook.book.edition import Chapter
from xbook.book.snapshot import ChapterPlan, Material
from xbook.book.text import Heading, cited_in
from xbook.book.wording import counted
from xbook.llm.models import Models
from xbook.llm.request import Request, Unanswered
from xbook.memory.snapshots import first_draft, save_round
from xbook.posts import Text
from xbook.storage.database import Database

# Past this share of sentences cut, what is left may not read as a whole.
_DOUBTFUL_CUTS = 0.25


class Objection(BaseModel):
    sentence: int
    problem: Text


class Critique(BaseModel):
    unsupported: list[Objection]
    supported: list[int]
    title_is_supported: bool
    accuracy: Text | None
    coherence: Text | None
    tone: Text | None
    length: Text | None
    format: Text | None
    verdict: Literal["accept", "revise"]


class Review(BaseModel):
    """All that was said of one draft."""

    code: list[Objection]
    editor: Critique

    @property
    def cut(self) -> frozenset[int]:
        return frozenset(objection.sentence for objection in (*self.code, *self.editor.unsupported))


class Editor:
    def __init__(self, db: Database, models: Models, material: Material, plan: ChapterPlan) -> None:
        self._db, self._models, self._material, self._plan = db, models, material, plan
        self._writer = Writer(models, material, plan)

    def edit(self, max_revisions: int, extractive: Chapter) -> Chapter:
        """Prose that no editor has read is never printed: the extractive chapter takes its place."""
        read = self._writer.read(
            Draft.model_validate(first_draft(self._db, self._material.snapshot, self._plan.number))
        )
        return self._settled(read, max_revisions, extractive)

    def send_back(self, draft: Draft, note: str, max_revisions: int, extractive: Chapter) -> Chapter:
        """Has the writer revise `draft` as a reviewer asks, and edits the result. Raises Unanswered."""
        read = self._writer.write({"draft": draft.model_dump(), "mend": [], "critique": {"reviewer": note}})
        return self._settled(read, max_revisions, extractive, note)

    def _settled(self, read: ReadDraft, max_revisions: int, extractive: Chapter, note: str | None = None) -> Chapter:
        def save(turn: int, draft: Draft, review: Review | None) -> None:
            # The stored rounds are what a rerun starts from, so those of a reviewer's request stay out.
            if note is None:
                save_round(self._db, self._material, self._plan.number, turn, draft, review)

        rounds: list[tuple[ReadDraft, Review]] = []
        try:
            for turn in range(max_revisions + 1):
                if turn:
                    read = self._writer.write(_notes(*rounds[-1], note))
                    save(turn, read.draft, None)
                review = self._review(read)
                save(turn, read.draft, review)
                rounds.append((read, review))
                if not review.cut and review.editor.verdict == "accept":
                    break
        except Unanswered as failure:
            if not rounds:
                return extractive.model_copy(update={"fallback": f"its editor failed, as {failure.reason}"})
        # The latest of those with the least to cut.
        read, review = min(reversed(rounds), key=lambda entry: len(entry[1].cut) / len(entry[0].sentences))
        return self._finished(read, review, len(rounds) - 1, extractive)

    def _finished(self, read: ReadDraft, review: Review, revisions: int, extractive: Chapter) -> Chapter:
        chapter, cut = self._writer.chapter(read, review.cut), len(review.cut)
        if not cited_in(chapter.blocks):
            return extractive.model_copy(update={"fallback": "the posts supported none of its sentences"})
        note = (
            f"A model found {len(read.sentences) - cut} of {counted(len(read.sentences), 'sentence')} supported, "
            f"after {counted(revisions, 'revision')}.{' The rest were cut.' if cut else ''}"
        )
        doubt = None
        if cut > _DOUBTFUL_CUTS * len(read.sentences):
            doubt = f"{counted(cut, 'sentence')} of {len(read.sentences)} had to be cut"
        elif not review.editor.title_is_supported:
            doubt = "the editor found its title or a heading unsupported"
        elif review.editor.verdict == "revise" and not review.editor.unsupported:
            doubt = "the editor asked for a revision that it did not get"
        summary = chapter.summary or extractive.summary
        return chapter.model_copy(update={"summary": summary, "editor_notes": (note,), "doubt": doubt})

    def _review(self, read: ReadDraft) -> Review:
        code = [Objection(sentence=number, problem=fault) for number, fault in read.faults.items()]
        return Review(code=code, editor=self._critique(read, read.sound))

    def _critique(self, read: ReadDraft, sentences: list[Sentence]) -> Critique:
        """A sentence is judged only with its posts in full, so a chapter too long for one request goes in halves."""
        request, numbers = self._request(read, sentences), {sentence.number for sentence in sentences}
        if len(sentences) > 1 and len(self._models.batches("editor", request, Critique)) > 1:
            middle = len(sentences) // 2
            return _merged(self._critique(read, sentences[:middle]), self._critique(read, sentences[middle:]))

        def faults(critique: Critique) -> list[str]:
            judged = {*critique.supported, *(objection.sentence for objection in critique.unsupported)}
            missing = ", ".join(map(str, sorted(numbers - judged)))
            return [f"Put each of these sentences under supported or unsupported: {missing}."] if missing else []

        critique = self._models.ask("editor", request, Critique, faults)
        real = [objection for objection in critique.unsupported if objection.sentence in numbers]
        return critique.model_copy(update={"unsupported": real})

    def _request(self, read: ReadDraft, sentences: list[Sentence]) -> Request:
        shown, chapter = self._writer.shown, self._writer.chapter(read)
        cited = dict.fromkeys(post_id for sentence in sentences for post_id in sentence.post_ids)
        return Request(
            prompt="editor",
            post_ids=list(cited),
            config=self._writer.request.config,
            task={
                "title": chapter.title,
                "headings": [block.text for block in chapter.blocks if isinstance(block, Heading)],
                "words": {"target": self._plan.word_target, "written": chapter.word_count},
                **self._writer.facts,
                "must_not": self._writer.brief.must_not,
                "sentences": {str(sentence.number): sentence.text for sentence in sentences},
            },
            material=[shown.item(alias) for alias, post_id in shown.aliases.items() if post_id in cited],
        )


def _merged(first: Critique, second: Critique) -> Critique:
    both = {
        "unsupported": first.unsupported + second.unsupported,
        "supported": first.supported + second.supported,
        # Half a chapter's posts may not bear its title out.
        "title_is_supported": first.title_is_supported or second.title_is_supported,
    }
    return (first if first.verdict == "revise" else second).model_copy(update=both)


def _notes(read: ReadDraft, review: Review, note: str | None) -> dict[str, object]:
    texts = {sentence.number: sentence.text for sentence in read.sentences}
    objections = [*review.code, *review.editor.unsupported]
    return {
        "draft": read.draft.model_dump(),
        "mend": [{"sentence": texts[entry.sentence], "problem": entry.problem} for entry in objections],
        "critique": review.editor.model_dump(
            include={"accuracy", "coherence", "tone", "length", "format"}, exclude_none=True
        )
        | ({"reviewer": note} if note else {}),
    }
