"""One module or package for each task of the daily DAG."""
