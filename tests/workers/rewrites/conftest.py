import pytest

from tests.support.engines import WarmEngines


@pytest.fixture(scope="package")
def warm(tmp_path_factory):
    warm = WarmEngines(tmp_path_factory.mktemp("rewrites"))
    with warm.stack:
        yield warm
