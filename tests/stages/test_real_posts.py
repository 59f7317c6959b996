import json
import re
from collections import Counter
from html import unescape

from sklearn.metrics import adjusted_rand_score
from tests.feeds import EDITION, config_for, post, write_posts
from tests.pipeline import make_edition, remember_edition

from xbook.book.text import quotes_in


def rows_in(folder):
    return [row for file in sorted(folder.glob("*.json")) for row in json.loads(file.read_text())]


def assert_sound(book, rows):
    by_id = {row["id"]: row for row in rows}
    for quote in quotes_in(book.blocks):
        row = by_id[quote.post_id]
        assert (row["screen_name"], row["text"].startswith("RT @")) == (quote.speaker, False)
        assert quote.text in unescape(re.split(r" QT @", row["text"])[0])
    cited = [len(chapter.sources) for chapter in book.chapters]
    assert 3 <= len(cited) <= 7
    assert max(cited) <= 0.4 * sum(cited)


def test_a_usual_day(store, real_data, markdown):
    book = make_edition(store, config_for(real_data / "usual"), "2020-10-14")
    assert_sound(book, rows_in(real_data / "usual"))
    assert 1500 <= book.word_count <= 3000
    assert "short of its target" in markdown(store, "2020-10-14")


def test_a_tenfold_day(store, real_data):
    rows = rows_in(real_data / "large")
    busiest = [handle for handle, _ in Counter(row["screen_name"] for row in rows).most_common(200)]
    book = make_edition(store, config_for(real_data / "large", target_accounts=busiest), "2020-10-15")
    assert_sound(book, rows)
    assert 4000 <= book.word_count <= 6000


def test_themes_match_clusters_that_people_labelled(store, real_data, tmp_path):
    lines = (real_data / "labelled/clustering-tweet89/dev.tsv").read_text().splitlines()
    labels, texts = zip(*(line.split("\t") for line in lines), strict=True)
    posts = [post(text, f"a{number % 5}", number) for number, text in enumerate(texts)]
    remember_edition(store, config_for(write_posts(tmp_path / "posts.jsonl", posts)), EDITION)
    themes = dict(store.db.rows("SELECT post_id, theme_id::text FROM xbook.post_themes"))
    assert adjusted_rand_score(labels, [themes.get(entry.post_id, entry.post_id) for entry in posts]) >= 0.92
