"""The Celery application.

Celery only carries messages, and may lose or repeat one. It keeps no results and retries nothing: leases
make a repeat harmless, and the bot's sweep makes up for a loss.
"""

from __future__ import annotations

from urllib.parse import parse_qsl, urlencode, urlsplit

from celery import Celery

from workers.contracts.messages import BOT_QUEUE

# Redis answers in milliseconds. A caller that waits longer than this had better leave it to the sweep.
SOCKET_OPTIONS = {"socket_timeout": 5, "socket_connect_timeout": 5, "socket_keepalive": True}


def verified(url: str) -> str:
    """The broker's address with its certificate checked, which Celery does not do unless told."""
    parts = urlsplit(url)
    if parts.scheme != "rediss":
        return url
    options = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    return parts._replace(query=urlencode(options)).geturl()


def make_app(broker_url: str) -> Celery:
    app = Celery("whichop", broker=verified(broker_url), set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        task_default_queue=BOT_QUEUE,
        task_publish_retry_policy={"max_retries": 1, "interval_start": 0},
        broker_transport_options={**SOCKET_OPTIONS, "max_retries": 0},
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        broker_channel_error_retry=True,
        # Whoever holds the broker's password could otherwise stop or reconfigure every worker.
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
        worker_disable_rate_limits=True,
        timezone="UTC",
    )
    return app
