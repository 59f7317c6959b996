"""xbook ask."""

from pathlib import Path

import click

from xbook.book.wording import counted, date_and_clock
from xbook.cli.output import result, say
from xbook.cli.services import config_option, model_option, opened_store
from xbook.config.calendar import parse_moment
from xbook.config.loading import load_config
from xbook.errors import InputError, XbookError
from xbook.upkeep.side_work import describe_usage, with_model

_LONGEST_QUESTION = 4000


@click.command()
@click.argument("words", metavar="QUESTION", nargs=-1, required=True)
@model_option
@config_option
@click.option("--as-of", metavar="TIME", help="Use nothing posted after this date or time, in the schedule's zone.")
def ask(words: tuple[str, ...], model: str | None, config_file: Path | None, as_of: str | None) -> None:
    """Have a model answer a question from the stored posts, with checked citations."""
    question = " ".join(words).strip()
    if not 0 < len(question) <= _LONGEST_QUESTION:
        raise InputError(f"A question has from 1 to {_LONGEST_QUESTION:,} characters. Reword it.")
    config = with_model(load_config(config_file), model, "orchestrator")
    if not (config.model.roles.orchestrator or config.model.name):
        raise InputError(
            "xbook ask needs a language model. Pass --model NAME, or set model.name in the config. "
            "`xbook search WORDS` finds posts without one."
        )
    zone = config.schedule.timezone
    moment = parse_moment("--as-of", as_of, zone)
    # It loads langchain, which `xbook --help` should not wait for.
    from xbook.tools.ask import answer_question

    with opened_store() as store:
        answer = answer_question(store, config, question, moment)
        if answer.label:
            say(f"{describe_usage(store.db, answer.label)} They are accounted under {answer.label}.")
    if answer.finds_nothing:
        until = f" up to {date_and_clock(moment, zone)}" if moment else ""
        result(f"The store holds no evidence on this{until}.")
        return
    if not answer.sentences:
        raise XbookError("No sentence of the model's answer passed the checks. Try another model, or `xbook search`.")
    result(answer.text)
    if answer.cut:
        result(
            f"\n{counted(answer.cut, 'sentence')} failed the checks, and {'was' if answer.cut == 1 else 'were'} cut."
        )
    result("\nSources")
    for number, post in enumerate(answer.sources, start=1):
        result(f"[{number}] @{post.handle}, {date_and_clock(post.posted_at, zone)}  {post.url or post.post_id}")
