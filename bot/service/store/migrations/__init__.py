"""Alembic's migrations. Each names the one before it in `down_revision`."""
