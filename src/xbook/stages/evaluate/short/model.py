"""A model writes a short edition from the book, under a chapter's checks and critique."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import groupby

from pydantic import BaseModel

from xbook.agents.critique import Critic
from xbook.agents.drafts import Draft, DraftParagraph, ReadDraft, Sentence
from xbook.agents.showing import Shown
from xbook.book.edition import Book, Chapter
from xbook.book.prose import Sources
from xbook.book.short import Form, Part, ShortEdition
from xbook.book.short_text import MOST_CHAPTERS, ShortText, as_line
from xbook.book.snapshot import Material
from xbook.book.text import Paragraph, Spans, cited_in, joined, lines_in
from xbook.llm.models import Models
from xbook.llm.request import Request, Unanswered
from xbook.stages.evaluate.short.extractive import opening

_POSTS_A_CHAPTER = 8


class ShortPart(BaseModel):
    chapter: int
    sentences: list[str]


class ShortDraft(BaseModel):
    parts: list[ShortPart]
    opening: str


class ShortWriter:
    def __init__(self, models: Models, book: Book, material: Material, form: Form) -> None:
        self._models, self._book, self._material, self._form = models, book, material, form
        self._text = ShortText(book)
        self._chapters = {chapter.number: chapter for chapter in book.chapters[:MOST_CHAPTERS]}
        self._lines = {number: _first_lines(chapter) for number, chapter in self._chapters.items()}
        cited = [post_id for lines in reversed(self._lines.values()) for post_id in _cited(lines)]
        posts = (material.posts[post_id] for post_id in cited if post_id in material.posts)
        self._shown = Shown(posts, material.snapshot.timezone)
        self._replies: dict[ReadDraft, ShortDraft] = {}

    def edition(self, max_revisions: int) -> ShortEdition:
        """Raises Unanswered, also where too little of it stands."""
        settled = Critic(self._models, self._editor_request, self._write).settle(self._write(), max_revisions)
        read, cut = settled.read, settled.review.cut
        parts = self._parts(self._replies[read], read.kept(cut))
        if settled.lost_too_much or len(parts) < 2 or self._text.excess(self._form, parts) > 0:
            raise Unanswered("too many of its sentences had to be cut")
        return ShortEdition(form=self._form, parts=tuple(parts), engine="model", editor_notes=(settled.note,))

    def _write(self, notes: Mapping[str, object] | None = None) -> ReadDraft:
        chapters = [
            {"chapter": number, "title": chapter.title, "text": list(map(self._typed, self._lines[number]))}
            for number, chapter in self._chapters.items()
        ]
        task: dict[str, object] = {"form": self._form, "title": self._book.title, "chapters": chapters}
        if notes:
            task["revise"] = {**notes, "draft": next(reversed(self._replies.values())).model_dump()}
        request = Request("short", list(self._shown.alias_of), self._voice, task=task, material=self._shown.items())
        reply = self._models.ask("writer", request, ShortDraft, self._reply_faults)
        read = self._read(reply)
        self._replies[read] = reply
        return read

    def _reply_faults(self, reply: ShortDraft) -> list[str]:
        numbers = [part.chapter for part in reply.parts]
        if not numbers or len(set(numbers)) < len(numbers) or not set(numbers) <= self._chapters.keys():
            return [f"Write at most one part for each of the chapters {', '.join(map(str, self._chapters))}."]
        read = self._read(reply)
        return [] if read.is_worth_editing else read.complaints

    def _read(self, reply: ShortDraft) -> ReadDraft:
        paragraphs = [DraftParagraph(heading=None, sentences=part.sentences) for part in reply.parts]
        draft = Draft(paragraphs=paragraphs, summary=reply.opening)
        read = ReadDraft(draft, Sources(self._material, self._shown.aliases))
        fitting: list[Sentence] = []
        # The opening is read last and printed first.
        for sentence in sorted(read.sound, key=lambda sentence: sentence.paragraph is not None):
            if fault := self._misfit(reply, fitting, sentence):
                read.sentences[sentence.number - 1] = replace(sentence, spans=(), fault=fault)
            else:
                fitting.append(sentence)
        return read

    def _misfit(self, reply: ShortDraft, before: list[Sentence], sentence: Sentence) -> str | None:
        if sentence.paragraph is not None:
            chapter = self._chapters[reply.parts[sentence.paragraph].chapter]
            if not sentence.post_ids or not set(sentence.post_ids) <= set(chapter.sources):
                return f"It must cite posts of chapter {chapter.number}, and no others."
        excess = self._text.excess(self._form, self._parts(reply, [*before, sentence]))
        return f"With it, the text is {excess} characters too long. Shorten it, or drop it." if excess > 0 else None

    def _parts(self, reply: ShortDraft, sentences: list[Sentence]) -> list[Part]:
        first, parts = opening(self._book), []
        for index, group in groupby(sentences, key=lambda sentence: sentence.paragraph):
            spans = joined(sentence.spans for sentence in group)
            if index is None:
                first = Part(spans=spans)
            else:
                parts.append(Part(chapter=reply.parts[index].chapter, spans=spans))
        return [first, *parts]

    def _editor_request(self, read: ReadDraft, sentences: list[Sentence]) -> Request:
        cited = dict.fromkeys(post_id for sentence in sentences for post_id in sentence.post_ids)
        task = {
            "form": self._form,
            "title": self._book.title,
            "headings": [self._chapters[part.chapter].title for part in self._replies[read].parts],
            "sentences": {str(sentence.number): sentence.text for sentence in sentences},
        }
        material = [self._shown.item(alias) for alias, post_id in self._shown.aliases.items() if post_id in cited]
        return Request("editor", list(cited), self._voice, task=task, material=material)

    @property
    def _voice(self) -> dict[str, object]:
        return self._material.snapshot.voice.model_dump(exclude_none=True)

    def _typed(self, line: Spans) -> str:
        aliases = filter(None, map(self._shown.alias_of.get, _cited([line])))
        return as_line(line) + "".join(f"[{alias}]" for alias in aliases)


def _first_lines(chapter: Chapter) -> list[Spans]:
    """Its line in the brief, and as much of its start as shows the story."""
    lines = [chapter.summary]
    for line in lines_in(chapter.blocks):
        if len(_cited(lines)) < _POSTS_A_CHAPTER:
            lines.append(line)
    return lines


def _cited(lines: Iterable[Spans]) -> list[str]:
    return cited_in(Paragraph(spans=line) for line in lines)
