import pytest

from tests.support.inquiries import WarmEngines


@pytest.fixture(scope="package")
def bench(tmp_path_factory):
    bench = WarmEngines(tmp_path_factory.mktemp("rewrites"))
    with bench.stack:
        yield bench
