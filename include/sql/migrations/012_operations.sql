-- Run statistics and alerts. Neither holds a post's words or a handle, and no book is made from them.

CREATE TABLE task_tries (
    try_id text PRIMARY KEY,
    dag_id text NOT NULL,
    run_id text NOT NULL,
    task_id text NOT NULL,
    map_index integer NOT NULL,
    try_number integer NOT NULL,
    edition text,
    outcome text NOT NULL CHECK (outcome IN ('success', 'skipped', 'retry', 'failed')),
    started_at timestamptz NOT NULL,
    ended_at timestamptz NOT NULL,
    posts integer,
    x_posts_read bigint NOT NULL,
    tokens bigint NOT NULL
);
CREATE INDEX ON task_tries (dag_id, run_id, task_id, map_index);
CREATE INDEX ON task_tries (ended_at) WHERE outcome = 'failed';

-- Each task's try that has begun and reported no end. It is how `watch` knows of one that was killed.
CREATE TABLE open_tries (
    dag_id text,
    run_id text,
    task_id text,
    map_index integer,
    try_number integer NOT NULL,
    started_at timestamptz NOT NULL,
    PRIMARY KEY (dag_id, run_id, task_id, map_index)
);

CREATE TABLE alerts (
    kind text,
    subject text,
    sent_at timestamptz NOT NULL,
    PRIMARY KEY (kind, subject)
);

CREATE VIEW xbook.task_statistics AS
SELECT dag_id, run_id, task_id, map_index, max(edition) AS edition,
    (array_agg(outcome ORDER BY try_number DESC))[1] AS outcome, count(*) AS tries,
    min(started_at) AS started_at, max(ended_at) AS ended_at,
    round(extract(epoch FROM sum(ended_at - started_at)), 3) AS seconds,
    (array_agg(posts ORDER BY try_number DESC))[1] AS posts,
    sum(x_posts_read)::bigint AS x_posts_read, sum(tokens)::bigint AS tokens, max(ended_at) AS updated_at
FROM xbook_store.task_tries GROUP BY dag_id, run_id, task_id, map_index;
CALL document('task_statistics', 'Each task that ran, over all its tries.', 'dag_id, run_id, task_id, map_index', '{
    "dag_id": "Airflow''s id of the DAG.",
    "run_id": "Airflow''s id of the run.",
    "task_id": "Airflow''s id of the task.",
    "map_index": "Its place among the accounts or chapters, from 0; -1 for any other task.",
    "edition": "The edition; NULL for upkeep, and for a plan that failed.",
    "outcome": "How its latest try ended: success, skipped, retry or failed.",
    "tries": "Its tries, those after a clear included.",
    "started_at": "When its first try began.",
    "ended_at": "When its latest try ended.",
    "seconds": "The length of its tries together. A sensor''s includes its wait.",
    "posts": "The posts that account.analyze stored; NULL for other tasks.",
    "x_posts_read": "The posts that it read from the X API.",
    "tokens": "The tokens that it sent to models and got back."
}');

CREATE VIEW xbook.run_statistics AS
SELECT dag_id, run_id, max(edition) AS edition,
    CASE
        WHEN bool_or(task_id = 'publish' AND outcome = 'success') THEN 'published'
        WHEN bool_or(outcome = 'failed') THEN 'failed'
        WHEN max(edition) IS NULL THEN 'ok'
        WHEN EXISTS (
            SELECT FROM xbook_store.revisions WHERE edition = max(task.edition) AND published_at > min(task.started_at)
        ) THEN 'published'
        ELSE 'unpublished'
    END AS outcome,
    min(started_at) AS started_at, max(ended_at) AS ended_at,
    round(extract(epoch FROM max(ended_at) - min(started_at)), 3) AS seconds,
    count(*) AS tasks, count(*) FILTER (WHERE outcome = 'failed') AS failed_tasks, sum(tries)::bigint AS tries,
    sum(posts) AS posts, sum(x_posts_read)::bigint AS x_posts_read, sum(tokens)::bigint AS tokens,
    max(updated_at) AS updated_at
FROM xbook.task_statistics task GROUP BY dag_id, run_id;
CALL document('run_statistics', 'Each run so far, those of `xbook run` included.', 'dag_id, run_id', '{
    "dag_id": "Airflow''s id of the DAG.",
    "run_id": "Airflow''s id of the run.",
    "edition": "The edition; NULL for upkeep, and where plan failed.",
    "outcome": "published (by it, or by a later approval), failed, unpublished (under way, held or empty), or ok for upkeep.",
    "started_at": "When its first task began.",
    "ended_at": "When its latest task ended.",
    "seconds": "From the one to the other, waits included.",
    "tasks": "The tasks that have ended a try.",
    "failed_tasks": "Those whose latest try failed for good.",
    "tries": "The tries of all its tasks.",
    "posts": "The posts that it stored.",
    "x_posts_read": "The posts that it read from the X API.",
    "tokens": "The tokens that it sent to models and got back."
}');

CREATE VIEW xbook.alerts AS SELECT kind, subject, sent_at, sent_at AS updated_at FROM xbook_store.alerts;
CALL document('alerts', 'Each matter that an alert has told of.', 'kind, subject', '{
    "kind": "failed, review, stale, budget or late.",
    "subject": "The try, draft or edition that it concerns.",
    "sent_at": "When a notifier took it, or with none configured, when it was logged."
}');
