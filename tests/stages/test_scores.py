"""Each kind of damage, on the sample's editions from both engines. benchmarks/calibration.py does it on real posts."""

from random import Random

import pytest
from tests.feeds import changed, post
from tests.model_server import model_server
from tests.pipeline import make_edition
from tests.replay import replaying
from tests.spoiling import SPOILERS
from tests.spoiling.trials import outcome, stored_edition, trials

from xbook.book.snapshot import Material
from xbook.book.text import Citation, Mention, Paragraph, Words, compose, joined
from xbook.cli.running import SAMPLE_EDITIONS
from xbook.config.settings import QualityThresholds
from xbook.stages.evaluate.attribution import attribution_faults
from xbook.stages.evaluate.padding import padded_share
from xbook.stages.evaluate.polarity import reverses
from xbook.stages.evaluate.rubric import score_book
from xbook.stages.evaluate.statements import Statement
from xbook.stages.evaluate.triggers import score_reasons

FALSE_FACTS = ("altered quote", "swapped speaker", "wrong number")
IN_ANY_CHAPTER = ("off-theme chapter", "drifting chapter", "dropped main theme", "padding: filler", "padding: repeats")


@pytest.fixture(scope="module")
def extractive(_published_sample):
    return [stored_edition(_published_sample.db, day) for day in SAMPLE_EDITIONS]


@pytest.fixture(scope="module")
def prose(new_store, sample_config):
    store, day = new_store(), SAMPLE_EDITIONS[0]
    with pytest.MonkeyPatch.context() as patch, model_server(patch, replaying()):
        make_edition(store, changed(sample_config, model={"name": "replayed"}), day)
    yield [stored_edition(store.db, day)]
    store.db.close()


@pytest.fixture(params=["extractive", "prose"])
def editions(request):
    return request.getfixturevalue(request.param)


def in_each_chapter(edition, kind):
    return list(trials(edition, kind, [[at] for at in range(len(edition.book.chapters))]))


def throughout(edition, kind):
    (trial,) = trials(edition, kind, [range(len(edition.book.chapters))])
    return trial


def test_sound_editions_score_well_and_pass(editions):
    for edition in editions:
        scores, is_held = outcome(*edition)
        assert min(scores.values()) > 0.85
        assert not is_held


@pytest.mark.parametrize("kind", FALSE_FACTS)
def test_one_false_fact_holds_the_book(editions, kind):
    found = in_each_chapter(editions[-1], kind)
    assert len(found) > 2
    assert all(trial.is_lowered and trial.is_held for trial in found)


@pytest.mark.parametrize("kind", IN_ANY_CHAPTER)
def test_damage_to_any_chapter_lowers_its_score(editions, kind):
    found = in_each_chapter(editions[-1], kind)
    assert found
    assert all(trial.fall > 0.03 for trial in found)


def test_a_book_padded_throughout_is_held_though_its_facts_are_right(editions):
    assert throughout(editions[-1], "padding: repeats").is_held


def test_one_low_score_holds_a_book_unless_the_config_asks_for_less():
    scores = {"source_accuracy": 1, "thematic_coherence": 0.4, "readability": 1}
    assert list(score_reasons(0.85, scores, QualityThresholds())) == [
        "The score for thematic coherence, 0.400, is under 0.5."
    ]
    assert not list(score_reasons(0.85, scores, QualityThresholds(min_overall_score=0.3)))


def test_a_story_with_no_weight_is_missed_too(extractive):
    book, material, vectors = extractive[0]
    *kept, last = book.chapters
    outline = material.snapshot.outline
    weights = {theme_id: weight for theme_id, weight in outline.story_weights.items() if theme_id != last.theme_id}
    snapshot = material.snapshot.model_copy(update={"outline": outline.model_copy(update={"story_weights": weights})})
    shorter = book.model_copy(update={"chapters": tuple(kept)})
    assert outcome(shorter, Material(snapshot, material.posts), vectors).scores["completeness"] < 0.95


def test_shuffled_paragraphs_lower_coherence(editions):
    assert throughout(editions[-1], "shuffled paragraphs").is_lowered


def test_negated_paraphrases_lower_source_accuracy(prose):
    assert throughout(prose[0], "negated paraphrase").fall > 0.03


def test_spoilers_leave_the_facts_alone_unless_that_is_their_kind(editions):
    """Or a failed check would pass for a score that works."""
    book, material, vectors = editions[-1]
    for kind, (spoil, dimension) in SPOILERS.items():
        if dimension != "source_accuracy":
            spoiled = spoil(book, material, [0], Random(kind))
            assert outcome(spoiled, material, vectors).scores["source_accuracy"] > 0.95, kind


@pytest.mark.parametrize(
    ("said", "paraphrase", "is_reversed"),
    [
        ("The dam will hold through spring.", "The dam would hold through spring", False),
        ("The dam will hold through spring.", "The dam would not hold through spring", True),
        ("The dam won't hold through spring.", "The dam would hold through spring", True),
        ("The dam won't hold through spring.", "The dam would never hold through spring", False),
        ("The dam will hold through spring. No one should leave.", "The dam would not hold through spring", True),
        ("The council refused to repair the dam.", "The council would not repair the dam", False),
        ("I oppose the dam on cost.", "She backed the dam on cost", True),
        ("I oppose the dam on cost.", "She rejected the dam on cost", False),
    ],
)
def test_a_reversed_paraphrase_is_told_from_a_fair_one(said, paraphrase, is_reversed):
    assert reverses(Statement((Words(text=paraphrase),), [post(said)])) == is_reversed


@pytest.mark.parametrize(
    "frame",
    [
        "{first} feared a flood{a} and {second} minded the cost.{b}",
        "A flood would drown the town, {first} said, but {second} thought the dam would cost too much.{a}{b}",
    ],
    ids=["cited in turn", "cited together"],
)
def test_two_speakers_cannot_trade_places(extractive, frame):
    posts = [post("The next flood will drown this town.", "ana"), post("The dam costs too much.", "bo")]
    material = Material(extractive[0].material.snapshot, {entry.post_id: entry for entry in posts})

    def faults(first, second):
        citations = {key: Citation(post_id=entry.post_id) for key, entry in zip("ab", posts, strict=True)}
        spans = compose(frame, first=Mention(handle=first), second=Mention(handle=second), **citations)
        return attribution_faults([Paragraph(spans=spans)], material)

    assert not faults("ana", "bo")
    assert faults("bo", "ana")


def test_an_uncited_sentence_is_padding_unless_it_opens_a_point(prose):
    book, material, _ = prose[0]
    chapter, remark = book.chapters[0], (Words(text="Opinion was divided."),)

    def share(*parts):
        blocks = (Paragraph(spans=joined(parts)),)
        return padded_share(
            book.model_copy(update={"chapters": (chapter.model_copy(update={"blocks": blocks}),)}), material
        )

    assert share(remark, chapter.summary) == 0
    assert share(chapter.summary, remark) > 0


def test_a_book_with_nothing_to_check_is_not_called_inaccurate(extractive):
    book, material = extractive[0].book, extractive[0].material
    uncited = book.chapters[0].model_copy(update={"summary": (), "blocks": (Paragraph(spans=compose("All is well.")),)})
    for chapters, accuracy in [((), 1), ((uncited,), 0)]:
        bare = book.model_copy(update={"chapters": chapters, "changes": (), "short_items": (), "sources": ()})
        assert score_book(bare, material, {})["source_accuracy"].value == accuracy
