"""What a team's DAG file calls."""

import inspect
from pathlib import Path

from airflow.sdk import DAG

from xbook.config.loading import load_identity
from xbook_operators.dags.daily import daily_dag
from xbook_operators.dags.upkeep import upkeep_dag
from xbook_operators.deployment import Deployment

_DAGS = (daily_dag, upkeep_dag)


# Airflow parses only a file that holds the words "airflow" and "dag", and this name has both.
def airflow_dags(config: str | Path) -> list[DAG]:
    """Makes and registers the DAGs of one book. A relative `config` is beside the file that calls this."""
    caller = Path(inspect.stack(context=0)[1].filename)
    config_file = (caller.parent / Path(config).expanduser()).absolute()
    deployment = Deployment(load_identity(config_file), config_file)
    return [make(deployment) for make in _DAGS]
