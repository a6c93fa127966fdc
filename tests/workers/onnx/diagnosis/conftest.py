import pytest

from tests.support.inquiries import WarmEngines


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = WarmEngines(tmp_path_factory.mktemp("job"))
    with bench.stack:
        yield bench
