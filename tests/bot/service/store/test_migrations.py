from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from bot.service.store.database import connect, migrate
from bot.service.store.tables import Base
from bot.settings import load
from tests.support.servers import postgres


@pytest.mark.parametrize("server", [lambda: nullcontext(""), postgres], ids=["sqlite", "postgresql"])
def test_machines_that_start_at_once_get_the_tables_of_the_code(server, tmp_path):
    with server() as address:
        url = load({"WHICHOP_DATA_DIR": str(tmp_path), "WHICHOP_DATABASE_URL": address}).database
        with ThreadPoolExecutor(3) as machines:
            list(machines.map(migrate, [url] * 3))
        engine = connect(url)
        with engine.connect() as connection:
            assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
        engine.dispose()
