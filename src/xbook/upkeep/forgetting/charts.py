"""A chart of positions shows what posts said without citing them, so its lines are drawn again."""

from xbook.book.charts import Charts, ClaimSeries, Course
from xbook.memory.charting import chart_data
from xbook.posts import handle_key
from xbook.storage.database import Database
from xbook.upkeep.forgetting.removal import Removal


def redrawn(db: Database, removal: Removal, charts: Charts) -> Charts:
    claims = []
    for claim in charts.claims:
        courses = (_course(db, removal, charts, claim, course) for course in claim.courses)
        if kept := tuple(course for course in courses if course and not removal.tombstones.has_handle(course.handle)):
            claims.append(claim.model_copy(update={"courses": kept}))
    return charts.model_copy(update={"claims": tuple(claims)})


def _course(db: Database, removal: Removal, charts: Charts, claim: ClaimSeries, course: Course) -> Course | None:
    lost = removal.positions.get((handle_key(course.handle), claim.claim_id))
    if lost is None or lost.since.date() > charts.days[-1]:
        return course
    handles = {lost.account_id: course.handle}
    fresh = chart_data(db, charts.days[0], charts.days[-1], themes={}, claim_ids=[lost.claim_id], handles=handles)
    return fresh.claims[0].courses[0] if fresh.claims and fresh.days == charts.days else None
