"""Finds the numbers in a text, in digits or in English words."""

import re

_UNITS = "two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen seventeen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {
    **{word: str(value) for value, word in enumerate(f"{_UNITS} eighteen nineteen".split(), start=2)},
    **{word: str(value * 10) for value, word in enumerate(_TENS.split(), start=2)},
    "dozen": "12",
    "hundred": "100",
    "thousand": "1000",
    **{word: word for word in ("million", "billion", "trillion")},
}

# A name such as COVID-19 is one token. "One" is left out, since it is mostly a pronoun.
NUMERAL = re.compile(
    rf"(?<!\w)(?:[^\W\d]+-?)?\d+(?:[.,:]\d+)*\w*|\b(?:{'|'.join(_VALUES)})\b",
    re.I,
)


def value_of(numeral: str) -> str:
    """The same for "2,000" and "2000", for "six" and "6", and for "6th" and "6"."""
    lowered = numeral.lower()
    plain = re.sub(r"(?<=\d),(?=\d{3})|-|(?<=\d)(?:st|nd|rd|th)$", "", lowered)
    return _VALUES.get(lowered, plain)


def values_in(text: str) -> set[str]:
    """With the number alone where it is joined to a unit or a name, as in "48m" and "COVID-19"."""
    values = {value_of(numeral) for numeral in NUMERAL.findall(re.sub(r"https?://\S+|@\w+", " ", text))}
    return values | {digits for value in values for digits in re.findall(r"\d+(?:[.:]\d+)*", value)}
