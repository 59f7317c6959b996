"""Loads airflow_settings.yaml, which only the Astro CLI reads by itself, into any Airflow.

python -m xbook_operators.import_settings airflow_settings.yaml
"""

import json
import os
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any

import click
from pydantic import BeforeValidator, Field, ValidationError

from xbook.config.section import Section
from xbook.config.yaml_file import read_yaml
from xbook.errors import InputError

_NoneIfBlank = BeforeValidator(lambda value: None if value == "" else value)
_Optional = Annotated[str | None, _NoneIfBlank]
_Listed = BeforeValidator(lambda value: value or ())
_Json = BeforeValidator(lambda value: (json.loads(value) if value and isinstance(value, str) else value) or None)


class ConnectionEntry(Section):
    conn_id: str
    conn_type: str
    conn_host: _Optional = None
    conn_schema: _Optional = None
    conn_login: _Optional = None
    conn_password: _Optional = Field(default=None, repr=False)
    conn_port: Annotated[int | None, _NoneIfBlank] = None
    conn_extra: Annotated[dict[str, Any] | None, _Json] = None

    def fields(self, environment: Mapping[str, str]) -> dict[str, Any]:
        """A variable such as XBOOK_POSTGRES_PASSWORD replaces a field, so that no secret need be in the file."""
        values = self.model_dump(exclude={"conn_id", "conn_type"})
        values["conn_extra"] = self.conn_extra and json.dumps(self.conn_extra)
        fields = {key.removeprefix("conn_"): value for key, value in values.items()}
        prefix = self.conn_id.upper().replace("-", "_")
        for name in ("host", "schema", "login", "password", "extra"):
            fields[name] = environment.get(f"{prefix}_{name.upper()}") or fields[name]
        return fields


class PoolEntry(Section):
    pool_name: str
    pool_slot: int
    pool_description: str = ""


class VariableEntry(Section):
    variable_name: str
    variable_value: str


class Entries(Section):
    connections: Annotated[tuple[ConnectionEntry, ...], _Listed] = ()
    pools: Annotated[tuple[PoolEntry, ...], _Listed] = ()
    variables: Annotated[tuple[VariableEntry, ...], _Listed] = ()


class SettingsFile(Section):
    airflow: Entries


def read_settings(path: Path) -> Entries:
    try:
        return SettingsFile.model_validate(read_yaml(path)).airflow
    except ValidationError as error:
        # Not pydantic's own message, which repeats the value.
        faults = (f"{path}: {'.'.join(map(str, each['loc']))}: {each['msg']}." for each in error.errors())
        raise InputError("\n".join(faults)) from None


def _store_settings(entries: Entries, *, overwrite: bool) -> list[str]:
    """In one transaction. Returns a line for each entry."""
    from airflow.models import Connection, Pool, Variable
    from airflow.utils.session import create_session
    from sqlalchemy import select

    rows: list[tuple[Any, str, dict[str, Any]]] = [
        *(
            (Connection, "conn_id", {"conn_id": each.conn_id, "conn_type": each.conn_type} | each.fields(os.environ))
            for each in entries.connections
        ),
        *(
            (Pool, "pool", {"pool": each.pool_name, "slots": each.pool_slot, "description": each.pool_description})
            for each in entries.pools
        ),
        *((Variable, "key", {"key": each.variable_name, "val": each.variable_value}) for each in entries.variables),
    ]
    lines = []
    with create_session() as session:
        for model, key, values in rows:
            stored = session.scalar(select(model).where(getattr(model, key) == values[key]))
            if stored is None:
                session.add(model(**values, **({"include_deferred": False} if model is Pool else {})))
            elif overwrite:
                for name, value in values.items():
                    setattr(stored, name, value)
            outcome = "Added" if stored is None else "Replaced" if overwrite else "Kept"
            lines.append(f"{outcome} {model.__name__.lower()} {values[key]}")
    return lines


@click.command()
@click.argument("path", metavar="FILE", type=click.Path(exists=True, dir_okay=False, path_type=Path))
@click.option("--overwrite", is_flag=True, help="Replace what Airflow already has under the same names.")
def main(path: Path, overwrite: bool) -> None:
    """Add the file's connections, pools and variables to Airflow's database."""
    from sqlalchemy.exc import DBAPIError

    try:
        click.echo("\n".join(_store_settings(read_settings(path), overwrite=overwrite)))
    except (InputError, ValueError) as error:
        raise click.UsageError(str(error)) from None
    except DBAPIError as error:
        raise click.ClickException(
            f"Airflow's database failed: {error.orig}\nRun this in Airflow, after `airflow db migrate`."
        ) from None


if __name__ == "__main__":
    main()
