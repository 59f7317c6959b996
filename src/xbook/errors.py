"""Failures that a user can act on. The type decides the exit code, and whether Airflow retries."""


class XbookError(Exception):
    """A failure that a retry will not mend. Its message names the cause and the fix."""


class InputError(XbookError):
    """A bad config, argument or input file."""


class TransientError(XbookError):
    """A service was out of reach, so a retry may succeed."""


class NothingToPublish(XbookError):
    """The edition's window holds no posts. The run succeeds, and makes no book."""
