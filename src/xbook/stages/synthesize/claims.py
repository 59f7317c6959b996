"""Has a model name the day's themes, state their claims, and sort the posts on them."""

import json
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from pydantic import BaseModel

from xbook.agents.showing import fallback
from xbook.agents.sorting import record_verdicts, sort_posts
from xbook.book.prose import label_fault
from xbook.book.snapshot import Fallback
from xbook.language.sentences import squeezed
from xbook.llm.models import Models
from xbook.llm.request import Item, Request, Unanswered
from xbook.memory.claims import claims_of_theme, configured_claims, save_found_claim
from xbook.memory.facts import MEMORY_LOCK
from xbook.memory.sensitive import classify_claims, from_x_api, withheld_claims
from xbook.memory.themes import rename_themes
from xbook.posts import Text
from xbook.stages.synthesize.day import Day

_MOST_THEMES = 14
_POINTS_A_THEME = 14
_KNOWN_CLAIMS_SHOWN = 6
_CLAIMS_A_THEME = 3
_NAME_WORDS, _DESCRIPTION_WORDS, _CLAIM_WORDS = 8, 45, 30


class NamedTheme(BaseModel):
    id: str
    name: Text
    description: Text
    known_claims: list[str]
    new_claims: list[Text]


class Themes(BaseModel):
    themes: list[NamedTheme]


@dataclass
class _Theme:
    theme_id: int
    post_ids: list[str]
    name: str
    known_claims: dict[str, tuple[str, str]]
    """Id and text, by the short id that the model is shown."""


def points_on(day: Day, post_ids: list[str], kind: str) -> list[str]:
    """What the analyses say of these posts, with every account's first point before any account's second."""
    wanted = set(post_ids)
    ranked = [
        (rank, f"@{handle}: {point.text}")
        for handle, account in day.accounts.items()
        if account.analysis.reading
        for rank, point in enumerate(p for p in getattr(account.analysis.reading, kind) if wanted & set(p.post_ids))
    ]
    return [text for _, text in sorted(ranked, key=lambda entry: entry[0])[:_POINTS_A_THEME]]


def find_claims(day: Day, models: Models, themes: Mapping[int, list[str]]) -> list[Fallback]:
    """Stores names, claims and observations. The model sees analyses here, and posts only to sort them."""
    shown = _leading_themes(day, models, themes)
    if not shown:
        return []
    try:
        reply = models.ask("synthesizer", _request(day, shown), Themes, lambda reply: _faults(day, shown, reply))
    except Unanswered as failure:
        return [fallback("the themes' names and claims", failure)]
    claims, asked = _store(day, shown, reply)
    classify_claims(day.db, day.plan.config, claims)
    withheld = withheld_claims(day.db)
    for post_id in from_x_api(day.db, asked):
        asked[post_id] = [claim_id for claim_id in asked[post_id] if claim_id not in withheld]
    posts = [post for post_id, post in day.posts.items() if post.text and asked.get(post_id)]
    found = sort_posts(models, "synthesizer", posts, claims, asked)
    record_verdicts(day.db, found.verdicts, day.posts, day.account_ids, models.name_for("synthesizer"))
    if not found.failure:
        return []
    piece = "the stances of some posts" if found.verdicts else "the posts' stances"
    return [fallback(piece, found.failure)]


def _leading_themes(day: Day, models: Models, themes: Mapping[int, list[str]]) -> dict[str, _Theme]:
    def voices(post_ids: list[str]) -> int:
        return len({day.posts[post_id].handle for post_id in post_ids if day.posts[post_id].text})

    ranked = sorted(themes.items(), key=lambda theme: (-voices(theme[1]), -len(theme[1])))
    leading = [
        (theme_id, posts) for theme_id, posts in ranked if voices(posts) > 1 and points_on(day, posts, "insights")
    ]
    shown, count = {}, 0
    for number, (theme_id, post_ids) in enumerate(leading[:_MOST_THEMES], start=1):
        name, known = _as_first_seen(day, models, theme_id, post_ids)
        aliased = {f"c{count + n}": claim for n, claim in enumerate(known.items(), start=1)}
        shown[f"t{number}"] = _Theme(theme_id, post_ids, name, aliased)
        count += len(known)
    return shown


