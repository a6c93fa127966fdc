"""A case's history, withdrawn comments, the bot's record and backfill."""

import sqlalchemy as sa
from alembic import op

revision = "history"
down_revision = "first"


def upgrade() -> None:
    op.add_column("repositories", sa.Column("backlog", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("announced", sa.Text(), nullable=False, server_default="[]"))
    op.add_column("jobs", sa.Column("held", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("published", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("withdrawn_at", sa.Double(), nullable=True))
    op.add_column("jobs", sa.Column("why_wrong", sa.Text(), nullable=True))
    op.add_column("orders", sa.Column("cause", sa.Text(), nullable=True))
    op.add_column("orders", sa.Column("person", sa.BigInteger(), nullable=True))
    op.create_table(
        "tallies",
        sa.Column("id", sa.Integer(), nullable=False),
        sa.Column("repository_id", sa.BigInteger(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.ForeignKeyConstraint(
            ["repository_id"], ["repositories.id"], name="fk_tallies_repository_id", ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name="pk_tallies"),
    )
    op.create_index("ix_tallies_repository_id", "tallies", ["repository_id"])
    op.execute(
        "INSERT INTO tallies (repository_id, kind) "
        "SELECT repository_id, 'posted' FROM cases WHERE comment_id IS NOT NULL"
    )
