"""xbook doctor."""

import os
import uuid
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import click
import psycopg2

from xbook.cli.output import result
from xbook.cli.services import config_option, opened_store
from xbook.config.loading import config_path, load_config
from xbook.config.settings import Config
from xbook.config.storage import Storage
from xbook.embedding.embedder import embedder_for
from xbook.errors import XbookError
from xbook.llm.client import Client
from xbook.memory.search.backends import open_index, place_of
from xbook.memory.vectors import require_stored_embedding
from xbook.sources.bluesky.network import check_accounts
from xbook.sources.extent import newest_full_window
from xbook.sources.fetching.requirements import require_accounts, uses_x
from xbook.sources.x_api.health import check_access
from xbook.stages.deliver.health import check_channels
from xbook.storage.endpoints import find_endpoint, no_connections
from xbook.storage.ownership import require_moved
from xbook.storage.places import Places, recorded_storage
from xbook.storage.store import Store

_FEWEST_OUTPUT_TOKENS = 16


class _Skipped(Exception):
    pass


@click.command()
@config_option
def doctor(config_file: Path | None) -> None:
    """Check the set-up, and name the fix for each fault.

    It checks the config, database, storage, source, models, search and delivery.
    """
    with ExitStack() as stack:
        setup = _Setup(config_file, stack)
        checks: dict[str, Callable[[], str]] = {
            "config": setup.load_config,
            "database": setup.open_database,
            "storage": partial(_storage, setup),
            "source": partial(_source, setup),
            "embedding": partial(_embedding, setup),
            "model": partial(_models, setup),
            "search": partial(_search, setup),
            "delivery": partial(_delivery, setup),
        }
        passed = [_report(name, check) for name, check in checks.items()]
    if not all(passed):
        raise SystemExit(1)


def _report(name: str, check: Callable[[], str]) -> bool:
    try:
        verdict, words = "ok", check()
    except _Skipped as reason:
        verdict, words = "skip", str(reason)
    except XbookError as fault:
        verdict, words = "FAULT", str(fault)
    except psycopg2.Error as fault:
        verdict, words = "FAULT", f"Postgres failed: {str(fault).strip()}\nCheck it, and the rights of its user."
    except OSError as fault:
        verdict, words = "FAULT", f"{fault}. Check that path, and its permissions."
    label = f"{verdict:<6}{name:<11}"
    result(label + words.replace("\n", "\n" + " " * len(label)))
    return verdict != "FAULT"


class _Setup:
    """What the later checks need of the first two."""

    def __init__(self, config_file: Path | None, stack: ExitStack) -> None:
        self._config_file, self._stack = config_file, stack
        self._config: Config | None = None
        self.store: Store | None = None

    @property
    def config(self) -> Config:
        if self._config is None:
            raise _Skipped("It needs the config.")
        return self._config

    @property
    def storage(self) -> Storage:
        if self._config is None:
            return recorded_storage(self.store.db) if self.store else Storage()
        return self._config.storage

    def load_config(self) -> str:
        self._config = load_config(self._config_file)
        path = config_path(self._config_file)
        return f"{path} is valid." if path else "There is no config.yaml, so the defaults apply."

    def open_database(self) -> str:
        self.store = self._stack.enter_context(opened_store())
        which = "XBOOK_DATABASE_URL" if os.environ.get("XBOOK_DATABASE_URL") else "embedded"
        server = self.store.db.connection.server_version // 10_000
        return f"Postgres {server} ({which}), and its schema is up to date."


def _storage(setup: _Setup) -> str:
    artifacts, key = Places().of(setup.storage), f"doctor-{uuid.uuid4().hex}"
    if setup.store:
        require_moved(setup.store, setup.storage)
    artifacts.write(key, key.encode())
    read_back = artifacts.read(key)
    artifacts.delete(key)
    if read_back != key.encode():
        raise XbookError(f"A file written to {artifacts.location('')} did not read back. Check its permissions.")
    return f"{artifacts.location('')} can be written and read."


def _source(setup: _Setup) -> str:
    config = setup.config
    if config.source.files:
        return f"The files are read, and their newest full edition is {newest_full_window(config)}."
    require_accounts(config)
    on_bluesky = [account for account in config.target_accounts if account.network == "bluesky"]
    findings = [check_access(find_endpoint("x", no_connections))] if uses_x(config) else []
    return " ".join(findings + ([check_accounts(on_bluesky)] if on_bluesky else []))


def _embedding(setup: _Setup) -> str:
    model = setup.config.embedding.model
    if setup.store:
        require_stored_embedding(setup.store.db, model)
    embedder = embedder_for(model)
    embedder.fetch()
    try:
        dimensions = embedder.embed(["A test."]).shape[1]
    except Exception as error:  # ONNX Runtime and the tokenizer share no base class for a damaged file.
        raise XbookError(
            f"{model} does not load: {error}\nDelete its files, or name another embedding.model."
        ) from None
    return f"{model} gives vectors of {dimensions} dimensions."


def _models(setup: _Setup) -> str:
    """One request of a few tokens for each model that is named."""
    settings = setup.config.model.model_copy(update={"max_output_tokens": _FEWEST_OUTPUT_TOKENS})
    names = list(dict.fromkeys(filter(None, [settings.name, *settings.roles.model_dump().values()])))
    if not names:
        raise _Skipped("None is named, so the extractive engine makes the book.")
    for name in names:
        client = Client(find_endpoint("openai", no_connections), name, settings)
        while (reply := client.send([{"role": "user", "content": "Say OK."}], {})).outcome == "unsupported":
            continue
        if reply.outcome == "failed":
            raise XbookError(f"The endpoint at {client.host} {reply.problem}")
        if reply.outcome == "unavailable":
            raise XbookError(f"{name} at {client.host}: {reply.problem}. Check the server, and OPENAI_BASE_URL.")
    return f"The endpoint answers for {', '.join(names)}."


def _search(setup: _Setup) -> str:
    config = setup.config
    if setup.store is None:
        raise _Skipped("It needs the database.")
    with open_index(setup.store, config) as index:
        index.exists()
        if index.enable_vectors():
            return f"By words and meaning, in {place_of(config)}."
    return "By words alone. To search by meaning too, install pgvector, or set search.backend to weaviate."


def _delivery(setup: _Setup) -> str:
    if not setup.config.delivery.channels:
        raise _Skipped("No channel is configured, so editions reach only the library.")
    return check_channels(setup.config.delivery, no_connections)
