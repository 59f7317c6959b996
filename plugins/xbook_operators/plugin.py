"""The entry point through which Airflow knows that xbook is installed."""

from airflow.plugins_manager import AirflowPlugin


class XbookPlugin(AirflowPlugin):
    name = "xbook"
