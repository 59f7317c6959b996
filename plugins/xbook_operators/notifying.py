"""Hands an alert to the book's notifiers. Whatever one of them does, the task goes on."""

from __future__ import annotations

import copy
import json
import logging
import os
import pkgutil
from typing import TYPE_CHECKING, Any
from urllib.parse import urljoin

from airflow.sdk import BaseNotifier, Variable, conf
from airflow.sdk.exceptions import AirflowTaskTimeout
from airflow.sdk.execution_time.timeout import timeout

from xbook.errors import InputError
from xbook.operations.alerts import TITLES, Alert, Kind
from xbook_operators.deployment import NOTIFIERS_VARIABLE, Deployment, deployment_of
from xbook_operators.links import review_path

if TYPE_CHECKING:
    from airflow.sdk import Context

# Airflow ends a task's process 20 seconds after the task.
SECONDS_EACH = 15

_PLAIN = "{{ alert.title }}\n{{ alert.text }}\n{{ alert.url }}"
# For a field that was left empty. A notifier's own default would describe the watching task.
_DEFAULT_TEMPLATES = {
    "subject": "{{ alert.title }}",
    "title": "{{ alert.title }}",
    "html_content": '<p style="white-space: pre-line">{{ alert.text | e }}</p>'
    '<p><a href="{{ alert.url | e }}">{{ alert.url | e }}</a></p>',
    "body": _PLAIN,
    "message": _PLAIN,
    "text": _PLAIN,
}

log = logging.getLogger(__name__)


def send_alert(context: Context, kind: Kind, text: str) -> bool:
    """True once some notifier has taken it, or where there is none and the log is all."""
    deployment = deployment_of(context)
    name = deployment.identity.name
    alert = Alert(kind, f"xbook{f' {name}' if name else ''}: {TITLES[kind]}", text, _url(deployment, kind, context))
    log.warning("%s. %s", alert.title, text)
    try:
        notifiers = [*deployment.notifiers] or _described_in_settings()
    except ValueError as error:
        log.error("No alert was sent. %s", error)
        return False
    taken = [_notify(notifier, {**context, "alert": alert}) for notifier in notifiers]
    return any(taken) or not notifiers


def require_notifiers_load(deployment: Deployment) -> None:
    """A mistake in their description would otherwise show only once an alert is lost to it."""
    if deployment.notifiers:
        return
    try:
        for description in _described_in_settings():
            _made_from(description)
    except (ValueError, TypeError, ImportError, AttributeError) as error:
        raise InputError(
            f"A notifier cannot be made. Correct {NOTIFIERS_VARIABLE}, or the Airflow variable "
            f"{NOTIFIERS_VARIABLE.lower()}, or install its provider: {error}"
        ) from None


def _notify(given: BaseNotifier | dict[str, Any], context: Any) -> bool:
    try:
        with timeout(SECONDS_EACH):  # type: ignore[no-untyped-call]
            # Rendering overwrites a notifier's templates, and the next alert needs them too.
            notifier = _made_from(given) if isinstance(given, dict) else copy.copy(given)
            for field in _DEFAULT_TEMPLATES.keys() & notifier.template_fields:
                if getattr(notifier, field, None) is None:
                    setattr(notifier, field, _DEFAULT_TEMPLATES[field])
            notifier(context)
    except (Exception, AirflowTaskTimeout, SystemExit):
        log.exception("The notifier %s failed.", given["class"] if isinstance(given, dict) else type(given).__name__)
        return False
    return True


def _made_from(description: dict[str, Any]) -> BaseNotifier:
    kind = pkgutil.resolve_name(description["class"])
    if not (isinstance(kind, type) and issubclass(kind, BaseNotifier)):
        raise TypeError(f"{description['class']}, in {NOTIFIERS_VARIABLE}, is not an Airflow notifier.")
    return kind(**{name: value for name, value in description.items() if name != "class"})


def _described_in_settings() -> list[Any]:
    text = os.environ.get(NOTIFIERS_VARIABLE, "").strip() or Variable.get(NOTIFIERS_VARIABLE.lower(), "")
    try:
        described = json.loads(text.strip() or "[]")
    except ValueError:
        described = None
    entries = described if isinstance(described, list) else [described]
    if not all(isinstance(entry, dict) and isinstance(entry.get("class"), str) for entry in entries):
        raise ValueError(f'{NOTIFIERS_VARIABLE} must be JSON, as in [{{"class": "package.Notifier", "to": "…"}}].')
    return entries


def _url(deployment: Deployment, kind: Kind, context: Context) -> str:
    base = (conf.get("api", "base_url", fallback="") or "http://localhost:8080").rstrip("/")
    if kind == "review":
        return urljoin(base, review_path(deployment.own_name))
    own, watch, daily = context["ti"].dag_id, *map(deployment.identity.dag_id, ("watch", "daily"))
    return f"{base}/dags/{own if kind == 'failed' and own != watch else daily}"
