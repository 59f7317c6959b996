"""An anthology's charts, by calendar day and by story, so that they agree with its text."""

from collections import Counter
from collections.abc import Mapping, Sequence

from xbook.book.charts import Attention, Charts, StorySeries, Tally
from xbook.config.calendar import DAY
from xbook.memory.charting import calendar_closings, claim_series
from xbook.memory.storylines import Storyline
from xbook.stages.synthesize.anthology.period import Period


def charts_of(period: Period, told: Mapping[str, Storyline], claim_ids: Sequence[str]) -> Charts:
    """`told` holds the stories by name."""
    if not told:
        return Charts()
    plan, read = period.day.plan, period.days
    days = [min(read) + step * DAY for step in range((max(read) - min(read)).days + 1)]
    closings = calendar_closings(days, plan.config.schedule.timezone, plan.window)
    series = []
    for name, story in told.items():
        posts = Counter(post.day for post in story.posts)
        moods = Counter((post.day, post.sentiment) for post in story.posts)
        tallies = (
            Tally(posts=posts[day], positive=moods[day, "positive"], negative=moods[day, "negative"])
            if day in read
            else None
            for day in days
        )
        series.append(StorySeries(theme_id=story.theme_id, name=name, tallies=tuple(tallies)))
    return Charts(
        days=tuple(days),
        stories=tuple(series),
        attention=_attention(period.handles, list(told.values())),
        claims=claim_series(period.day.db, closings, claim_ids, period.handles),
    )


def _attention(handles: Mapping[int, str], stories: Sequence[Storyline]) -> tuple[Attention, ...]:
    posts = {story.theme_id: Counter(post.account_id for post in story.posts) for story in stories}
    return tuple(
        Attention(handle=handles[account], posts={key: own[account] for key, own in posts.items() if own[account]})
        for account, _ in sum(posts.values(), Counter()).most_common()
    )
