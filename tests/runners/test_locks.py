import pytest

from runners.locks import locked


def test_users_share_a_lock_and_keep_out_whoever_needs_it_alone(tmp_path):
    path = tmp_path / "lock"
    with (
        locked(path, shared=True),
        locked(path, shared=True, wait=False),
        pytest.raises(BlockingIOError),
        locked(path, wait=False),
    ):
        pass
    with locked(path, wait=False), pytest.raises(BlockingIOError), locked(path, shared=True, wait=False):
        pass
