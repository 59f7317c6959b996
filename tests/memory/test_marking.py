from tests.feeds import post

from xbook.memory.feedback import _marking_words


def test_a_name_marks_its_story_though_it_spills_over_and_a_shared_word_does_not():
    story = [post("Quill goes to court") for _ in range(10)]
    others = [*[post("Quill again")] * 3, *[post("The court sat")] * 8, *[post("Fine weather")] * 30]
    assert {"quill", "court"}.intersection(_marking_words(story, others)) == {"quill"}
    assert _marking_words(story, others[-5:]) == []
