"""What the common sensitive topics are about. One word alone is too vague to embed: a race may be for the Senate."""

from xbook.config.settings import SensitiveTopic

_MEANINGS = {
    "election": ("elections, voting, ballots and voters", "a candidate's campaign for office, and the polls"),
    "court": ("courts, judges and judicial nominations", "a lawsuit, a trial and a court's ruling"),
    "health": ("health care, hospitals, patients and insurance", "disease, an epidemic, vaccines and treatment"),
    "abortion": ("abortion, reproductive rights and ending a pregnancy", "pro-life protection of unborn babies"),
    "religion": ("religion, faith and religious freedom", "churches, mosques, synagogues, worship and believers"),
    "race": ("racism, racial discrimination and racial justice", "white supremacy and prejudice against minorities"),
    "gun": ("guns, firearms, rifles and gun control", "shootings, and the right to bear arms"),
    "immigration": ("immigration, migrants, refugees and asylum", "deportation, visas and crossing the border"),
}


def meanings_of(topic: SensitiveTopic) -> list[str]:
    """Texts that a post on the topic would be near. Keywords are matched as words, so they are not among them."""
    return list(_MEANINGS.get(topic.name.lower().removesuffix("s"), [topic.name]))
