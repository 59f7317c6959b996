"""The part of a model's answer that the book's sentence checker can stand behind."""

import re
from dataclasses import dataclass, field

from xbook.book.prose import Sources, Unsupported, read_sentence
from xbook.book.snapshot import Material, Outline, Snapshot
from xbook.book.text import Citation, Mention, Paragraph, Quote, Spans, cited_in, closed_up
from xbook.book.wording import local
from xbook.config.calendar import DAY, Window
from xbook.posts import Post
from xbook.tools.desk import Desk

NO_EVIDENCE = "NO EVIDENCE"

_REASONING = re.compile(r"\A.*</think(?:ing)?>", re.S)
_BULLET = re.compile(r"^\s*(?:[-*•]|\d{1,2}[.)])\s+")
_CITED_END = re.compile(r"([.!?][”\"]?(?:\s?\[p[\dp,; ]+\])+|\[p[\dp,; ]+\][.!?])\s+(?=[^\s\[])")
_LONGEST_SHOWN = 200
_MOST_FAULTS = 12


@dataclass(frozen=True)
class Answer:
    sentences: list[Spans] = field(default_factory=list)
    sources: list[Post] = field(default_factory=list)
    """In order of first citation."""
    faults: list[str] = field(default_factory=list)
    """For the model alone, as they repeat what was cut."""
    cut: int = 0
    finds_nothing: bool = False
    label: str | None = None
    """What its calls are accounted under, if it took any."""

    @property
    def text(self) -> str:
        numbers = {post.post_id: number for number, post in enumerate(self.sources, start=1)}
        return " ".join(
            "".join(
                (f"“{' '.join(span.text.split())}”{mark}" if isinstance(span, Quote) else span.text)
                + (f"[{numbers[span.post_id]}]" if isinstance(span, Quote | Citation) else "")
                for span, mark in closed_up(sentence)
            )
            for sentence in self.sentences
        )


def read_answer(reply: str, desk: Desk, *, has_looked: bool, label: str) -> Answer:
    lines = _CITED_END.sub("\\1\n", _REASONING.sub("", reply)).splitlines()
    written = list(dict.fromkeys(_BULLET.sub("", line).strip() for line in lines if line.strip()))
    if not has_looked:
        return Answer(faults=["You have read nothing yet. Use the tools, then answer."], cut=len(written), label=label)
    if written and _finds_nothing(written[0]):
        return Answer(finds_nothing=True, label=label)
    if not desk.seen.posts:
        fault = f"No tool has shown you a post. Search for some, or reply with just: {NO_EVIDENCE}"
        return Answer(faults=[fault], finds_nothing=True, label=label)
    sources, sentences, faults, follows_cut = _sources(desk), [], [], False
    for text in written:
        try:
            sentences.append(_cited_sentence(text, sources, follows_cut=follows_cut))
            follows_cut = False
        except Unsupported as fault:
            follows_cut = True
            faults.append(f"{text[:_LONGEST_SHOWN]} -> {fault}")
    cited = [sources.material.posts[post_id] for post_id in cited_in(Paragraph(spans=spans) for spans in sentences)]
    complaints = faults[:_MOST_FAULTS] if written else ["The answer was empty."]
    return Answer(sentences, cited, complaints, cut=len(faults), label=label)


def _finds_nothing(line: str) -> bool:
    """A cited sentence may begin "No evidence" too."""
    line = line.strip("`*")
    return (line if "[p" in line else line.upper()).startswith(NO_EVIDENCE)


def _cited_sentence(text: str, sources: Sources, *, follows_cut: bool) -> Spans:
    """A book may have sentences that cite nothing, because an editor reads them. An answer has no editor."""
    spans = read_sentence(text, sources)
    if not cited_in([Paragraph(spans=spans)]):
        raise Unsupported("It cites no post. End it with the ids of its posts, as in [p1], or drop it.")
    # "She added" must not come to follow someone else.
    if follows_cut and not any(isinstance(span, Mention) for span in spans):
        raise Unsupported("It names nobody, and follows a faulty sentence. Name its author by @handle.")
    return spans


def _sources(desk: Desk) -> Sources:
    """The checker takes its year and time zone from a snapshot, so it gets one with no stories."""
    config, posts = desk.config, {post.post_id: post for post in desk.seen.posts.values()}
    latest = max(post.posted_at for post in posts.values())
    snapshot = Snapshot(
        edition=str(local(latest, config.schedule.timezone).date()),
        window=Window(start=latest - DAY, end=latest),
        timezone=config.schedule.timezone,
        settings=config.book_settings,
        embedding_model=config.embedding.model,
        coverage=(),
        account_ids={},
        stories=(),
        gone_quiet=(),
        debates=(),
        published_subjects=(),
        outline=Outline(chapters=(), short_items=(), story_weights={}, quotable_accounts=0),
    )
    return Sources(Material(snapshot, posts), desk.seen.aliases)
