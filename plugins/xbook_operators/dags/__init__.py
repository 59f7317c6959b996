"""The schedule and wiring of each DAG. The text at the top of each is its page in Airflow: the runbook."""
