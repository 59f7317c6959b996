import pytest
from tests.feeds import post

from xbook.language.naming import Namer
from xbook.language.passages import QUOTABLE, SHORT_WORDS, best_passage
from xbook.posts import Embedded
from xbook.stages.synthesize.titles import story_title

ARGUMENT = "The toll would cost a small bakery more than it earns in a year, so the council should think again."


def quoted(written, **options):
    passage = best_passage(written, **options)
    return passage.of(written) if passage and passage.quality >= QUOTABLE else None


@pytest.mark.parametrize(
    "text",
    [
        "This.",
        "Tune in at 4pm ET for my chat about the bridge and what it means for the island.",
        "Happy birthday to our wonderful harbour master, who has served this island for thirty years!",
        "Everything you need to know about the new toll is explained in this video from the council.",
        "They have really done it now, and nobody on the island should ever forget about it.",
        '"The toll would cost a small bakery more than it earns in a year," the baker told us.',
        "Council Votes To Build The Bridge After A Long And Bitter Night https://example.org/a",
        "The three reasons why the council should think again about the toll are these: https://example.org/a",
        f"OKAFOR:\n\n{ARGUMENT}",
        "Sadly, it will cost a small bakery more than it earns in a year, and the council does not seem to care.",
        "Vote today. Make sure your neighbours vote too. Get your ballot in the post right now.",
    ],
)
def test_what_cannot_stand_alone_is_not_quoted(text):
    assert quoted(post(text)) is None


def test_an_argument_is_quoted_without_its_promotion_and_tags():
    assert quoted(post(f"{ARGUMENT}\n\nSign up for our newsletter. #toll https://example.org/a")) == ARGUMENT


@pytest.mark.parametrize("label", ["Professor of Economics, Ngozi Okafor:\n\n", "Chair @okafor: We met today. "])
def test_someone_elses_speech_is_not_quoted_without_their_name(label):
    written = post(f"{label}{ARGUMENT}")
    assert best_passage(written).start == 0
    assert ARGUMENT not in (quoted(written, max_words=21) or "")


@pytest.mark.parametrize("line", ["FACT CHECK:", "To Mayor Okafor:", "Council Votes To Build The Bridge"])
def test_a_line_that_names_no_speaker_may_be_left_off(line):
    assert best_passage(post(f"{line}\n\n{ARGUMENT}"), 21).start == len(line) + 2


def test_a_shared_headline_is_no_part_of_a_quote():
    assert best_passage(post(f"Council Votes To Build The Bridge\n{ARGUMENT}")).start > 0


def test_an_item_is_not_lifted_out_of_the_list_that_reverses_it():
    item = "- Higher tolls for every resident and a ferry that never runs again after the spring."
    assert quoted(post(item), in_context=True) is None


def test_a_short_answer_is_enough_after_its_question():
    answer = post(
        "@bo That is exactly why the island needs a second ferry.", kind="reply", parent=Embedded(handle="bo")
    )
    assert quoted(answer) is None
    assert best_passage(answer, in_context=True).of(answer).startswith("That is exactly")


def test_a_quote_within_a_line_does_not_run_two_unpunctuated_lines_together():
    text = "The council has never finished a project on time or within its budget\nThe bridge will be no different"
    assert "\n" in best_passage(post(text)).of(post(text))
    assert "\n" not in best_passage(post(text), SHORT_WORDS).of(post(text))


def test_a_group_is_named_by_what_its_accounts_share_and_the_day_does_not():
    story = [
        post("The council says the town hall clock will be mended.", "ana"),
        post("Nobody on the council can read the town hall clock.", "bo"),
        post("The disgraceful town hall clock has stopped again.", "cy"),
    ]
    others = [post(f"The council met about {subject}.", "di") for subject in ("drains", "bins", "buses", "dogs")]
    assert Namer(story + others).phrases(story)[0].text == "the town hall clock"


@pytest.mark.parametrize(
    ("phrase", "title"), [("the ferry contract", "Okafor and the ferry contract"), ("grotesque greed", "Okafor")]
)
def test_a_title_borrows_one_accounts_phrase_but_not_its_opinion(phrase, title):
    story = [post(f"We asked Okafor about {phrase}{end}", "ana") for end in (".", " again.")]
    story.append(post("We saw Okafor.", "bo"))
    assert story_title(Namer(story).phrases(story), story) == title


def test_a_name_that_is_also_a_word_keeps_its_capital():
    story = [post("Baker has resigned.", "ana"), post("Baker was right.", "bo"), post("I met Mayor Baker.", "cy")]
    assert Namer(story).phrases(story)[0].text == "Baker"
