"""Whether the accounts named beside a paraphrase, or above a quote, are the ones who spoke."""

import re
from collections.abc import Iterator, Sequence
from itertools import pairwise

from xbook.book.snapshot import Material
from xbook.book.text import Block, BlockQuote, Citation, Mention, Paragraph, Words
from xbook.posts import Post, handle_key
from xbook.stages.evaluate.statements import Statement, content_roots, is_lead_in, post_roots, statements_in

_TURN = re.compile(r";|\b(?:but|while|whereas|though|although)\b|, and\b")


def attribution_faults(blocks: Sequence[Block], material: Material) -> list[str]:
    """A quote's own speaker is left to the quote check."""
    sentences = (fault for statement in statements_in(blocks, material) for fault in _sentence_faults(statement))
    return [*sentences, *_lead_in_faults(blocks)]


def _sentence_faults(statement: Statement) -> Iterator[str]:
    posts = {post.post_id: post for post in statement.posts}
    named: set[str] = set()
    for span in statement.spans:
        if isinstance(span, Mention):
            named.add(handle_key(span.handle))
        elif isinstance(span, Citation) and (post := posts.get(span.post_id)):
            # A citation ahead of every name answers to the whole sentence's.
            speakers = named or set(map(handle_key, statement.named))
            if speakers and handle_key(post.handle) not in speakers:
                yield f"post {post.post_id} by @{post.handle} is reported as another account's"
    for handle in statement.named:
        if statement.posts and not any(_appears_in(handle, post) for post in statement.posts):
            yield f"@{handle} is named beside posts that neither come from nor mention that account"
    if traded := _traded(statement):
        yield f"@{traded[0]} and @{traded[1]} each seem to be given the other's point"


def _traded(statement: Statement) -> list[str]:
    """Citations at the end of "@ana said this, but @bo said that" do not say whose is which. The words may."""
    roots: dict[str, set[str]] = {}
    for post in statement.posts:
        roots.setdefault(post.handle, set()).update(post_roots(post))
    if len(roots) != 2:
        return []
    text = "".join(span.text if isinstance(span, Words | Mention) else " " for span in statement.spans)
    leads = dict.fromkeys(roots, 0)
    for clause in _TURN.split(text):
        named = [handle for handle in roots if re.search(rf"@{re.escape(handle)}\b", clause)]
        if len(named) == 1:
            words = set(content_roots(re.sub(r"@\S+", " ", clause)))
            leads[named[0]] += sum(len(words & said) * (1 if who in named else -1) for who, said in roots.items())
    return list(leads) if max(leads.values()) < 0 else []


def _appears_in(handle: str, post: Post) -> bool:
    others = (post.parent, post.embedded, post.embedded.quoted if post.embedded else None)
    authors = [post.handle, *(other.handle for other in others if other and other.handle)]
    key = handle_key(handle)
    return key in map(handle_key, authors) or f"@{key}" in f"{post.text} {post.context}".lower()


def _lead_in_faults(blocks: Sequence[Block]) -> Iterator[str]:
    for block, after in pairwise(blocks):
        if isinstance(block, Paragraph) and is_lead_in(block) and isinstance(after, BlockQuote):
            named = next((span.handle for span in block.spans if isinstance(span, Mention)), None)
            if named and handle_key(named) != handle_key(after.quote.speaker):
                yield f"a quote by @{after.quote.speaker} is introduced as @{named}'s"
