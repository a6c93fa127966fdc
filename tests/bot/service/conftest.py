import pytest

from bot import cli
from bot.service.store.database import migrate
from tests.support.inline_service import download_site, open_inline
from tests.support.servers import postgres, redis_server


@pytest.fixture(scope="session")
def broker_url(tmp_path_factory):
    with redis_server(tmp_path_factory.mktemp("redis")) as server:
        yield server.url


@pytest.fixture(scope="session")
def sqlite(tmp_path_factory):
    path = tmp_path_factory.mktemp("database") / "empty.sqlite"
    migrate(f"sqlite:///{path}")
    return path


@pytest.fixture(scope="session")
def postgresql():
    with postgres() as url:
        yield url


@pytest.fixture
def inline(request, tmp_path, monkeypatch, broker_url):
    """On SQLite, unless the test is given "postgresql" as an indirect parameter."""
    database = request.getfixturevalue(getattr(request, "param", "sqlite"))
    with open_inline(tmp_path, monkeypatch, broker_url, database) as opened:
        yield opened


@pytest.fixture
def repository(inline):
    return inline.github.repository()


@pytest.fixture
def operator(inline, monkeypatch, capsys):
    """Runs a `whichop` command with the service's settings. Gives its status and all that it printed."""

    def run(*words):
        for name, value in inline.variables.items():
            monkeypatch.setenv(name, value)
        capsys.readouterr()
        return cli.main([*map(str, words)]), "".join(capsys.readouterr())

    return run


@pytest.fixture
def attach(tmp_path):
    with download_site(tmp_path / "site") as publish:
        yield lambda name="net.onnx", size=100: publish(name, b"\x08\x08\x12\x00\x3a" + bytes(size))
