"""The claims on which no stance is stored for posts from the X API. docs/terms.md gives the reason."""

from collections.abc import Collection, Mapping

from xbook.config.settings import Config
from xbook.embedding.embedder import embedder_for
from xbook.language.sensitive import SENSITIVE_SUBJECTS, SENSITIVE_WORDS
from xbook.storage.database import Database

# Low, since withholding a harmless stance costs less than storing a barred one.
_NEAR_A_SUBJECT = 0.28


def classify_claims(db: Database, config: Config, claims: Mapping[str, str], marked: Collection[str] = ()) -> None:
    """`claims` gives texts by id. `marked` are the ids that the operator calls sensitive."""
    if config.source.files and not db.value("SELECT 1 FROM posts WHERE source = 'x' LIMIT 1"):
        return
    is_allowed = config.source.x.store_sensitive_stances
    withheld = [key for key, text in claims.items() if not is_allowed and (key in marked or is_sensitive(text, config))]
    db.execute(
        "UPDATE claims SET is_withheld = claim_id = ANY(%(withheld)s) "
        "WHERE claim_id = ANY(%(claims)s) AND is_withheld <> (claim_id = ANY(%(withheld)s))",
        {"withheld": withheld, "claims": list(claims)},
    )


def is_sensitive(text: str, config: Config) -> bool:
    own = [word for topic in config.review.sensitive_topics for word in (topic.name, *topic.keywords)]
    if SENSITIVE_WORDS.search(text) or any(word.lower().removesuffix("s") in text.lower() for word in own):
        return True
    claim, *subjects = embedder_for(config.embedding.model).embed([text, *SENSITIVE_SUBJECTS, *own])
    return any(claim @ subject >= _NEAR_A_SUBJECT for subject in subjects)


def withheld_claims(db: Database) -> set[str]:
    return set(db.column("SELECT claim_id FROM claims WHERE is_withheld"))


def from_x_api(db: Database, post_ids: Collection[str]) -> set[str]:
    return set(db.column("SELECT post_id FROM posts WHERE post_id = ANY(%s) AND source = 'x'", [list(post_ids)]))
