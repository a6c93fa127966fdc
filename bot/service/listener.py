"""The web application: it verifies a delivery, records it and answers 202. Workers do the rest."""

from __future__ import annotations

import asyncio
import hashlib
import hmac
import logging
import re

from sqlalchemy.exc import OperationalError
from starlette.applications import Starlette
from starlette.requests import ClientDisconnect, Request
from starlette.responses import PlainTextResponse, Response
from starlette.routing import Route

from bot.service import deliveries, views
from bot.service.context import Service

log = logging.getLogger(__name__)

# GitHub sends no larger payload.
LARGEST = 25 << 20
_NAME = re.compile(r"[\w.:-]{1,100}", re.ASCII)


def _say(status: int, text: str) -> Response:
    return PlainTextResponse(text + "\n", status)


async def _body(request: Request) -> bytes | None:
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > LARGEST:
            return None
    return bytes(body)


def _signed(secret: str, body: bytes, signature: str) -> bool:
    expected = "sha256=" + hmac.new(secret.encode(), body, hashlib.sha256).hexdigest()
    return bool(secret) and hmac.compare_digest(expected.encode(), signature.encode())


async def _receive(service: Service, request: Request, recorder: deliveries.Recorder) -> Response:
    if (body := await _body(request)) is None:
        return _say(413, f"A delivery may be {LARGEST >> 20} MiB long.")
    if not _signed(service.settings.webhook_secret, body, request.headers.get("x-hub-signature-256", "")):
        return _say(401, "The signature is missing, or was not made with WHICHOP_WEBHOOK_SECRET.")
    guid, name = request.headers.get("x-github-delivery", ""), request.headers.get("x-github-event", "")
    if not (_NAME.fullmatch(guid) and _NAME.fullmatch(name)):
        return _say(400, "A delivery needs the headers X-GitHub-Delivery and X-GitHub-Event.")
    try:
        event = deliveries.read_event(name, body)
    except ValueError as error:
        return _say(400, f"The body is not the JSON of a GitHub event: {error}.")
    try:
        await asyncio.wrap_future(recorder.submit(deliveries.delivery_of(service, guid, name, event)))
    except OperationalError as error:
        log.warning("a delivery could not be recorded, and will be asked for later: %s", error.orig)
        return _say(503, "The delivery could not be recorded.")
    return _say(202, "Accepted.")


def serving(service: Service) -> Starlette:
    recorder = deliveries.Recorder(service)

    async def webhook(request: Request) -> Response:
        try:
            return await _receive(service, request, recorder)
        except ClientDisconnect:
            return _say(400, "The body was cut short.")

    return Starlette(routes=[Route("/webhook", webhook, methods=["POST"]), *views.routes(service)])
