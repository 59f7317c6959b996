"""xbook run, xbook demo and xbook up."""

from datetime import date
from pathlib import Path

import click

from xbook import resources
from xbook.cli.dag_runs import run_editions, workplace
from xbook.cli.editions import editions_to_run
from xbook.cli.output import result, say
from xbook.cli.services import config_option, posts_option
from xbook.config.calendar import parse_edition
from xbook.config.delivery import BACKFILL_VARIABLE
from xbook.config.loading import load_config
from xbook.local.serve import serve
from xbook.storage.artifacts import book_folder

SAMPLE_EDITIONS = ("2019-03-04", "2019-03-05", "2019-03-06")


@click.command()
@posts_option
@click.option("--date", "first", type=parse_edition, metavar="D", help="Default: the newest full window.")
@click.option(
    "--to", "last", type=parse_edition, metavar="D", help="Make every edition from --date to this one. Nothing is sent."
)
@config_option
@click.option(
    "--model", metavar="NAME", help="A language model, in place of model.name. Without one, nothing is spent."
)
@click.option("--approve", is_flag=True, help="Record your approval where an edition needs review.")
@click.option("--refresh", is_flag=True, help="Outline again from today's memory, and have a model write afresh.")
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
    """Run the daily DAG for one edition, or for several."""
    editions = editions_to_run(load_config(config_file, posts), first, last)
    with workplace(config_file, posts) as (store, env):
        env |= {"XBOOK_MODEL": model} if model else {}
        env |= {BACKFILL_VARIABLE: "1" if last else ""}
        run_editions(store, env, editions, approve=approve, refresh=refresh, refetch=refetch)


@click.command()
def demo() -> None:
    """Make the fictional sample's three editions, and print where they are."""
    with workplace(resources.bundled("include") / "sample" / "config.yaml", ()) as (store, env):
        run_editions(store, env | {"XBOOK_POSTS": "", "XBOOK_MODEL": ""}, SAMPLE_EDITIONS, approve=True)
        result(f"Read the last one: {store.artifacts.location(book_folder(SAMPLE_EDITIONS[-1]))}/book.html")


@click.command()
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
