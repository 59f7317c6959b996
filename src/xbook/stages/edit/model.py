"""A model checks each sentence against the posts that it cites, and sends the chapter back to the writer."""

from xbook.agents.critique import Critic, Review, Settled
from xbook.agents.drafts import Draft, ReadDraft, Sentence
from xbook.agents.writer import Writer
from xbook.book.edition import Chapter
from xbook.book.snapshot import ChapterPlan, Material
from xbook.book.text import Heading, cited_in
from xbook.book.wording import counted
from xbook.llm.models import Models
from xbook.llm.request import Request, Unanswered
from xbook.memory.snapshots import first_draft, save_round
from xbook.storage.database import Database


class Editor:
    def __init__(self, db: Database, models: Models, material: Material, plan: ChapterPlan) -> None:
        self._db, self._models, self._material, self._plan = db, models, material, plan
        self._writer = Writer(models, material, plan)

    def edit(self, max_revisions: int, extractive: Chapter) -> Chapter:
        """Prose that no editor has read is never printed: the extractive chapter takes its place."""
        draft = Draft.model_validate(first_draft(self._db, self._material.snapshot, self._plan.number))
        return self._settled(self._writer.read(draft), max_revisions, extractive)

    def send_back(self, draft: Draft, note: str, max_revisions: int, extractive: Chapter) -> Chapter:
        """Has the writer revise `draft` as a reviewer asks, and edits the result. Raises Unanswered."""
        read = self._writer.write({"draft": draft.model_dump(), "mend": [], "critique": {"reviewer": note}})
        return self._settled(read, max_revisions, extractive, note)

    def _settled(self, read: ReadDraft, max_revisions: int, extractive: Chapter, note: str | None = None) -> Chapter:
        def save(turn: int, draft: Draft, review: Review | None) -> None:
            # The stored rounds are what a rerun starts from, so those of a reviewer's request stay out.
            if note is None:
                save_round(self._db, self._material, self._plan.number, turn, draft, review)

        try:
            settled = Critic(self._models, self._request, self._writer.write).settle(read, max_revisions, note, save)
        except Unanswered as failure:
            return extractive.model_copy(update={"fallback": f"its editor failed, as {failure.reason}"})
        return self._finished(settled, extractive)

    def _finished(self, settled: Settled, extractive: Chapter) -> Chapter:
        read, review, _ = settled
        chapter = self._writer.chapter(read, review.cut)
        if not cited_in(chapter.blocks):
            return extractive.model_copy(update={"fallback": "the posts supported none of its sentences"})
        doubt = None
        if settled.lost_too_much:
            doubt = f"{counted(settled.lost, 'sentence')} of {len(read.sentences)} had to be cut"
        elif not review.editor.title_is_supported:
            doubt = "the editor found its title or a heading unsupported"
        elif review.editor.verdict == "revise" and not review.editor.unsupported:
            doubt = "the editor asked for a revision that it did not get"
        summary = chapter.summary or extractive.summary
        return chapter.model_copy(update={"summary": summary, "editor_notes": (settled.note,), "doubt": doubt})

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
