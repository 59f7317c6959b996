"""Faults inside one task, at seeded moments."""

import os
import signal
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

import pytest
from tests.faults.injecting import TALLY, FullDisk, FullPostgresDisk, Kill, Outage, PostgresRestart, survive
from tests.faults.scenarios import ANTHOLOGY, DAILY, full_suite
from tests.faults.tasks import UPKEEP

pytestmark = full_suite

on_both_engines = pytest.mark.parametrize("engine", ["extractive", "model"], indirect=True)
first_and_revision = pytest.mark.parametrize("run", ["first", "revision"])


@pytest.fixture
def engine(request):
    return request.getfixturevalue(request.param)


@pytest.mark.parametrize("kind", DAILY)
@first_and_revision
@on_both_engines
def test_sigkill(engine, run, kind):
    survive(engine.bench, getattr(engine, run), kind, Kill(), times=3 if kind == "publish" else 1)


@pytest.mark.parametrize("kind", ANTHOLOGY)
@on_both_engines
def test_sigkill_of_an_anthology(engine, kind):
    survive(engine.bench, engine.anthology, kind, Kill(name="SIGKILL in an anthology"))


def test_a_retry_asks_the_model_nothing_again(model):
    """The reply renames the themes that its request showed."""
    bench, (task, state) = model.bench, model.revision.before["synthesize"]
    bench.restore(state)
    last = len(model.revision.moments["synthesize"]) - 10
    job = replace(model.revision.job, tasks=[task])
    ending = bench.run(replace(job, stops=[last]), lambda _, pid, __: os.kill(pid, signal.SIGKILL))
    asked = len(model.server.requests)
    bench.finish(job)
    assert (ending.state, len(model.server.requests)) == ("killed", asked)


@pytest.mark.parametrize("kind", UPKEEP)
@on_both_engines
def test_sigkill_of_upkeep(engine, kind):
    survive(engine.bench, engine.upkeep, kind, Kill())


@pytest.mark.parametrize(
    ("engine", "run", "kind"),
    [
        *(("extractive", "revision", kind) for kind in ("analyze", "synthesize", "deliver")),
        *(("model", "first", kind) for kind in ("edit", "evaluate")),
        ("model", "revision", "publish"),
        ("extractive", "upkeep", "retain"),
    ],
    indirect=["engine"],
)
def test_postgres_restart(engine, run, kind):
    survive(engine.bench, getattr(engine, run), kind, PostgresRestart(engine.bench.postgres))


@pytest.mark.parametrize(
    ("run", "kind"),
    [("first", "analyze"), ("revision", "synthesize"), ("first", "write"), ("revision", "edit"), ("first", "evaluate")],
)
def test_model_outage(model, run, kind):
    server = model.server
    fault = Outage("model", lambda down: setattr(server, "is_down", down), lambda: len(server.requests), ["request"])
    survive(model.bench, getattr(model, run), kind, fault)


@pytest.mark.parametrize(
    ("run", "kind"),
    [("first", "scrape"), ("first", "evaluate"), ("first", "publish"), ("revision", "publish"), ("first", "deliver")],
)
def test_full_disk(on_small_disk, run, kind):
    survive(on_small_disk.bench, getattr(on_small_disk, run), kind, FullDisk(on_small_disk.bench.home.parent))


@pytest.mark.parametrize(
    ("part", "kind"),
    [
        *(("tables", kind) for kind in ("plan", "synthesize", "evaluate", "publish")),
        *(("log", kind) for kind in ("analyze", "publish")),
    ],
)
def test_full_disk_under_postgres(on_small_postgres, part, kind):
    bench = on_small_postgres.bench
    survive(bench, on_small_postgres.first, kind, FullPostgresDisk(bench.postgres, part))


@pytest.mark.parametrize(
    ("run", "kind"),
    [("first", "scrape"), ("first", "analyze"), ("first", "publish"), ("revision", "publish"), ("first", "deliver")],
)
def test_s3_outage(remote, run, kind):
    relay = remote.bench.relay
    fault = Outage("S3", lambda down: setattr(relay, "is_down", down), lambda: relay.cuts, ["request"])
    survive(remote.bench, getattr(remote, run), kind, fault)


@pytest.mark.parametrize(("run", "kind"), [("first", "synthesize"), ("revision", "synthesize"), ("upkeep", "index")])
def test_weaviate_outage(remote, run, kind):
    server = remote.bench.weaviate

    def switch(down):
        server.http_down = server.grpc_down = down

    survive(remote.bench, getattr(remote, run), kind, Outage("Weaviate", switch, lambda: len(server.calls)))


@first_and_revision
@on_both_engines
def test_two_runs_at_once(engine, run):
    """As on a scheduler, where nothing keeps two runs apart: each task runs beside its twin."""
    bench, scenario = engine.bench, getattr(engine, run)
    bench.restore(scenario.start)
    with bench.reader().polling() as reader, ThreadPoolExecutor(2) as pool:
        for task in scenario.job.tasks:
            copies = 1 if task == ("approve",) else 2  # The reviewer is no task.
            list(pool.map(bench.finish, [replace(scenario.job, tasks=[task])] * copies))
    assert bench.faults_after(scenario, reader) == []
    TALLY["two runs at once", "every task"] += 1
