"""xbook's library. It never imports Airflow, and its modules are private."""
