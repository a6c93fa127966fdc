"""The tables. Times are seconds since the epoch. A change here needs a migration."""

from __future__ import annotations

import time
from typing import Any, ClassVar

from sqlalchemy import BigInteger, Double, ForeignKey, MetaData, UniqueConstraint, select
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column, relationship

from bot.fetch import LinkFailure
from bot.github.configuration import Configuration
from bot.github.payloads import Event
from bot.intake import Report
from bot.service.store.columns import Json, Words
from workers.contracts import messages
from workers.contracts.observation import Finding, Run, Setback
from workers.contracts.subject import Materials, Target


class Base(DeclarativeBase):
    metadata = MetaData(
        naming_convention={
            "ix": "ix_%(column_0_label)s",
            "uq": "uq_%(table_name)s_%(column_0_N_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
            "pk": "pk_%(table_name)s",
        }
    )
    type_annotation_map: ClassVar[dict[type, Any]] = {str: Words, float: Double}


def _part_of(parent: str) -> Any:
    """Deleting the parent deletes this."""
    return mapped_column(ForeignKey(f"{parent}.id", ondelete="CASCADE"), index=True)


class Scheduled:
    """A row with work to do, which the sweep hands to a task once `due_at` has passed."""

    due_at: Mapped[float | None] = mapped_column(index=True)  # None: nothing to do
    failures: Mapped[int] = mapped_column(default=0)  # in a row, that will pass: GitHub, a full disk
    crashes: Mapped[int] = mapped_column(default=0)  # in a row, that will not: our own bugs, a killed worker


class Delivery(Scheduled, Base):
    __tablename__ = "deliveries"

    id: Mapped[str] = mapped_column(primary_key=True)  # GitHub's GUID, which a redelivery keeps
    name: Mapped[str]
    event: Mapped[Event | None] = mapped_column(Json(Event))  # dropped once it is handled
    received_at: Mapped[float] = mapped_column(default=time.time, index=True)


class Repository(Base):
    __tablename__ = "repositories"

    id: Mapped[int] = mapped_column(BigInteger, primary_key=True, autoincrement=False)  # GitHub's
    full_name: Mapped[str]
    installation: Mapped[int] = mapped_column(BigInteger, index=True)
    private: Mapped[bool]
    # As last read.
    configuration: Mapped[Configuration] = mapped_column(Json(Configuration), default=Configuration())
    # The issues that a backfill has yet to look at.
    backlog: Mapped[tuple[int, ...]] = mapped_column(Json(tuple[int, ...]), default=())

    @property
    def owner(self) -> str:
        return self.full_name.partition("/")[0]


class Case(Scheduled, Base):
    """One issue. It is due while GitHub does not yet show what the database holds."""

    __tablename__ = "cases"
    __table_args__ = (UniqueConstraint("repository_id", "number"), {"sqlite_autoincrement": True})

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[int] = _part_of("repositories")
    number: Mapped[int] = mapped_column(BigInteger)
    issue_id: Mapped[int] = mapped_column(BigInteger, default=0)
    title: Mapped[str] = mapped_column(default="")
    open: Mapped[bool] = mapped_column(default=True)
    created_at: Mapped[float] = mapped_column(default=time.time)

    fingerprint: Mapped[str | None]  # of the material that was last run
    erased_serial: Mapped[int] = mapped_column(default=0)  # of the newest job whose material was edited out
    muted: Mapped[bool] = mapped_column(default=False)  # by `stop` or `forget`, until the next `rerun`
    last_command: Mapped[int] = mapped_column(BigInteger, default=0)  # comment ids grow with time
    # Comments of others than the reporter whose commands brought material.
    brought: Mapped[tuple[int, ...]] = mapped_column(Json(tuple[int, ...]), default=())

    comment_id: Mapped[int | None] = mapped_column(BigInteger)
    comment_digest: Mapped[str | None]  # of the body that GitHub has
    shown_job: Mapped[str | None]  # whose result that is
    posting_at: Mapped[float | None]  # a comment was sent then, and whether it was made is not known
    label: Mapped[str | None]  # that the bot has put on

    repository: Mapped[Repository] = relationship()
    jobs: Mapped[list[Job]] = relationship(
        back_populates="case", order_by="Job.serial", cascade="all, delete-orphan", passive_deletes=True
    )

    def shows(self, job: Job) -> bool:
        return self.comment_id is not None and self.comment_digest is not None and self.shown_job == job.id

    @property
    def job(self) -> Job | None:
        """The newest, which alone may write the comment."""
        return self.jobs[-1] if self.jobs else None


