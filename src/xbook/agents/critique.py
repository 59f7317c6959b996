"""The loop in which a model checks each sentence against the posts that it cites, and a writer mends it."""

from collections.abc import Callable, Mapping
from typing import Literal, NamedTuple

from pydantic import BaseModel

from xbook.agents.drafts import Draft, ReadDraft, Sentence
from xbook.book.wording import counted
from xbook.llm.models import Models
from xbook.llm.request import Request, Unanswered
from xbook.posts import Text

# Past this share of sentences cut, what is left may not read as a whole.
_DOUBTFUL_CUTS = 0.25

RequestFor = Callable[[ReadDraft, list[Sentence]], Request]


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


class Settled(NamedTuple):
    read: ReadDraft
    review: Review
    revisions: int

    @property
    def lost(self) -> int:
        """The sentences cut, with those that leaned on them."""
        return len(self.read.sentences) - len(self.read.kept(self.review.cut))

    @property
    def lost_too_much(self) -> bool:
        return self.lost > _DOUBTFUL_CUTS * len(self.read.sentences)

    @property
    def note(self) -> str:
        written, cut = len(self.read.sentences), len(self.review.cut)
        return (
            f"A model found {written - cut} of {counted(written, 'sentence')} supported, "
            f"after {counted(self.revisions, 'revision')}.{' The rest were cut.' if cut else ''}"
        )


class Critic:
    def __init__(
        self, models: Models, request_for: RequestFor, rewrite: Callable[[Mapping[str, object]], ReadDraft]
    ) -> None:
        self._models, self._request_for, self._rewrite = models, request_for, rewrite

    def settle(
        self,
        read: ReadDraft,
        max_revisions: int,
        note: str | None = None,
        save: Callable[[int, Draft, Review | None], None] = lambda *_: None,
    ) -> Settled:
        """`note` is a reviewer's, which every revision heeds. Raises Unanswered if no draft was checked."""
        rounds: list[tuple[ReadDraft, Review]] = []
        try:
            for turn in range(max_revisions + 1):
                if turn:
                    read = self._rewrite(_notes(*rounds[-1], note))
                    save(turn, read.draft, None)
                code = [Objection(sentence=number, problem=fault) for number, fault in read.faults.items()]
                review = Review(code=code, editor=self._critique(read, read.sound))
                save(turn, read.draft, review)
                rounds.append((read, review))
                if not review.cut and review.editor.verdict == "accept":
                    break
        except Unanswered:
            if not rounds:
                raise
        # The latest of those with the least to cut.
        read, review = min(reversed(rounds), key=lambda entry: len(entry[1].cut) / len(entry[0].sentences))
        return Settled(read, review, len(rounds) - 1)

    def _critique(self, read: ReadDraft, sentences: list[Sentence]) -> Critique:
        """A sentence is judged only with its posts in full, so a text too long for one request goes in halves."""
        request, numbers = self._request_for(read, sentences), {sentence.number for sentence in sentences}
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
