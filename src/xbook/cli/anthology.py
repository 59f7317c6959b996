"""xbook anthology."""

from datetime import date
from pathlib import Path

import click

from xbook.cli.dag_runs import run_editions, workplace
from xbook.cli.services import approve_option, config_option, model_option, refresh_option
from xbook.config.anthology import anthology_name
from xbook.config.calendar import parse_edition
from xbook.config.loading import load_config
from xbook.stages.plan_anthology import name_from_memory


@click.command()
@click.option("--from", "first", required=True, type=parse_edition, metavar="DATE", help="Its first daily edition.")
@click.option("--to", "last", required=True, type=parse_edition, metavar="DATE", help="Its last daily edition.")
@click.option("--theme", metavar="THEME", help="Tell one story: a theme's id or name, or words for it.")
@config_option
@model_option
@approve_option
@refresh_option
def anthology(
    first: date,
    last: date,
    theme: str | None,
    config_file: Path | None,
    model: str | None,
    approve: bool,
    refresh: bool,
) -> None:
    """Make a longer book that follows stories through the editions already made."""
    anthology_name(first, last)
    config = load_config(config_file)
    with workplace(config_file, model=model) as (store, env):
        edition = name_from_memory(store.db, config, first, last, theme)
        run_editions(store, env, [edition], approve=approve, refresh=refresh)
