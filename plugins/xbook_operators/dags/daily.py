"""
### The daily book

Turns a day of posts into a cited book. Any task can be cleared at any time, **with its downstream**: the
same posts give the same facts and the same book, and a changed book becomes a new revision.
A task retries by itself after an outage. After bad input it fails at once, and its log ends with the fix.
The `xbook` commands below reach this book through `XBOOK_DATABASE_URL`, or under `xbook up` through `XBOOK_HOME`.

| Task | Red means | Then |
|---|---|---|
| `plan` | The config or an input file is wrong, a key is missing, or the database is out of reach. | Mend it, and clear `plan`. |
| `plan`: the embedding model changed | Vectors of two models cannot be compared. | Run `xbook reindex`, and clear `plan`. |
| any task: "past memory.retention_days" | The edition's posts are gone, and its book stands. | To rebuild it, trigger a run with its `edition` and `refresh`. |
| any task: "lost its draft" | `xbook forget` removed a post that the draft drew on. | Clear `synthesize`. |
| any task: the schema is older or newer | xbook and its database are of different versions. | Run `xbook migrate`, or upgrade xbook on every worker. Clear the task. |
| any task: "holds the book named" | A connection or `storage.location` leads to another book. Nothing was written. | Point it at this book's own, and clear the task. |
| `account.scrape`, `account.analyze` | One account is missing. The others make a book that names the gap. | Mend the source, and clear that account's red task for a new revision. |
| every account | Nothing is published. | Mend the source, and clear `account.scrape`. |
| `synthesize`, `chapter.write`, `chapter.edit`, `evaluate`, `gate` | Nothing is published. | Read the log, and clear the red task. |
| `await_review` | No verdict came in seven days. | `xbook review approve DATE` still publishes. |
| `await_publish_time` | The edition has no draft: it is being made again, or was lost. | Clear this task once it has one, or clear `synthesize`. |
| `publish`: "only a verdict releases it" | The draft changed after the gate, or `await_review` was marked successful. | `xbook review approve DATE` publishes it. |
| `publish`: any other | A quote failed its check, which no approval overrides, or the storage is out of reach. | For a quote, trigger a run with its `edition` and `refresh`. Otherwise clear `publish`. |
| `deliver` | The book is published, but has not reached all its readers. | Mend the channel, and clear `deliver`. `xbook.deliveries` shows what went. |

- **`account.scrape` is waiting:** for a rate limit, or its turn. At the cutoff the book goes on without it.
  `xbook.fetches` has the reason; clear the task later to complete the account. No page is paid for twice.
- **`account.scrape` never starts:** the pool that `XBOOK_POOL` names is full, or missing. Create it.
- **`synthesize` is waiting:** in a backfill, for `synthesize` of the day before.
- **`await_review` is waiting:** run `xbook review list`, then `approve` or `reject`. Marking the task
  successful approves nothing. Later editions do not wait for this one. If the queue says that the draft
  was lost, clear `synthesize`.
- **`await_publish_time` is waiting:** only scheduled runs do, until `publish_time`.
- **`synthesize` was skipped:** the day had no posts, so there is no book.
- **`publish` was skipped:** there is no book, or a reviewer rejected it. If `xbook forget` took the outline
  meanwhile, clear `synthesize`.
- **A task was killed, or its worker lost:** it retries, and has left nothing half written. If that was its
  last try, the alert comes from the watch DAG, within ten minutes.
- **An alert says that the book is late, and there is no run:** unpause this DAG, or trigger it.
- **What a run cost:** `SELECT * FROM xbook.run_statistics`, and `xbook.task_statistics` for its tasks.
- **The config changed:** clear `plan`, which stores the config for the whole run.
"""  # noqa: E501

from datetime import timedelta

from airflow.sdk import DAG, Param, TriggerRule, task_group

from xbook_operators.account import AnalyzeOperator, ScrapeOperator
from xbook_operators.dags.bookmaking import write_and_publish
from xbook_operators.deployment import Deployment
from xbook_operators.edition import PlanOperator, SynthesizeOperator
from xbook_operators.schedule import every_day


@task_group
def account(handle: str) -> None:
    ScrapeOperator(task_id="scrape", handle=handle) >> AnalyzeOperator(task_id="analyze", handle=handle)


def daily_dag(deployment: Deployment) -> DAG:
    schedule = deployment.identity.schedule
    with DAG(
        **deployment.dag_arguments("daily", retries=2, retry_delay=timedelta(minutes=2)),
        description="Turns a day of posts into a cited book",
        doc_md=__doc__,
        schedule=every_day(schedule.scrape_time, schedule.timezone),
        # A run that waits for review counts as active, and must never hold up a later edition.
        max_active_runs=1000,
        params={
            "edition": Param(
                None,
                type=["null", "string"],
                format="date",
                description="The edition's date. Without one: the newest day that had ended at the run's date.",
            ),
            "refresh": Param(False, type="boolean", description="Outline again, from today's memory."),
            "refetch": Param(False, type="boolean", description="Fetch again what was already paid for."),
        },
    ) as dag:
        plan = PlanOperator(task_id="plan")
        accounts = account.expand(handle=plan.output)
        synthesize = SynthesizeOperator(
            task_id="synthesize", trigger_rule=TriggerRule.ALL_DONE_MIN_ONE_SUCCESS, outlets=[deployment.asset("facts")]
        )
        accounts >> synthesize
        write_and_publish(deployment, synthesize)
    return dag
