"""What a team's DAG file calls."""

import inspect
from collections.abc import Sequence
from pathlib import Path

from airflow.sdk import DAG, BaseNotifier

from xbook.config.loading import load_identity
from xbook.errors import InputError
from xbook_operators.dags.anthology import anthology_dag
from xbook_operators.dags.daily import daily_dag
from xbook_operators.dags.upkeep import upkeep_dag
from xbook_operators.dags.watch import watch_dag
from xbook_operators.deployment import Deployment, book_asset

__all__ = ["airflow_dags", "book_asset"]

_DAGS = (daily_dag, anthology_dag, upkeep_dag, watch_dag)


# Airflow parses only a file that holds the words "airflow" and "dag", and this name has both.
def airflow_dags(config: str | Path, *, notifiers: BaseNotifier | Sequence[BaseNotifier] = ()) -> list[DAG]:
    """Makes and registers the DAGs of one book. A relative `config` is beside the file that calls this."""
    caller = Path(inspect.stack(context=0)[1].filename)
    config_file = (caller.parent / Path(config).expanduser()).absolute()
    listed = tuple(notifiers) if isinstance(notifiers, list | tuple) else (notifiers,)
    checked = tuple(notifier for notifier in listed if isinstance(notifier, BaseNotifier))
    if checked != listed:
        raise InputError("notifiers takes instances of Airflow's BaseNotifier, as in [SmtpNotifier(to=...)].")
    deployment = Deployment(load_identity(config_file), config_file, checked)
    return [make(deployment) for make in _DAGS]
