import pytest

from tests.support.inquiries import Bench


@pytest.fixture(scope="module")
def bench(tmp_path_factory):
    bench = Bench(tmp_path_factory.mktemp("job"))
    with bench.stack:
        yield bench
