"""The environment of an embedded Airflow, which shares nothing with the user's own."""

import os
from collections.abc import Mapping
from importlib.metadata import version
from pathlib import Path

from xbook import resources
from xbook.config.loading import config_path


def airflow_version() -> str:
    return version("apache-airflow-core")


def home_in(env: Mapping[str, str]) -> Path:
    return Path(env.get("XBOOK_HOME") or resources.home()).expanduser().resolve()


def airflow_environment(env: Mapping[str, str], folder: Path, **settings: str) -> dict[str, str]:
    """Ours plus `env`, for an Airflow that lives in `folder`. Settings are named `section__key`."""
    inherited = {
        name: value for name, value in {**os.environ, **env}.items() if not name.lstrip("_").startswith("AIRFLOW")
    }
    if not inherited.get("XBOOK_CONFIG") and (default_config := config_path()):
        inherited["XBOOK_CONFIG"] = str(default_config)
    settings = {
        "core__dags_folder": str(resources.bundled("dags")),
        "core__load_examples": "false",
        "database__sql_alchemy_conn": f"sqlite:///{folder / 'airflow.db'}",
        "logging__colored_console_log": "false",
        **settings,
    }
    named = {f"AIRFLOW__{key.upper()}": value for key, value in settings.items()}
    return inherited | named | {"AIRFLOW_HOME": str(folder), "PYTHONUNBUFFERED": "1"}
