"""Gives each book of this Airflow its review page: a named one under books/NAME/, and any other at the root."""

from functools import cache
from html import escape

from airflow.models import DagModel, DagTag
from airflow.utils.session import create_session
from fastapi import FastAPI, Request, Response
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import HTMLResponse, PlainTextResponse, RedirectResponse
from sqlalchemy import select
from starlette.types import Receive, Scope, Send

from xbook.review.web.app import review_app
from xbook_operators.deployment import OWN_TAG_PREFIX
from xbook_operators.links import review_path
from xbook_operators.review_host import AirflowHost

_STYLE = "body{font:1.1rem/2 system-ui,sans-serif;max-width:40rem;margin:2rem auto;padding:0 1rem}"
_HEADERS = {"Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'", "Cache-Control": "no-store"}


def books_app() -> FastAPI:
    app = FastAPI(openapi_url=None)
    app.get("/books/")(_choose_a_book)
    app.mount("/books/{name}", _named_book)
    app.mount("", _app_of(None))
    return app


async def _choose_a_book(request: Request) -> Response:
    books = await run_in_threadpool(_books)
    readable = [name for name in books if (visitor := await AirflowHost(name).visitor(request)) and visitor.may_read]
    if len(readable) < 2:
        # With none, the root page says to log in, or which right is missing.
        return RedirectResponse(review_path(readable[0] if readable else None), 303, _HEADERS)
    links = "".join(
        f'<li><a href="{escape(review_path(name))}">{escape(name or "The default book")}</a></li>' for name in readable
    )
    return HTMLResponse(
        '<!doctype html><html lang="en"><meta name="viewport" content="width=device-width, initial-scale=1">'
        f"<title>Books · xbook</title><style>{_STYLE}</style><main><h1>Books to review</h1><ul>{links}</ul></main>",
        headers=_HEADERS,
    )


async def _named_book(scope: Scope, receive: Receive, send: Send) -> None:
    name = scope["path_params"]["name"]
    is_known = name in await run_in_threadpool(_books)
    await (_app_of(name) if is_known else PlainTextResponse("No book has that name.", 404))(scope, receive, send)


@cache
def _app_of(name: str | None) -> FastAPI:
    return review_app(AirflowHost(name))


def _books() -> list[str | None]:
    current = DagModel.is_stale.is_(False)
    tags = select(DagTag.name).join(DagModel).where(current, DagTag.name.startswith(OWN_TAG_PREFIX))
    default = select(DagModel.dag_id).where(current, DagModel.dag_id == AirflowHost(None).identity.dag_id("daily"))
    with create_session() as session:
        names = sorted({tag.removeprefix(OWN_TAG_PREFIX) for tag in session.scalars(tags)})
        return [None, *names] if session.scalar(default) else [*names]
