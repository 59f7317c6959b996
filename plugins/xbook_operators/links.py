"""Where the review page is. Every task process imports this, so it loads nothing of the page itself."""

from __future__ import annotations

from typing import TYPE_CHECKING
from urllib.parse import urlencode, urlsplit

from airflow.sdk import BaseOperatorLink, conf

from xbook_operators.deployment import deployment_in

if TYPE_CHECKING:
    from airflow.sdk import BaseOperator
    from airflow.sdk.types import TaskInstanceKey

PREFIX = "/xbook"


def review_path(own_name: str | None = None) -> str:
    """With no host, so that it holds at whichever address the reviewer reaches Airflow."""
    root = f"{urlsplit(conf.get('api', 'base_url', fallback='') or '').path.rstrip('/')}{PREFIX}/"
    return f"{root}books/{own_name}/" if own_name else root


class ReviewLink(BaseOperatorLink):
    name = "Review"

    def get_link(self, operator: BaseOperator, *, ti_key: TaskInstanceKey) -> str:
        return f"{review_path(deployment_in(operator.dag).own_name)}?{urlencode({'run': ti_key.run_id})}"
