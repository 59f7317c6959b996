"""Text to search terms: word stems, and handles and hashtags as they are written.

Postgres' own parser drops @ and #, splits at underscores and skips <anything in angle brackets>, so only its
stemmer is used.
"""

import re
import unicodedata
from collections.abc import Iterable, Iterator, Sequence

from xbook.language.sentences import LINK
from xbook.posts import Post
from xbook.storage.database import Database

MOST_QUERY_TERMS = 32
_LONGEST_TERM = 100

_ACCENTS = re.compile("[\u0300-\u036f]")
_UNSPACED = re.compile("[\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff]+")
_WORD = re.compile(r"\w+")
# A Bluesky handle is a domain name.
_BARE_DOMAIN = re.compile(r"[a-z0-9-]+(?:\.[a-z0-9-]+)+")
_MARKED = re.compile(rf"(?<![a-z0-9_])(?:@{_BARE_DOMAIN.pattern}|@[a-z0-9_]+|#\w+)")


def post_terms(db: Database, posts: Sequence[Post]) -> list[list[str]]:
    """For each post, with repeats. A handle or hashtag also counts as a word, so it is found without its mark."""
    texts = [_folded(" ".join(_searchable(post))) for post in posts]
    words = [list(_words(text)) for text in texts]
    stems = _stems(db, (word for found in words for word in found))
    return [
        [*_marked(text), *_run_on_handles(text), *(stems[word] for word in found if word in stems)]
        for text, found in zip(texts, words, strict=True)
    ]


def query_terms(db: Database, query: str) -> list[str]:
    text = _folded(query).strip()
    if _BARE_DOMAIN.fullmatch(text) and db.value("SELECT 1 FROM accounts WHERE lower(handle) = %s", [text]):
        text = f"@{text}"
    words = list(_words(_MARKED.sub(" ", text)))
    stems = _stems(db, words)
    terms = [*_marked(text), *(stems[word] for word in words if word in stems)]
    # Stop words are not indexed, but one that is the whole query can be a handle, as WHO is.
    return list(dict.fromkeys(terms or [f"@{word}" for word in words if len(words) == 1]))[:MOST_QUERY_TERMS]


def is_marked(term: str) -> bool:
    return term.startswith(("@", "#"))


def _searchable(post: Post) -> Iterator[str]:
    yield f"@{post.handle} {post.text}"
    embedded = post.embedded
    while embedded:
        yield f"@{embedded.handle or ''} {embedded.text or ''}"
        embedded = embedded.quoted


def _folded(text: str) -> str:
    bare = _ACCENTS.sub("", unicodedata.normalize("NFKD", text)).casefold()
    return LINK.sub(" ", unicodedata.normalize("NFC", bare))


def _marked(text: str) -> Iterator[str]:
    return (found[:_LONGEST_TERM] for found in _MARKED.findall(text))


def _run_on_handles(text: str) -> Iterator[str]:
    """What looks like a Bluesky handle may be an X handle with no space after it, as in "@ana.Thanks"."""
    return (re.split("[.-]", term)[0] for term in _marked(text) if "." in term)


def _words(text: str) -> Iterator[str]:
    yield from (word[:_LONGEST_TERM] for word in _WORD.findall(_UNSPACED.sub(" ", text)))
    # Scripts without spaces are indexed as overlapping pairs of characters.
    for run in _UNSPACED.findall(text):
        yield from (run[start : start + 2] for start in range(max(len(run) - 1, 1)))


def _stems(db: Database, words: Iterable[str]) -> dict[str, str]:
    """Stop words have none."""
    select = "SELECT word, stem FROM unnest(%s::text[]) word, unnest(ts_lexize('english_stem', word)) stem"
    return dict(db.rows(select, [list(set(words))]))
