"""The entry point. Exit 0 is success, 1 a failed run or check, and 2 bad usage or input."""

import difflib
import errno
import logging
import os
import signal
import sys
from importlib import import_module

import click

from xbook.cli.output import say
from xbook.errors import InputError, XbookError

# Each command and its module, which loads only when it is called, under the headings of `xbook --help`.
_SECTIONS = {
    "Start": {"demo": "running", "init": "init", "doctor": "doctor", "posts": "posts"},
    "Make books": {"run": "running", "anthology": "anthology", "up": "running"},
    "Review and send them": {"review": "review", "feedback": "feedback", "check": "check", "deliver": "deliver"},
    "Read the memory": {"sql": "database", "search": "search", "ask": "ask"},
    "Maintain": {
        "migrate": "database",
        "backup": "backup",
        "restore": "backup",
        "upkeep": "upkeep",
        "reindex": "reindex",
        "reanalyze": "reanalyze",
        "sensitivity": "sensitivity",
        "forget": "forget",
    },
}
_COMMANDS = {name: module for section in _SECTIONS.values() for name, module in section.items()}

_ADVICE = {
    **dict.fromkeys((errno.ENOSPC, errno.EDQUOT), "Free some space, then run the command again."),
    **dict.fromkeys(
        (errno.EACCES, errno.EROFS, errno.ENOTDIR, errno.EEXIST),
        "Check that path and its permissions, or name another.",
    ),
}


def _loaded(name: str) -> click.Command:
    command: click.Command = getattr(import_module(f"xbook.cli.{_COMMANDS[name]}"), name)
    return command


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(_COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        return _loaded(cmd_name) if cmd_name in _COMMANDS else None

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        """Click suggests only commands that are loaded."""
        if args[0] not in _COMMANDS and not ctx.resilient_parsing:
            known = {name: name for name in _COMMANDS} | {name: f"review {name}" for name in ("approve", "reject")}
            if close := difflib.get_close_matches(args[0], known, n=1):
                ctx.fail(f"No such command {args[0]!r}. Did you mean `xbook {known[close[0]]}`?")
        return super().resolve_command(ctx, args)

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for heading, names in _SECTIONS.items():
            with formatter.section(heading):
                formatter.write_dl([(f"{name:<11}", _loaded(name).get_short_help_str(limit=200)) for name in names])

    def invoke(self, ctx: click.Context) -> object:
        try:
            return super().invoke(ctx)
        except XbookError as error:
            say(f"Error: {error}")
            ctx.exit(2 if isinstance(error, InputError) else 1)
        except KeyboardInterrupt:
            say("Stopped.")
            ctx.exit(130)
        except BrokenPipeError:
            # The reader has what it wanted, as with `xbook posts | head`.
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            ctx.exit(0)
        except OSError as error:
            if error.errno not in _ADVICE:
                raise
            place = error.filename or "XBOOK_HOME, XBOOK_CACHE or TMPDIR"
            say(f"Error: {error.strerror}, for {place}. {_ADVICE[error.errno]}")
            ctx.exit(1)


class _Progress(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(("Warning: " if record.levelno >= logging.WARNING else "") + record.getMessage())


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="xbook")
def xbook() -> None:
    """Turns a day of X posts into a cited book, and remembers who held which position.

    One day's book is an edition, named by its date as YYYY-MM-DD. Books and the database are kept in XBOOK_HOME
    (~/.xbook by default).
    """


def main() -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    logger = logging.getLogger("xbook")
    logger.setLevel(logging.INFO)
    logger.addHandler(_Progress())
    xbook()