def _as_first_seen(day: Day, models: Models, theme_id: int, post_ids: list[str]) -> tuple[str, dict[str, str]]:
    """The theme's name and claims before the reply changed them, so that a retry asks the same and is replayed."""
    name = day.db.value("SELECT name FROM themes WHERE theme_id = %s", [theme_id])
    now = json.dumps([name, claims_of_theme(day.db, theme_id, _KNOWN_CLAIMS_SHOWN)], ensure_ascii=False)
    name, known = json.loads(models.first_seen([theme_id, post_ids], now, post_ids))
    live = day.db.column("SELECT claim_id FROM claims WHERE claim_id = ANY(%s) AND merged_into IS NULL", [list(known)])
    return name, {claim_id: text for claim_id, text in known.items() if claim_id in live}


def _request(day: Day, shown: Mapping[str, _Theme]) -> Request:
    material = []
    for alias, theme in reversed(list(shown.items())):
        insights = points_on(day, theme.post_ids, "insights")
        full = {
            "id": alias,
            "called": theme.name,
            "known_claims": {short: text for short, (_, text) in theme.known_claims.items()},
            "insights": insights,
            "suggested_claims": points_on(day, theme.post_ids, "claims"),
        }
        material.append(Item(full, full | {"insights": insights[:3], "suggested_claims": []}))
    config = day.plan.config
    settings = {"language": config.model.language, "already_followed": list(configured_claims(config.claims).values())}
    return Request(
        prompt="themes",
        post_ids=[post_id for theme in shown.values() for post_id in theme.post_ids],
        config={key: value for key, value in settings.items() if value},
        material=material,
    )


def _faults(day: Day, shown: Mapping[str, _Theme], reply: Themes) -> list[str]:
    known = [named for named in reply.themes if named.id in shown]
    missing = [alias for alias in shown if alias not in {named.id for named in known}]
    faults = [f"The reply leaves out {', '.join(missing)}."] if missing else []
    for named in known:
        posts = [day.posts[post_id] for post_id in shown[named.id].post_ids]
        texts = [("name", named.name, _NAME_WORDS), ("description", named.description, _DESCRIPTION_WORDS)]
        texts += [("claim", claim, _CLAIM_WORDS) for claim in named.new_claims]
        faults += [
            f"{named.id}: a {kind} {fault}."
            for kind, text, most in texts
            if (fault := label_fault(text, posts, most, day.plan.config.model.language))
        ]
    return faults


def _store(day: Day, shown: Mapping[str, _Theme], reply: Themes) -> tuple[dict[str, str], dict[str, list[str]]]:
    """Returns the claims' texts by id, and each post's claims."""
    claims: dict[str, str] = {}
    asked: dict[str, list[str]] = defaultdict(list)
    named_themes = {named.id: named for named in reply.themes if named.id in shown}
    known = {short: claim for theme in shown.values() for short, claim in theme.known_claims.items()}
    followed = configured_claims(day.plan.config.claims).values()
    with day.db.transaction(lock=MEMORY_LOCK):
        names = {
            shown[alias].theme_id: (squeezed(t.name), squeezed(t.description)) for alias, t in named_themes.items()
        }
        rename_themes(day.db, day.plan.edition, names)
        for alias, named in named_themes.items():
            theme = shown[alias]
            own = dict([known[short] for short in named.known_claims if short in known][:_CLAIMS_A_THEME])
            new = [text for claim in named.new_claims if (text := squeezed(claim).rstrip(".")) not in followed]
            own |= {save_found_claim(day.db, text, theme.theme_id): text for text in new[: _CLAIMS_A_THEME - len(own)]}
            claims |= own
            for post_id in theme.post_ids if own else ():
                asked[post_id] += own
    return claims, asked
