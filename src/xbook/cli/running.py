"""xbook run, xbook demo and xbook up."""

from datetime import date
from pathlib import Path

import click

from xbook import resources
from xbook.cli.dag_runs import run_editions, workplace
from xbook.cli.editions import editions_to_run
from xbook.cli.output import result, say
from xbook.cli.services import (
    AdvisingCommand,
    approve_option,
    config_option,
    model_option,
    posts_option,
    refresh_option,
)
from xbook.config.calendar import parse_edition
from xbook.config.delivery import BACKFILL_VARIABLE
from xbook.config.loading import load_config
from xbook.errors import InputError
from xbook.local.serve import serve
from xbook.storage.artifacts import book_folder

SAMPLE_EDITIONS = ("2019-03-04", "2019-03-05", "2019-03-06")
_REPEAT_POSTS = "Put --posts before each file, or name their folder."


@click.command(cls=AdvisingCommand, advice=f"Put --date before a date. {_REPEAT_POSTS}")
@posts_option
@click.option(
    "--date",
    "first",
    type=parse_edition,
    metavar="DATE",
    help="The edition, as YYYY-MM-DD. It covers the day up to the scrape time (06:00 UTC by default) on that date. "
    "Default: the newest whole one.",
)
@click.option(
    "--to",
    "last",
    type=parse_edition,
    metavar="DATE",
    help="Make every edition from --date to this one, and send none.",
)
@config_option
@model_option
@approve_option
@refresh_option
@click.option("--refetch", is_flag=True, help="Fetch again what was already paid for.")
def run(
    posts: tuple[Path, ...],
    first: date | None,
    last: date | None,
    config_file: Path | None,
    model: str | None,
    approve: bool,
    refresh: bool,
    refetch: bool,
) -> None:
    """Make one edition, or several, with the daily DAG."""
    editions = editions_to_run(load_config(config_file, posts), first, last)
    with workplace(config_file, posts, model) as (store, env):
        env |= {BACKFILL_VARIABLE: "1" if last else ""}
        run_editions(store, env, editions, approve=approve, refresh=refresh, refetch=refetch)


@click.command()
def demo() -> None:
    """Make the fictional sample's three editions, and print where they are."""
    with workplace(resources.bundled("include") / "sample" / "config.yaml") as (store, env):
        editions = set(store.db.column("SELECT edition FROM editions"))
        if editions and editions.isdisjoint(SAMPLE_EDITIONS):
            raise InputError(
                "This database holds a book of your own, and the fictional sample would join its memory. "
                "Set XBOOK_HOME to a new folder, and unset XBOOK_DATABASE_URL."
            )
        run_editions(store, env | {"XBOOK_POSTS": "", "XBOOK_MODEL": ""}, SAMPLE_EDITIONS, approve=True)
        result(f"Read the last one: {store.artifacts.location(book_folder(SAMPLE_EDITIONS[-1]))}/book.html")


@click.command(cls=AdvisingCommand, advice=_REPEAT_POSTS)
@posts_option
@config_option
@click.option("--port", default=8080, show_default=True, help="The port of the UI, on 127.0.0.1.")
def up(posts: tuple[Path, ...], config_file: Path | None, port: int) -> None:
    """Start Airflow's UI and scheduler on loopback, until Ctrl-C."""
    load_config(config_file, posts)

    def ready(url: str, user: str, password: str) -> None:
        result(f"Airflow is at {url}\nUser: {user}\nPassword: {password}")

    try:
        with workplace(config_file, posts) as (_, env):
            serve(env, port, ready)
    except KeyboardInterrupt:
        say("Airflow has stopped.")
