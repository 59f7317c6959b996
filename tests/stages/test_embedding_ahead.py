from collections import Counter

import numpy as np
import pytest
from tests.local.waiting import wait_until

from xbook.config.settings import DEFAULT_EMBEDDING_MODEL
from xbook.embedding.embedder import Embedder
from xbook.errors import InputError
from xbook.memory import vectors

TEXTS = [f"The bridge toll rises by {number} cents." for number in range(40)]


class Counting(Embedder):
    def __init__(self):
        super().__init__(DEFAULT_EMBEDDING_MODEL)
        self.calls = []

    def _embed_one(self, text):
        self.calls.append(text)
        return super()._embed_one(text)


def test_texts_begun_ahead_give_the_same_vectors_and_are_embedded_once():
    embedder = Counting()
    embedder.begin(TEXTS + TEXTS[:5])
    wait_until(lambda: embedder.calls)
    assert np.array_equal(embedder.embed(TEXTS[::-1]), Counting().embed(TEXTS[::-1]))
    assert Counter(embedder.calls) == Counter(TEXTS)


def test_only_texts_with_no_stored_vector_are_begun(store, monkeypatch):
    vectors.vectors_for(store.db, DEFAULT_EMBEDDING_MODEL, TEXTS[:2])
    embedder = Counting()
    monkeypatch.setattr(vectors, "embedder_for", lambda _: embedder)
    vectors.begin_vectors_for(store.db, DEFAULT_EMBEDDING_MODEL, TEXTS[:3])
    assert wait_until(lambda: embedder.calls)[0] == TEXTS[2]
    assert store.db.value("SELECT count(*) FROM vectors") == 2


def test_a_missing_model_fails_whoever_asks_for_the_vectors(tmp_path):
    embedder = Embedder(str(tmp_path))
    embedder.begin(TEXTS)
    with pytest.raises(InputError, match=r"has no tokenizer\.json"):
        embedder.embed(TEXTS)
