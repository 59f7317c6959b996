"""xbook reanalyze."""

import sys
from datetime import date
from pathlib import Path

import click

from xbook.book.wording import counted
from xbook.cli.output import result, say
from xbook.cli.services import config_option, model_option, opened_store
from xbook.config.calendar import parse_edition
from xbook.config.loading import load_config
from xbook.config.settings import Config
from xbook.errors import InputError, XbookError
from xbook.upkeep import reanalysis
from xbook.upkeep.reanalysis_cost import Estimate, estimate_reanalysis
from xbook.upkeep.side_work import describe_usage, with_model


@click.command()
@click.option("--from", "first", required=True, type=parse_edition, metavar="DATE", help="The first edition.")
@click.option("--to", "last", required=True, type=parse_edition, metavar="DATE", help="The last edition.")
@model_option
@config_option
@click.option("--yes", is_flag=True, help="Go ahead without asking.")
def reanalyze(first: date, last: date, model: str | None, config_file: Path | None, yes: bool) -> None:
    """Read editions' stored posts again with today's model and claims. It shows its cost first."""
    if last < first:
        raise InputError(f"--to {last} is before --from {first}. Swap them.")
    config = with_model(load_config(config_file), model)
    if not (config.model.name or any(claim.examples for claim in config.claims)):
        raise InputError(
            "There is nothing to read the posts with. Pass --model, or give a claim examples in the config."
        )
    with opened_store() as store:
        estimate = estimate_reanalysis(store, config, str(first), str(last))
        for edition, reason in estimate.skipped.items():
            result(f"Skipping {edition}: {reason}.")
        if not estimate.editions:
            raise InputError(f"No edition from {first} to {last} has stored posts. Check the dates.")
        result(_described(estimate, config))
        if not (yes or _confirmed()):
            return
        outcome = reanalysis.reanalyze(store, config, estimate.editions)
        result(f"Superseded {counted(outcome.superseded, 'observation')}, and added {outcome.added:,}.")
        if outcome.labels:
            result(describe_usage(store.db, *outcome.labels))
    if outcome.unanswered:
        pieces = "".join(f"\n  - {piece}" for piece in outcome.unanswered)
        raise XbookError(f"The model left these unanswered, so their older observations stand. Run it again.{pieces}")


def _described(estimate: Estimate, config: Config) -> str:
    editions = estimate.editions
    scope = f"{counted(len(editions), 'edition')} ({editions[0]} to {editions[-1]}), {counted(estimate.posts, 'post')}."
    if not config.model.name:
        return f"{scope}\nNo model is named, so the claims' examples judge them, at no cost."
    price = "Set model.prices to see its cost." if estimate.cost is None else f"That is about ${estimate.cost:,.2f}."
    return (
        f"{scope}\nEstimated for {config.model.name}: {counted(estimate.calls, 'call')}, "
        f"{estimate.input_tokens:,} input tokens and {estimate.output_tokens:,} output tokens. {price}"
    )


def _confirmed() -> bool:
    if not sys.stdin.isatty():
        say("Nothing was spent or changed. Add --yes to go ahead.")
        return False
    return click.confirm("Go ahead?", err=True)
