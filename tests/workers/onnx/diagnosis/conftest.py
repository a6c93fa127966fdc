import pytest

from tests.support.engines import WarmEngines


@pytest.fixture(scope="module")
def warm(tmp_path_factory):
    warm = WarmEngines(tmp_path_factory.mktemp("job"))
    with warm.stack:
        yield warm
