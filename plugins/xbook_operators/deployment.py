"""One book as an Airflow runs it: its config, and the connections that are its own."""

from __future__ import annotations

import os
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from airflow.sdk import Asset

from xbook.config.loading import load_config, load_identity
from xbook.errors import InputError
from xbook_operators.callbacks import CALLBACKS

if TYPE_CHECKING:
    from airflow.sdk import DAG, BaseNotifier, Context

    from xbook.config.settings import Config, Identity

TAG = "xbook"
# The API server parses no DAG file, and learns from this tag which books have connections of their own.
OWN_TAG_PREFIX = "xbook:"
NOTIFIERS_VARIABLE = "XBOOK_NOTIFIERS"
_MACRO = "xbook_deployment"


@dataclass(frozen=True)
class Deployment:
    identity: Identity
    config_file: Path | None = None
    """None for the book that the environment describes."""
    notifiers: tuple[BaseNotifier, ...] = ()
    """With none, those that XBOOK_NOTIFIERS describes, or the Airflow variable xbook_notifiers."""

    @classmethod
    def from_environment(cls) -> Deployment:
        return cls(load_identity())

    @property
    def own_name(self) -> str | None:
        """Ends the ids of its connections. With one, the environment names no database, folder or service."""
        return self.identity.name if self.config_file else None

    @property
    def has_notifiers(self) -> bool:
        return bool(self.notifiers or os.environ.get(NOTIFIERS_VARIABLE))

    def asset(self, what: Literal["books", "facts"]) -> Asset:
        return book_asset(what, self.identity.name)

    def load_config(self) -> Config:
        return load_config(self.config_file, overridden=self.config_file is None)

    def dag_arguments(self, job: str, **task_defaults: Any) -> dict[str, Any]:
        """What every DAG of the book is made with, so that its tasks find the book."""
        return {
            "dag_id": self.identity.dag_id(job),
            "tags": {TAG, f"{OWN_TAG_PREFIX}{self.own_name}"} if self.own_name else {TAG},
            "user_defined_macros": {_MACRO: self},
            "catchup": False,
            "default_args": CALLBACKS | task_defaults,
        }


def book_asset(what: Literal["books", "facts"], name: str | None = None) -> Asset:
    """For the schedule of a DAG that follows a book: `schedule=book_asset("facts", "tech")`."""
    if what not in ("books", "facts"):
        raise InputError(f'No task updates an asset {what!r}. Give "books" or "facts", and then the book\'s name.')
    return Asset(name=f"xbook_{what}_{name}" if name else f"xbook_{what}", group=TAG)


def deployment_in(dag: DAG) -> Deployment:
    return (dag.user_defined_macros or {}).get(_MACRO) or Deployment.from_environment()


def deployment_of(context: Context) -> Deployment:
    return deployment_in(context["dag"])
