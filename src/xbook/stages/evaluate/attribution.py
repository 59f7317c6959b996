"""Whether the accounts named beside a paraphrase, or above a quote, are the ones who spoke."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from xbook.book.snapshot import Material
from xbook.book.text import Block, BlockQuote, Citation, Mention, Paragraph
from xbook.posts import Post, handle_key
from xbook.stages.evaluate.statements import Statement, is_lead_in, statements_in


def attribution_faults(blocks: Sequence[Block], material: Material) -> list[str]:
    """A quote's own speaker is left to the quote check."""
    sentences = (fault for statement in statements_in(blocks, material) for fault in _sentence_faults(statement))
    return [*sentences, *_lead_in_faults(blocks)]


def _sentence_faults(statement: Statement) -> Iterator[str]:
    cited = {span.post_id for span in statement.spans if isinstance(span, Citation)}
    named = {handle_key(handle) for handle in statement.named}
    for post in statement.posts:
        if named and post.post_id in cited and handle_key(post.handle) not in named:
            yield f"post {post.post_id} by @{post.handle} is reported as another account's"
    for handle in statement.named:
        if statement.posts and not any(_appears_in(handle, post) for post in statement.posts):
            yield f"@{handle} is named beside posts that neither come from nor mention that account"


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