def find_case(session: Session, repository: int, number: int) -> Case | None:
    return session.scalar(select(Case).filter_by(repository_id=repository, number=number))


class Job(Scheduled, Base):
    """One run of a case. It is due until its files are fetched, and again when it is to be retried."""

    __tablename__ = "jobs"
    __table_args__ = (UniqueConstraint("case_id", "serial"),)

    id: Mapped[str] = mapped_column(primary_key=True)
    case_id: Mapped[int] = _part_of("cases")
    serial: Mapped[int]  # 1 for the case's first
    cause: Mapped[str]  # the delivery or the command, which starts one job however often it is handled
    page: Mapped[str] = mapped_column(unique=True, default=messages.new_token)  # no worker sees this one
    scope: Mapped[str]  # of its files in the store
    created_at: Mapped[float] = mapped_column(default=time.time)

    person: Mapped[int] = mapped_column(BigInteger)  # who pays for it
    asked: Mapped[bool] = mapped_column(default=False)  # by a command, so it is always answered
    by_maintainer: Mapped[bool] = mapped_column(default=False)
    targets: Mapped[tuple[Target, ...]] = mapped_column(Json(tuple[Target, ...]), default=())
    bisect: Mapped[bool] = mapped_column(default=False)  # asked for by name
    report: Mapped[Report] = mapped_column(Json(Report))

    materials: Mapped[Materials | None] = mapped_column(Json(Materials))
    unfetched: Mapped[tuple[LinkFailure, ...]] = mapped_column(Json(tuple[LinkFailure, ...]), default=())
    # The backends that could have run a model when it started.
    available: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    # All that is stored in `scope`. Empty once it has expired.
    files: Mapped[messages.Manifest] = mapped_column(Json(messages.Manifest), default=dict)
    ended: Mapped[str | None]  # why it was cut short
    setback: Mapped[Setback | None] = mapped_column(Words)  # the passing fault that kept it from an answer
    retrying: Mapped[bool] = mapped_column(default=False)  # so it waits to be run again
    retries: Mapped[int] = mapped_column(default=0)
    finished_at: Mapped[float | None] = mapped_column(index=True)

    verdict: Mapped[str | None]
    finding: Mapped[Finding | None] = mapped_column(Json(Finding))  # the first, with the job's own paths
    likeness: Mapped[str | None] = mapped_column(index=True)  # equal for the same backend, op and signature
    comment: Mapped[str | None]  # what it posted, or would have in shadow mode
    wanted: Mapped[bool] = mapped_column(default=False)  # that comment was asked for, or is worth posting
    held: Mapped[bool] = mapped_column(default=False)  # a backfill's, which is not posted
    published: Mapped[bool] = mapped_column(default=False)  # by the operator, so it is posted in shadow mode
    # The versions on which a digest found a change.
    announced: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())
    withdrawn_at: Mapped[float | None]  # by `/whichop wrong`
    why_wrong: Mapped[str | None]

    case: Mapped[Case] = relationship(back_populates="jobs")
    orders: Mapped[list[OrderRecord]] = relationship(
        back_populates="job", order_by="OrderRecord.id", cascade="all, delete-orphan", passive_deletes=True
    )


