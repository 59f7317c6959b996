"""Stored vectors, keyed by model and text hash, so that nothing is embedded twice."""

from collections.abc import Sequence

import numpy as np

from xbook.embedding.embedder import Vectors, embedder_for
from xbook.embedding.text import text_hash
from xbook.errors import XbookError
from xbook.storage.database import Database


def packed(vector: Vectors) -> bytes:
    return vector.astype("<f4").tobytes()


def unpacked(stored: bytes | memoryview) -> Vectors:
    return np.frombuffer(stored, dtype="<f4")


def vectors_for(db: Database, model: str, texts: Sequence[str]) -> Vectors:
    """One row a text. Embeds and stores those that are new."""
    if not texts:
        return np.zeros((0, 0), dtype=np.float32)
    hashes = [text_hash(text) for text in texts]
    found = _stored_vectors(db, model, hashes)
    missing = dict(sorted((key, text) for key, text in zip(hashes, texts, strict=True) if key not in found))
    found.update(zip(missing, embedder_for(model).embed(list(missing.values())), strict=True))
    db.execute_many(
        "INSERT INTO vectors (model, text_hash, vector) VALUES %s ON CONFLICT DO NOTHING",
        [(model, key, packed(found[key])) for key in missing],
    )
    return np.stack([found[key] for key in hashes])


def begin_vectors_for(db: Database, model: str, texts: Sequence[str]) -> None:
    """Starts in the background what a later `vectors_for` in this process would wait for. It stores nothing."""
    by_hash = {text_hash(text): text for text in texts}
    found = _stored_vectors(db, model, list(by_hash))
    embedder_for(model).begin([text for key, text in by_hash.items() if key not in found])


def _stored_vectors(db: Database, model: str, hashes: list[str]) -> dict[str, Vectors]:
    stored = db.rows("SELECT text_hash, vector FROM vectors WHERE model = %s AND text_hash = ANY(%s)", [model, hashes])
    return {row.text_hash: unpacked(row.vector) for row in stored}


def require_stored_embedding(db: Database, model: str) -> None:
    stored = stored_model(db)
    if stored not in (None, model):
        raise XbookError(
            f"embedding.model is {model}, but the stored vectors are from {stored}. "
            "Run `xbook reindex` to rebuild them, or set it back."
        )


def stored_model(db: Database) -> str | None:
    """The model behind the themes and the search index."""
    model: str | None = db.value("SELECT value FROM settings WHERE name = 'embedding_model'")
    return model
