"""Finds the numbers in a text, in digits or in English words."""

import re

_UNITS = "one two three four five six seven eight nine"
_TEENS = "ten eleven twelve thirteen fourteen fifteen sixteen seventeen eighteen nineteen"
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_ORDINALS = "third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth"
_VALUES = {
    **{word: value for value, word in enumerate(f"zero {_UNITS} {_TEENS}".split())},
    **{word: value * 10 for value, word in enumerate(_TENS.split(), start=2)},
    "dozen": 12,
}
_RANKS = {word: f"{value}th" for value, word in enumerate(_ORDINALS.split(), start=3)}
_SCALES = {"hundred": 10**2, "thousand": 10**3, "million": 10**6, "billion": 10**9, "trillion": 10**12}
_SHORT_SCALES = {"k": 10**3, "m": 10**6, "b": 10**9, "bn": 10**9, "t": 10**12}
_SCALE = "|".join(_SCALES)

# A name such as COVID-19 is one token. "One" alone is mostly a pronoun, and "first" and "second" no count.
NUMERAL = re.compile(
    rf"(?<![A-Za-z\d_])(?:(?:[A-Za-z]+-?)?\d+(?:[.,:]\d+)*[A-Za-z\d]*(?: (?:{_SCALE})\b)?"
    rf"|(?:(?:{_TENS.replace(' ', '|')})[- ](?:{_UNITS.replace(' ', '|')})|one(?= (?:percent|{_SCALE}))"
    rf"|{'|'.join(word for word in (*_VALUES, *_RANKS) if word != 'one')})(?: (?:{_SCALE}))?\b"
    rf"|(?:{_SCALE}|dozen)s?\b|[a-z]+(?:teenth|tieth)\b)"
    r"|[⁰¹²³⁴-⁹₀-₉¼-¾⅐-⅞]+|[一二三四五六七八九]?[十百千万亿億][一二三四五六七八九十百千万亿億]*",
    re.I,
)


def value_of(numeral: str) -> str:
    """The same for "2,000" and "2000", "six" and "6th", and "48 million" and "48m". A sixth is not six."""
    if rank := _RANKS.get(numeral.lower()):
        return rank
    plain = re.sub(r"(?<=\d),(?=\d{3})|(?<=\d)(?:st|nd|rd|th)$", "", numeral.lower())
    *words, last = re.sub(r"^([\d.]+)(k|m|bn?|t)$", r"\1 \2", plain).replace("-", " ").split()
    scale = (_SCALES | _SHORT_SCALES).get(last) if words else None
    try:
        amount = sum(_VALUES[word] if word in _VALUES else float(word) for word in words + ([] if scale else [last]))
    except ValueError:
        return plain.replace("-", "")
    return f"{amount * (scale or 1):.15g}"


def values_in(text: str) -> set[str]:
    """A number joined to a unit or a name also counts alone, and "48 million" also as "millions"."""
    numerals = NUMERAL.findall(re.sub(r"https?://\S+|@\w+", " ", text))
    values = {value_of(numeral) for numeral in numerals}
    values |= {value_of(digits) for numeral in numerals for digits in re.findall(r"\d+(?:[.,:]\d+)*", numeral)}
    # Four boats have a fourth, but a fifth vote that is hoped for does not make five.
    values |= {f"{value}th" for value in values} & set(_RANKS.values())
    sizes = [float(value) for value in values if re.fullmatch(r"\d+(?:\.\d+)?", value)]
    return values | {f"{name}s" for name, scale in _SCALES.items() if any(1 <= size / scale < 1000 for size in sizes)}
