"""The page's routes. It is plain forms, with no script and no request to anywhere else."""

from functools import cache
from typing import Annotated

from fastapi import Depends, FastAPI, Form, HTTPException, Request, Response
from fastapi.responses import HTMLResponse, RedirectResponse
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from xbook.book.credits import credit
from xbook.book.text import closed_up
from xbook.config.calendar import edition_name
from xbook.errors import InputError, TransientError, XbookError
from xbook.memory.drafts import StaleDraft, lost_drafts
from xbook.posts import Text
from xbook.render.front_matter import FrontMatter
from xbook.resources import bundled
from xbook.review.feedback import list_feedback, undo_feedback
from xbook.review.queue import latest_published, unpublished_editions
from xbook.review.sheet import Sheet
from xbook.review.web.access import Host, Visitor, admit, form_token
from xbook.review.web.actions import OUTCOMES, Action, perform

_HEADERS = {
    "Content-Security-Policy": (
        "default-src 'none'; style-src 'unsafe-inline'; form-action 'self'; frame-ancestors 'self'; base-uri 'none'"
    ),
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}
_STATUSES: dict[type[Exception], int] = {StaleDraft: 409, InputError: 400, TransientError: 503}


def review_app(host: Host) -> FastAPI:
    async def admitted(request: Request) -> None:
        request.state.visitor = await admit(host, request)

    def refuse(request: Request, error: Exception) -> Response:
        status, message = (error.status_code, error.detail) if isinstance(error, HTTPException) else _failure(error)
        login = host.login_url() if status == 401 else None
        return _page(request, "refusal", status, message=message, login=login)

    app = FastAPI(openapi_url=None, dependencies=[Depends(admitted)])
    app.add_exception_handler(HTTPException, refuse)
    app.add_exception_handler(XbookError, refuse)
    routes = _Routes(host)
    app.get("/")(routes.queue)
    app.post("/feedback/{feedback_id}/undo")(routes.undo)
    app.get("/editions/{edition}")(routes.edition)
    app.post("/editions/{edition}")(routes.act)
    return app


class _Routes:
    def __init__(self, host: Host) -> None:
        self._host = host

    def queue(self, request: Request, run: Text = "", done: str = "") -> Response:
        """A task's link names its run, and leads to that run's edition."""
        with self._host.open_store() as store:
            if edition := store.db.value("SELECT edition FROM runs WHERE run_id = %s ORDER BY edition DESC", [run]):
                return _to_edition(request, edition)
            return _page(
                request,
                "queue",
                200,
                drafts=unpublished_editions(store),
                lost=lost_drafts(store.db).values(),
                published=latest_published(store),
                feedback=list_feedback(store),
                token=self._token(request),
                message=OUTCOMES.get(done),
            )

    def undo(self, request: Request, feedback_id: int) -> Response:
        with self._host.open_store() as store:
            undo_feedback(store, feedback_id)
        return RedirectResponse(f"{request.scope['root_path']}/?done=undone", 303, _HEADERS)

    def edition(self, request: Request, edition: str, done: str = "", published: bool = False) -> Response:
        with self._host.open_store() as store:
            sheet = Sheet(store, edition_name(edition), published=published)
        return self._sheet(request, sheet, 200, OUTCOMES.get(done))

    def act(self, request: Request, edition: str, form: Annotated[Action, Form()]) -> Response:
        edition = edition_name(edition)
        with self._host.open_store() as store:
            try:
                done = perform(self._host, store, edition, request.state.visitor.name, form)
            except XbookError as error:
                try:
                    sheet = Sheet(store, edition)
                except XbookError:
                    raise error from None
                return self._sheet(request, sheet, *_failure(error), refused=form)
        return _to_edition(request, edition, f"?done={done}")

    def _token(self, request: Request) -> str | None:
        visitor: Visitor = request.state.visitor
        return form_token(self._host, visitor) if visitor.may_decide else None

    def _sheet(
        self, request: Request, sheet: Sheet, status: int, message: str | None, refused: Action | None = None
    ) -> Response:
        return _page(
            request,
            "edition",
            status,
            sheet=sheet,
            front=FrontMatter(sheet.book),
            content=sheet.book.content_hash,
            token=self._token(request),
            message=message,
            refused=refused,
        )


def _failure(error: Exception) -> tuple[int, str]:
    return next((status for kind, status in _STATUSES.items() if isinstance(error, kind)), 500), str(error)


def _to_edition(request: Request, edition: str, query: str = "") -> Response:
    return RedirectResponse(f"{request.scope['root_path']}/editions/{edition}{query}", 303, _HEADERS)


def _page(request: Request, name: str, status: int, **values: object) -> Response:
    page = _templates().get_template(f"{name}.html.jinja").render(root=request.scope["root_path"], **values)
    return HTMLResponse(page, status, _HEADERS)


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=FileSystemLoader(bundled("include") / "templates" / "review"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["closed_up"] = closed_up
    environment.filters["credit"] = credit
    return environment
