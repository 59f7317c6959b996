"""A chart of positions shows what posts said without citing them, so its lines are drawn again."""

from xbook.book.charts import Charts, ClaimSeries, Course
from xbook.book.edition import Book
from xbook.config.calendar import is_anthology
from xbook.memory.charting import calendar_closings, chart_data, claim_series
from xbook.posts import handle_key
from xbook.storage.database import Database
from xbook.upkeep.forgetting.removal import Removal


def redrawn(db: Database, removal: Removal, book: Book) -> Charts:
    claims = []
    for claim in book.charts.claims:
        courses = (_course(db, removal, book, claim, course) for course in claim.courses)
        if kept := tuple(course for course in courses if course and not removal.tombstones.has_handle(course.handle)):
            claims.append(claim.model_copy(update={"courses": kept}))
    return book.charts.model_copy(update={"claims": tuple(claims)})


def _course(db: Database, removal: Removal, book: Book, claim: ClaimSeries, course: Course) -> Course | None:
    lost = removal.positions.get((handle_key(course.handle), claim.claim_id))
    if lost is None or lost.since >= book.window.end:
        return course
    days, claim_ids, handles = book.charts.days, [lost.claim_id], {lost.account_id: course.handle}
    if is_anthology(book.edition):
        fresh = claim_series(db, calendar_closings(days, book.timezone, book.window), claim_ids, handles)
    else:
        charts = chart_data(db, days[0], days[-1], themes={}, claim_ids=claim_ids, handles=handles)
        fresh = charts.claims if charts.days == days else ()
    return fresh[0].courses[0] if fresh else None
