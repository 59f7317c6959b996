"""Sentiment by VADER's word list. Good for trends, and too weak for a remark about one post."""

from functools import cache

from vaderSentiment.vaderSentiment import SentimentIntensityAnalyzer

from xbook.posts import Sentiment

# VADER's own threshold. It takes quadratic time, so it reads only the start of a long post.
_NEUTRAL_WITHIN = 0.05
_MAX_CHARACTERS = 2000
_LOADED_FROM = 1.8


@cache
def _analyzer() -> SentimentIntensityAnalyzer:
    return SentimentIntensityAnalyzer()


def sentiment_of(text: str) -> Sentiment:
    score = _analyzer().polarity_scores(text[:_MAX_CHARACTERS])["compound"]
    if abs(score) < _NEUTRAL_WITHIN:
        return "neutral"
    return "positive" if score > 0 else "negative"


def is_loaded(word: str) -> bool:
    """Whether a word praises or blames."""
    return bool(abs(_analyzer().lexicon.get(word, 0)) >= _LOADED_FROM)
