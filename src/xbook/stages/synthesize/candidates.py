"""The passages that a book could quote, each with the thread that continues it and the answers to it."""

import math
import re
from collections import Counter, defaultdict
from collections.abc import Collection
from dataclasses import dataclass, field
from statistics import median

from xbook.book.snapshot import Excerpt
from xbook.language.passages import LONG_WORDS, QUOTABLE, SHORT_WORDS, Passage, best_passage
from xbook.language.sentences import sentences
from xbook.memory.threads import find_threads, thread_roots
from xbook.posts import Post, handle_key
from xbook.stages.synthesize.day import Day

PRIORITY_WEIGHTS = {"high": 1.5, "medium": 1.0, "low": 0.6}

_MOST_CONTINUATIONS = 2
_MOST_ANSWERS = 3
# After the post that it answers, a few words can be enough.
_QUOTABLE_AS_ANSWER = 0.25
_REPEATED_SENTENCE_WORDS = 6


@dataclass(eq=False)
class Candidate:
    post: Post
    opening: Excerpt
    appeal: float
    """Its quality, raised by its account's priority and by the notice that it drew."""
    followers: list[Excerpt] = field(default_factory=list)

    @property
    def post_id(self) -> str:
        return self.post.post_id

    @property
    def excerpts(self) -> tuple[Excerpt, ...]:
        return self.opening, *self.followers

    def shortened(self, max_words: int) -> Passage | None:
        long, short = self.opening.passage, best_passage(self.post, max_words)
        # Only the long cut was checked for repeats, so the short one must lie within it.
        if short and long.start <= short.start and short.end <= long.end:
            quality = min(short.quality, long.quality)
            return short.model_copy(update={"quality": quality}) if quality >= QUOTABLE else None
        return None


def priorities(day: Day) -> dict[str, float]:
    return {account.handle: PRIORITY_WEIGHTS[account.priority] for account in day.plan.accounts}


def find_candidates(day: Day, reserved: Collection[Passage], muted: Collection[str]) -> dict[str, Candidate]:
    """By post id, best first. No sentence is offered twice, nor a `reserved` passage or a `muted` post."""
    max_words = SHORT_WORDS if day.plan.config.book_settings.style == "summary" else LONG_WORDS
    taken = {*muted, *(passage.post_id for passage in reserved)}
    said = _Said([passage.of(day.posts[passage.post_id]) for passage in reserved if passage.post_id in day.posts])
    echoes = _echoes(day)
    ranked = sorted(_standing_alone(day, max_words, echoes), key=lambda candidate: -candidate.appeal)
    chosen = {
        candidate.post_id: candidate
        for candidate in ranked
        if candidate.post_id not in taken and said.add(candidate.opening.passage.of(candidate.post))
    }
    for post, target_id, follows in _responses(day):
        target = chosen.get(target_id)
        if target and post.post_id not in taken and _has_room(target, follows):
            standalone = chosen.get(post.post_id)
            passage = best_passage(post, max_words, in_context=True)
            floor = _QUOTABLE_AS_ANSWER if follows == "answers" else QUOTABLE
            if passage and passage.quality >= floor and said.add(passage.of(post), again=bool(standalone)):
                excerpt = {"passage": passage, "follows": follows, "echoes": echoes[post.post_id]}
                target.followers.append(Excerpt.model_validate(excerpt))
                target.followers.sort(key=lambda follower: follower.follows == "answers")
                target.appeal *= 1.4 if follows == "answers" else 1.1
                chosen.pop(post.post_id, None)
    return chosen


def _standing_alone(day: Day, max_words: int, echoes: Counter[str]) -> list[Candidate]:
    weights, candidates = priorities(day), []
    continuations = find_threads(day.posts.values())
    for handle, account in day.accounts.items():
        posts = [day.posts[post_id] for post_id in account.post_ids if post_id in day.posts]
        usual = median([post.engagement.total for post in posts if post.engagement] or [0])
        for quote in account.analysis.quotes:
            post = day.posts.get(quote.passage.post_id)
            if post is None or post.post_id not in day.vectors:
                continue
            passage = quote.passage if quote.passage.words <= max_words else best_passage(post, max_words)
            if passage and post.post_id in continuations:
                passage = _without_its_thread(passage, post)
            if passage and passage.quality >= QUOTABLE:
                # Against the account's own median, so that a large following does not decide.
                noticed = ((post.engagement.total + 1) / (usual + 1)) ** 0.1 if post.engagement else 1
                echoed = 1 + 0.25 * math.log2(1 + echoes[post.post_id])
                appeal = passage.quality * weights[handle] * noticed * echoed
                candidates.append(Candidate(post, Excerpt(passage=passage, echoes=echoes[post.post_id]), appeal))
    return candidates


def _without_its_thread(passage: Passage, post: Post) -> Passage:
    """The middle of a thread leans on its start, and may begin in mid-sentence."""
    return passage.model_copy(update={"quality": passage.quality * (0.4 if passage.of(post)[0].islower() else 0.8)})


def _echoes(day: Day) -> Counter[str]:
    reposts = {
        (post.embedded.post_id, post.handle)
        for post in day.posts.values()
        if post.kind == "repost"
        and post.embedded
        and post.embedded.post_id
        and handle_key(post.embedded.handle or "") != handle_key(post.handle)
    }
    return Counter(post_id for post_id, _ in reposts)


def _responses(day: Day) -> list[tuple[Post, str, str]]:
    """Oldest first: a post, the post whose exchange it could join, and how."""
    roots = thread_roots(find_threads(day.posts.values()))
    responses = []
    for post in day.posts.values():
        reference = post.parent if post.kind == "reply" else post.embedded
        target = day.posts.get(reference.post_id or "") if reference and post.text else None
        if post.post_id in roots:
            responses.append((post, roots[post.post_id], "continues"))
        elif target and target.handle != post.handle and target.order < post.order:
            responses.append((post, target.post_id, "answers"))
    return responses


def _has_room(target: Candidate, follows: str) -> bool:
    most = _MOST_ANSWERS if follows == "answers" else _MOST_CONTINUATIONS
    return sum(follower.follows == follows for follower in target.followers) < most


class _Said:
    """Spots a passage that repeats a sentence, or most of the wording, of an earlier one."""

    def __init__(self, texts: list[str]) -> None:
        self._sentences: set[tuple[str, ...]] = set()
        self._holders: dict[tuple[str, ...], list[int]] = defaultdict(list)
        self._count = 0
        for text in texts:
            self.add(text)

    def add(self, text: str, *, again: bool = False) -> bool:
        """`again` is for a post that was accepted before, in another cut."""
        words = _words(text)
        runs = {words[start : start + 3] for start in range(max(1, len(words) - 2))}
        parts = (_words(span.of(text)) for span in sentences(text))
        whole = {words, *(part for part in parts if len(part) >= _REPEATED_SENTENCE_WORDS)}
        shared = Counter(holder for run in runs for holder in self._holders[run][:20])
        if not again and (whole & self._sentences or max(shared.values(), default=0) > 0.45 * len(runs)):
            return False
        self._sentences |= whole
        self._count += 1
        for run in runs:
            self._holders[run].append(self._count)
        return True


def _words(text: str) -> tuple[str, ...]:
    return tuple(re.findall(r"\w+", text.lower()))
