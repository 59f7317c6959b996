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