class OrderRecord(Base):
    """One step on one pool. Its token is all that ties a worker's reply to an issue."""

    __tablename__ = "orders"

    id: Mapped[int] = mapped_column(primary_key=True)
    token: Mapped[str] = mapped_column(unique=True)
    job_id: Mapped[str] = _part_of("jobs")
    purpose: Mapped[str]  # prepare, investigate, bisect, check, digest or retest
    cause: Mapped[str | None]  # of a check: its command
    person: Mapped[int | None] = mapped_column(BigInteger)  # who pays for a check
    model: Mapped[str] = mapped_column(default="original")  # or minimal
    week: Mapped[str | None]  # of the digest that placed it
    pool: Mapped[str]
    message: Mapped[messages.Order] = mapped_column(Json(messages.Order))
    reply: Mapped[messages.Reply | None] = mapped_column(Json(messages.Reply))
    open: Mapped[bool] = mapped_column(default=True, index=True)  # it has no reply yet
    unserved: Mapped[str | None]  # why no worker can take it just now
    placed_at: Mapped[float] = mapped_column(default=time.time)
    sent_at: Mapped[float | None]
    served_at: Mapped[float | None]  # when its pool was last seen to have a worker

    job: Mapped[Job] = relationship(back_populates="orders")

    def not_run(self, reason: str | None) -> Run:
        """What stands for an investigation that brought no run."""
        assert self.message.assignment
        target = self.message.assignment.target
        return Run(
            backend=target.backend, version=target.version, pool=self.pool, outcome="not-run", reason=reason
        )


class History(Base):
    """What one release of one backend did with a case's model."""

    __tablename__ = "history"

    id: Mapped[int] = mapped_column(primary_key=True)
    job_id: Mapped[str] = _part_of("jobs")
    backend: Mapped[str]
    version: Mapped[str | None]
    pool: Mapped[str]
    model: Mapped[str]  # original or minimal
    outcome: Mapped[str]  # fails, passes, unsettled (it ran, with no check of its values) or not-run
    reason: Mapped[str | None]
    signature: Mapped[str | None]
    op: Mapped[str | None]
    device: Mapped[str | None]
    tools: Mapped[dict[str, str]] = mapped_column(Json(dict[str, str]))  # whichop, browser and driver
    week: Mapped[str | None]
    at: Mapped[float] = mapped_column(default=time.time)

    job: Mapped[Job] = relationship()


class Digest(Base):
    __tablename__ = "digests"
    __table_args__ = (UniqueConstraint("repository_id", "week"),)

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[int] = _part_of("repositories")
    week: Mapped[str]  # ISO: 2027-W01
    state: Mapped[str]
    number: Mapped[int | None] = mapped_column(BigInteger)  # of its issue
    started_at: Mapped[float] = mapped_column(default=time.time)
    posting_at: Mapped[float | None]
    finished_at: Mapped[float | None]

    repository: Mapped[Repository] = relationship()


class Tally(Base):
    """One entry of the bot's record. It names no issue, so it outlives `forget`."""

    __tablename__ = "tallies"

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[int] = _part_of("repositories")
    kind: Mapped[str]  # posted or withdrawn


class Usage(Base):
    """What the daily limits count. It outlives its job, so that `forget` resets nothing."""

    __tablename__ = "usage"

    id: Mapped[int] = mapped_column(primary_key=True)
    repository_id: Mapped[int] = mapped_column(BigInteger, index=True)
    person: Mapped[int] = mapped_column(BigInteger, index=True)
    kind: Mapped[str]  # runs, mib, minutes or answers
    amount: Mapped[float]
    at: Mapped[float] = mapped_column(default=time.time)


class Erasure(Base):
    """Files to delete, and to delete again while a worker may still be writing some."""

    __tablename__ = "erasures"

    id: Mapped[int] = mapped_column(primary_key=True)
    scope: Mapped[str]
    tokens: Mapped[tuple[str, ...]] = mapped_column(Json(tuple[str, ...]), default=())  # orders to cancel
    until: Mapped[float]
