"""Paraphrases that seem to deny what their posts affirm, or the reverse. It is a hint from wording, in English."""

import re
from collections.abc import Iterable, Iterator

from xbook.book.snapshot import Material
from xbook.book.text import Block
from xbook.stages.evaluate.statements import Statement, content_roots, shares_language, statements_in

_DENIAL = re.compile(r"\b(?:not(?! (?:only|just)\b)|never|cannot)\b|n['’]t\b", re.I)
# The other ways in which either side may put the same denial.
_NEGATIVE = re.compile(
    rf"{_DENIAL.pattern}|\b(?:no|none|nobody|nothing|neither|nor|without|against|rather than|instead of|zero|unable"
    r"|(?:refus|declin|fail|oppos|reject|den[iy]|doubt|disput|stop|block|lack)\w*|(?:do|ca|wo|is|does|did)nt)\b",
    re.I,
)
_FOR = re.compile(r"\b(?:support(?:s|ed|ing)?|back(?:ed|ing)|endors\w+|agree[sd]?|favou?r\w*)\b", re.I)
_AGAINST = re.compile(r"\b(?:oppos(?:e[sd]?|ing)|against|disagree[sd]?|reject\w*)\b", re.I)
_SENTENCE_END = re.compile(r"[.!?]\s")
_CLAUSE_END = re.compile(r"[.!?,;:—]|\b(?:but|because|while)\b", re.I)
# A negation bears on about this many of the words that follow it.
_REACH = 2


def paraphrases_in(blocks: Iterable[Block], material: Material) -> list[Statement]:
    statements = statements_in(blocks, material) if shares_language(material) else ()
    return [entry for entry in statements if entry.posts and len(content_roots(entry.own_words)) > _REACH]


def reverses(statement: Statement) -> bool:
    ours, theirs = statement.own_words, ". ".join(f"{post.text}. {post.context}" for post in statement.posts)
    return _adds_denial(ours, theirs) or _drops_denial(ours, theirs) or _changes_side(ours, theirs)


def _adds_denial(ours: str, theirs: str) -> bool:
    """One of our clauses denies something, and the posts' sentences most like it deny nothing, or something else."""
    sentences = _SENTENCE_END.split(theirs)
    denied_there = {root for roots in _after(theirs, _NEGATIVE) for root in roots}
    affirmed = set(content_roots(theirs)) - denied_there
    for clause in filter(_DENIAL.search, _CLAUSE_END.split(ours)):
        roots = set(content_roots(clause))
        shared = [len(roots.intersection(content_roots(sentence))) for sentence in sentences]
        if not any(
            _NEGATIVE.search(text) for text, count in zip(sentences, shared, strict=True) if count == max(shared)
        ):
            return True
        if any(denied and affirmed.issuperset(denied[:_REACH]) for denied in _after(clause, _DENIAL)):
            return True
    return False


def _drops_denial(ours: str, theirs: str) -> bool:
    """A clause of ours affirms words that the posts use only to deny them."""
    clauses = [set(content_roots(clause)) for clause in _CLAUSE_END.split(ours) if not _NEGATIVE.search(clause)]
    denials = [roots for roots in _after(theirs, _DENIAL) if roots]
    everything, heads = content_roots(theirs), [roots[0] for roots in denials]
    return any(
        clause.issuperset(roots[:_REACH])
        for roots in denials
        if everything.count(roots[0]) == heads.count(roots[0])
        for clause in clauses
    )


def _changes_side(ours: str, theirs: str) -> bool:
    """We say for, where the posts only say against, or the reverse."""
    for said, opposite in ((_FOR, _AGAINST), (_AGAINST, _FOR)):
        if said.search(ours) and not said.search(theirs):
            before = {root for roots in _after(theirs, opposite) for root in roots[:_REACH]}
            if any(before.intersection(roots[:_REACH]) for roots in _after(ours, said)):
                return True
    return False


def _after(text: str, cue: re.Pattern[str]) -> Iterator[list[str]]:
    """The words from each cue to the end of its clause."""
    for clause in _CLAUSE_END.split(text):
        for match in cue.finditer(clause):
            yield content_roots(clause[match.end() :])
