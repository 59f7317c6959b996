"""xbook's Airflow operators.

Each imports its stage only when it runs, so parsing a DAG loads no database driver and no model.
"""
