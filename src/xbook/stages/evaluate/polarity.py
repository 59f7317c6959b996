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
_CLAUSE_END = re.compile(r"[.!?,;:—\n]|\bbut\b", re.I)
_REACH = 2


def paraphrases_in(blocks: Iterable[Block], material: Material) -> list[Statement]:
    statements = statements_in(blocks, material) if shares_language(material) else ()
    return [entry for entry in statements if entry.posts and len(content_roots(entry.own_words)) > _REACH]


def reverses(statement: Statement) -> bool:
    ours, theirs = statement.own_words, "\n".join(f"{post.text}\n{post.context}" for post in statement.posts)
    if _DENIAL.search(ours) and not _NEGATIVE.search(theirs):
        return True
    return _contradicts(ours, theirs) or (not _NEGATIVE.search(ours) and _contradicts(theirs, ours, only_once=True))


def _contradicts(text: str, other: str, *, only_once: bool = False) -> bool:
    """`text` denies a word that `other` uses and nowhere denies."""
    affirmed = set(content_roots(other)) - {root for roots in _denied(other, _NEGATIVE) for root in roots}
    everything = content_roots(text)
    return any(
        affirmed.issuperset(roots[:_REACH])
        if only_once and everything.count(roots[0]) == 1
        else not only_once and not affirmed.isdisjoint(roots[:_REACH])
        for roots in _denied(text, _DENIAL)
        if roots
    )


def _denied(text: str, negation: re.Pattern[str]) -> Iterator[list[str]]:
    """The words from each negation to the end of its clause."""
    for clause in _CLAUSE_END.split(text):
        for match in negation.finditer(clause):
            yield content_roots(clause[match.end() :])
