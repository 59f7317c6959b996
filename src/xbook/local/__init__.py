"""The embedded Postgres and Airflow, as processes."""
