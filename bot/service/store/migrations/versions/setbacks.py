"""Jobs that are run again after a passing fault, and runs that are numbered on after an edit erased some."""

import sqlalchemy as sa
from alembic import op

revision = "setbacks"
down_revision = "history"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("setback", sa.Text(), nullable=True))
    op.add_column("jobs", sa.Column("retrying", sa.Boolean(), nullable=False, server_default=sa.false()))
    op.add_column("jobs", sa.Column("retries", sa.Integer(), nullable=False, server_default="0"))
    op.add_column("cases", sa.Column("erased_serial", sa.Integer(), nullable=False, server_default="0"))
