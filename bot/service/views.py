"""Answers requests for pages and downloads."""

from __future__ import annotations

import itertools
from collections import Counter
from functools import partial
from urllib.parse import urlencode

from sqlalchemy import func, select
from sqlalchemy.orm import Session, selectinload
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Route

from bot.github.addresses import web_url
from bot.judge import result_json
from bot.render.pages import render
from bot.service import overview, results
from bot.service.context import Service
from bot.service.digest import stored
from bot.service.store.columns import Words
from bot.service.store.tables import Case, History, Job, Repository
from workers.fleet.files.errors import MissingFile

HEADERS = {
    # No script runs and nothing else is loaded, whatever a report holds.
    "Content-Security-Policy": "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; "
    "form-action 'none'; frame-ancestors 'none'",
    # The address is the secret.
    "Referrer-Policy": "no-referrer",
    "X-Robots-Tag": "noindex, nofollow",
    "Cache-Control": "no-store",
    "X-Content-Type-Options": "nosniff",
}
# A few days of the busiest repository, and a few years of a case's digests.
_MOST_ROWS = 200
# Each is judged afresh for the page, which anyone can ask for.
_MOST_CASES = 500
_MOST_FILTERS = 20


def _page(template: str, status: int = 200, **values: object) -> Response:
    return HTMLResponse(render(template, **values), status, HEADERS)


def _not_found() -> Response:
    text = "The address is wrong, or what was here has expired or been deleted."
    return _page("message.html", 404, title="Nothing here", text=text)


def _job(session: Session, request: Request) -> Job | None:
    return session.scalar(select(Job).filter_by(page=request.path_params["page"]))


def _run(service: Service, request: Request) -> Response:
    with service.session() as session:
        if (job := _job(session, request)) is None:
            return _not_found()
        case, result = job.case, results.result_of(job)
        entry = stored.entry(job)
        history = select(History).join(Job).where(Job.case_id == case.id).order_by(History.id.desc())
        return _page(
            "run.html",
            job=job,
            case=case,
            issue_url=f"{web_url(service.settings.github_api_url)}/{case.repository.full_name}/issues/{case.number}",
            posted=case.shows(job),
            in_shadow=job.held or service.in_shadow(case.repository),
            releases=entry.stored.strip() if entry else (),
            has_result=result is not None,
            downloads=results.downloads(job, result) if result else {},
            history=session.scalars(history.limit(_MOST_ROWS)).all(),
            orders=[order for order in job.orders if order.week is None],
        )


def _download(service: Service, request: Request) -> Response:
    name = request.path_params["name"]
    with service.session() as session:
        job = _job(session, request)
        if job is None or (result := results.result_of(job)) is None:
            return _not_found()
        blob = results.downloads(job, result).get(name)
    if name == "result.json":
        return Response(result_json(result), headers=HEADERS, media_type="application/json")
    if blob is None:
        return _not_found()
    chunks = service.fleet.files.read(job.scope, blob)
    try:
        first = next(chunks, b"")
    except MissingFile:
        return _not_found()
    # Never shown in place: a repro may be a page with scripts.
    headers = HEADERS | {
        "Content-Disposition": f'attachment; filename="{name}"',
        "Content-Length": str(blob.size),
    }
    return StreamingResponse(
        itertools.chain([first], chunks), headers=headers, media_type="application/octet-stream"
    )


def _public(session: Session, request: Request) -> Repository | None:
    name = "{owner}/{name}".format(**request.path_params).lower()
    named = func.lower(Repository.full_name, type_=Words) == name
    return session.scalar(select(Repository).where(named, ~Repository.private))


def _overview(service: Service, request: Request) -> Response:
    with service.session() as session:
        if (repository := _public(session, request)) is None:
            return _not_found()
        found = overview.facts(service.settings, stored.cases(session, repository.id, _MOST_CASES))
        record = stored.record(session, repository.id, 0)
    asked = request.query_params
    chosen = {name: asked[name] for name in overview.FILTERS if name in asked}
    sort = asked["sort"] if asked.get("sort", "").removeprefix("-") in overview.SORTS else "-issue"

    def link(name: str, value: str | None) -> str:
        query = chosen | {"sort": sort, name: value}
        return "?" + urlencode({key: text for key, text in query.items() if text is not None})

    return _page(
        "overview.html",
        repository=repository,
        record=record,
        groups=overview.grouped(found, chosen, sort),
        total=len(found),
        cut=len(found) == _MOST_CASES,
        filters={
            name: Counter(value for one in found for value in values(one)).most_common(_MOST_FILTERS)
            for name, values in overview.FILTERS.items()
        },
        chosen=chosen,
        sorts=overview.SORTS,
        sort=sort,
        link=link,
    )


def _shadow(service: Service, request: Request) -> Response:
    """Lets a public repository's maintainers read what would have been posted."""
    with service.session() as session:
        repository = _public(session, request)
        if repository is None or not service.in_shadow(repository):
            return _not_found()
        cases = select(Case).filter_by(repository_id=repository.id).where(Case.jobs.any())
        cases = cases.options(selectinload(Case.jobs)).order_by(Case.number.desc()).limit(_MOST_ROWS)
        return _page("shadow.html", repository=repository, cases=session.scalars(cases).all())


def routes(service: Service) -> list[Route]:
    views = {
        "/runs/{page}": _run,
        "/runs/{page}/{name}": _download,
        "/shadow/{owner}/{name}": _shadow,
        "/cases/{owner}/{name}": _overview,
    }
    return [Route(path, partial(view, service)) for path, view in views.items()]
