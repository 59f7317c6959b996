"""xbook's Airflow operators."""
