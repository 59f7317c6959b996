"""Results go to standard output, and progress and warnings to standard error."""

import re

import click

# Messages can repeat a post or a file's content, which must not steer the terminal.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def result(text: str) -> None:
    click.echo(_CONTROL.sub("\ufffd", text))


def say(text: str) -> None:
    click.echo(_CONTROL.sub("\ufffd", text), err=True)
