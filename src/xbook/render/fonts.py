"""Finds fonts for a PDF's characters, and says which to install for those that have none."""

import logging
import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import cache

import regex
import typst

# Typst carries the first. The others are preferred to whatever else the machine has.
FAMILIES = (
    "Libertinus Serif",
    "Noto Color Emoji",
    "Apple Color Emoji",
    "Noto Naskh Arabic",
    "Noto Serif CJK SC",
    "Noto Sans CJK SC",
    "WenQuanYi Micro Hei",
    "Noto Serif",
)

_REMEDIES = {
    r"[\p{Extended_Pictographic}\p{Regional_Indicator}\u20e3]": "Noto Color Emoji (fonts-noto-color-emoji)",
    r"[\p{scx=Han}\p{scx=Hiragana}\p{scx=Katakana}\p{scx=Hangul}\uff00-\uffef]": "Noto Sans CJK (fonts-noto-cjk)",
    r"\p{scx=Arabic}": "Noto Naskh Arabic (fonts-noto-core)",
}

log = logging.getLogger(__name__)


def fonts_for(text: str, edition: str) -> typst.Fonts:
    """Typst's own font where that will do: then no font is scanned, and every machine gives the same bytes."""
    clusters = sorted({cluster for cluster in regex.findall(r"\X", text) if not cluster.isascii()})
    carried = typst.Fonts(include_system_fonts=False)
    foreign = _without_glyph(clusters, carried, fallback=False)
    if not foreign:
        return carried
    fonts = installed_fonts()
    for remedy, count in Counter(map(_remedy, _without_glyph(foreign, fonts, fallback=True))).items():
        log.warning(
            "The PDF of edition %s shows a box for %d of its characters. Install %s where the tasks run.",
            *(edition, count, remedy),
        )
    return fonts


@cache
def installed_fonts() -> typst.Fonts:
    return typst.Fonts()


def _without_glyph(clusters: Sequence[str], fonts: typst.Fonts, *, fallback: bool) -> list[str]:
    """Asks the typesetter itself: under PDF/UA it refuses each line that it cannot draw, and gives its number."""
    families = ", ".join(f'"{family}"' for family in (FAMILIES if fallback else FAMILIES[:1]))
    settings = f'#set document(title: "probe"); #set text(font: ({families},), fallback: {str(fallback).lower()})'
    lines = ["".join(f"\\u{{{ord(character):x}}}" for character in cluster) + " \\" for cluster in clusters]
    source = "\n".join([settings, *lines]).encode()
    try:
        typst.Compiler(font_paths=fonts).compile({"main.typ": source}, format="pdf", pdf_standards="ua-1")  # type: ignore[type-var]
    except typst.TypstError as error:
        refused = {int(line) for line in re.findall(r"main\.typ:(\d+):", error.diagnostic)}
        return [cluster for line, cluster in enumerate(clusters, start=2) if line in refused]
    return []


def _remedy(cluster: str) -> str:
    for pattern, remedy in _REMEDIES.items():
        if regex.search(pattern, cluster):
            return remedy
    if cluster[0].isalpha() and (name := unicodedata.name(cluster[0], "")):
        return f"a Noto font for {name.split()[0].title()} letters (fonts-noto-core)"
    return "a font with more symbols, such as Noto Sans Symbols (fonts-noto-core)"
